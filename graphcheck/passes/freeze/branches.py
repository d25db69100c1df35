"""Removing the branches that are never taken, and dropout."""

from __future__ import annotations

import math
from collections.abc import Container

from graphcheck.analysis.scalars import Scalars, predicate_of
from graphcheck.analysis.signs import Dropout, find_dropouts
from graphcheck.errors import RefusedError
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.editing import recast
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.lower.inline import inline_all
from graphcheck.text import listing


def inline_calls(work: Freezing) -> None:
    """Freezing follows variables into any calls that are left."""
    if work.graph.functions and (work.model.meta or work.graph.main.having(traits.VARIABLES)):
        inline_all(work)


def remove_dead_branches(work: Freezing) -> None:
    if not _may_tidy(work):
        return
    while _choose_conditionals(work, known := Scalars(work.graph.main, work.given)):
        inline_all(work)
    main = work.graph.main
    if dead := [value for value in work.outputs if known.is_dead(value)]:
        raise RefusedError(
            f"{listing(value.name for value in dead)} is in a branch that is never taken.",
            "Choose other --outputs, or take the other branch with --set.",
        ).at(value.node for value in dead)
    stay = {*known.dead, *(value.node for value in work.outputs if value.index)}
    gates = _gates(work, known, [node for node in main.having(traits.SWITCHES) if node not in stay])
    if not gates:
        return
    needed = walk.needed(work.outputs)
    for merge in main.having(traits.MERGES):
        if merge not in known.dead:
            _drop_dead_inputs(known, merge)
    for switch, gate in gates.items():
        switch.output(1).replace_uses(switch.out)
        recast(switch, "Identity", switch.inputs[:1], T=switch.attr("T"))
        switch.wait_for(*gate)
    main.keep({node for node in main.nodes if node not in known.dead})
    work.drop_idle_controls()
    message = "Branches that are never taken were removed."
    work.record("dead-branches", message, filter(needed.__contains__, gates))


def remove_idle_dropout(work: Freezing) -> None:
    if _may_tidy(work):
        remove_dropout(work, ())


def remove_dropout(work: Freezing, masks: Container[Node]) -> None:
    """Where it keeps every element or has one of `masks`, if it rescales as usual."""
    known, needed = Scalars(work.graph.main, work.given), walk.needed(work.outputs)
    for dropout in list(find_dropouts(work.graph.main, known)):
        if dropout.mask in needed and (dropout.mask in masks or dropout.is_off(known)):
            for node, scaled in dropout.uses:
                if unscaled := _unscaled(known, dropout, scaled.node):
                    node.become("Identity", [unscaled], T=node.attr("T"))
                    work.record("dropout", "Dropout was removed.", [node])


def _may_tidy(work: Freezing) -> bool:
    """A graph that is frozen already stays as it is, unless something in it was fixed."""
    is_asked = work.reading.inference or work.optimizes
    return bool(work.fixed or is_asked or work.graph.main.having(traits.VARIABLES))


def _choose_conditionals(work: Freezing, known: Scalars) -> bool:
    """Turn each If that always goes one way into a call. Returns whether there was one."""
    gates = _gates(work, known, work.graph.main.having(traits.IFS))
    for node, gate in gates.items():
        branch = node.attr("then_branch" if known.taken(node) else "else_branch")
        types = {key: node.attr(key) for key in ("Tin", "Tout")}
        recast(node, "StatefulPartitionedCall", node.inputs[1:], f=branch, **types)
        node.wait_for(*gate)
    work.record("dead-branches", "Conditionals were replaced by the branch that they take.", gates)
    return bool(gates)


def _gates(work: Freezing, known: Scalars, decisions: list[Node]) -> dict[Node, list[Node]]:
    """Those that are decided. Each waits for its predicate, if that is itself in a branch."""
    decided = {node: predicate_of(node).node for node in decisions if known.taken(node) is not None}
    switches = work.graph.main.having(traits.SWITCHES) if decided else ()
    unsure = walk.downstream(node for node in switches if known.taken(node) is None)
    return {node: [predicate] * (predicate in unsure) for node, predicate in decided.items()}


def _unscaled(known: Scalars, dropout: Dropout, scaled: Node) -> Value | None:
    """`x`, if `scaled` is `x` divided by the share of elements that `dropout` keeps."""
    rate, operands = known.value(dropout.rate), scaled.inputs
    if rate is None or len(operands) != 2 or scaled.op not in ("Mul", "RealDiv", "Div"):
        return None
    kept = rate if dropout.keeps_all_at else 1 - rate
    for data, factor in (operands, operands[::-1]) if scaled.op == "Mul" else (operands,):
        if (scale := known.value(factor)) and known.value(data) is None:
            gain = scale * kept if scaled.op == "Mul" else kept / scale
            return data if math.isclose(gain, 1, rel_tol=2e-3) else None
    return None


def _drop_dead_inputs(known: Scalars, merge: Node) -> None:
    live = [value for value in merge.inputs if not known.is_dead(value)]
    merge.set_inputs(controls=[node for node in merge.controls if node not in known.dead])
    if len(live) == len(merge.inputs):
        return
    if merge.output(1).uses:
        raise RefusedError(
            f"The graph reads which input of {merge.name} ran, so its branches must stay.",
            "Keep the flag that steers them as an input, with --inputs.",
        ).at([merge])
    if len(live) == 1:
        recast(merge, "Identity", live, T=merge.attr("T"))
    else:
        merge.set_inputs(live)
        merge.set_attrs(N=len(live))
