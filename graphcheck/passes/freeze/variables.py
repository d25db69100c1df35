"""Freezing: each variable that the outputs need becomes a constant of the same name."""

from __future__ import annotations

import re
from collections.abc import Iterable

from graphcheck.analysis.constants import fill_of
from graphcheck.analysis.signs import is_zeros
from graphcheck.errors import InputError, RefusedError
from graphcheck.formats.checkpoint_values import filled_with
from graphcheck.formats.model import Model
from graphcheck.formats.saver import SavedVariable
from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.tensors import shape_of
from graphcheck.passes.editing import Beside, recast
from graphcheck.passes.freeze import handles
from graphcheck.passes.freeze.averages import average_keys, moving_statistics, never_updated
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.state import writes_by_variable
from graphcheck.results.export import ExportRefusedError
from graphcheck.results.inspection import Shape
from graphcheck.schema import AttrValue, TensorProto
from graphcheck.text import count_of, listing, near_matches

_TARGET_NETWORK = r"(?i)target(?!.*/ExponentialMovingAverage)"


def freeze_variables(work: Freezing) -> None:
    graph, overrides = work.graph, work.overrides
    initial = {node: value for node, (_, value) in work.initial.items() if node not in overrides}
    # An initial value may need further variables.
    needed = walk.closure(work.named, lambda n: [initial[n].node] if n in initial else n.producers)
    variables = [node for node in graph.main.having(traits.VARIABLES) if node in needed]
    initial = {node: initial[node] for node in variables if node in initial}
    _check_initial_values(work, initial)
    restored = [node for node in variables if node not in initial and node not in overrides]
    tensors = {**_saved_tensors(work, restored), **overrides}
    if not variables:
        return
    _warn_of_statistics(work, restored)
    work.prune(*initial.values())
    owners = {**{node: node for node in variables}, **work.versions}
    held = {node.out: variable for node, variable in owners.items() if variable.op == "VarHandleOp"}
    handles.replace_handles(graph, held)
    handles.replace_references(node for node in owners if node.out not in held)
    for node in variables:
        _replace(node, tensors.get(node), initial.get(node), node in work.state)
    for node in graph.all_nodes():
        if "_class" in node.attrs:  # it kept ops beside their variables
            node.set_attrs(_class=None)
    work.drop_idle_controls()
    work.source_init[:0] = [work.initial[node][0] for node in initial]
    work.record("freeze", "Variables became constants.", (n for n in variables if n not in initial))
    work.record("freeze", "Variables that are not saved took their initial values.", initial)


def _replace(node: Node, tensor: TensorProto | None, initial: Value | None, is_state: bool) -> None:
    dtype, shape = node.attr("dtype"), _declared_shape(node)
    if tensor is not None and is_state:
        initial = Beside(node).tensor("saved", tensor)
        shape = shape or None
    if initial is None:
        recast(node, "Const", dtype=dtype, value=AttrValue(tensor=tensor))
    elif is_state:
        recast(node, "PlaceholderWithDefault", [initial], dtype=dtype, shape=shape_attr(shape))
    else:
        recast(node, "Identity", [initial], T=dtype)


def _declared_shape(variable: Node) -> Shape | None:
    shape = shape_of(variable.attrs["shape"].shape) if "shape" in variable.attrs else None
    # The oldest op writes an unknown shape as a scalar's.
    return None if shape == () and variable.op == "Variable" else shape


def _check_initial_values(work: Freezing, initial: dict[Node, Value]) -> None:
    """They must be fixed. One that is only a blank for the program to fill gets a warning."""
    writes = writes_by_variable(work.source.main) if initial else {}
    for variable, value in initial.items():
        name, sources = variable.name, walk.upstream([value.node])
        hint = f"Give it a value with --set {name}=VALUE, or feed it with --inputs."
        if variable in sources or any(
            n.op in traits.DRAWS | traits.PIPELINE_READS for n in sources
        ):
            raise RefusedError(
                f"The variable {name} is not saved, and its initial value is not fixed.", hint
            ).at([variable])
        original, initializer = work.source.main.by_name.get(name), work.initial[variable][0]
        others = [n for n in writes.get(original or variable, ()) if n.name != initializer]
        is_written = any(walk.origin(n.input(1)).op not in traits.RESTORES for n in others)
        is_blank = bool(_declared_shape(variable)) and is_zeros(value)
        if (is_written or is_blank) and variable not in work.state:
            why = "which the program overwrites" if is_written else "which is all zeros"
            work.warn(
                f"The variable {name} is not saved, so it has its initial value, {why}. {hint}"
            )


def _warn_of_statistics(work: Freezing, variables: list[Node]) -> None:
    statistics = set(moving_statistics(work.source))
    if any(change.rewrite in ("training-flag", "inference") for change in work.changes):
        # Their updates may have been in a function.
        statistics.update(n.name for n in variables if n.name.endswith("/moving_variance"))
    used = work.used() if statistics else set()
    applied = (n.name for n in variables if n.name in statistics and _is_applied(n, used))
    if untrained := never_updated(work, applied):
        work.warn(
            "UNTRAINED STATISTICS: batch normalisation uses moving averages that still hold their "
            f"initial values ({listing(untrained, 2)}), so the result is not the model as it was "
            "trained. Train with the update ops, or keep the batch's own statistics: --set its "
            "flag to true, or leave out --inference."
        )


def _is_applied(statistic: Node, used: set[Node]) -> bool:
    """Since 2.2 a fused op takes the moving averages in training too, only to update them."""
    reads = walk.downstream([statistic], lambda node: node.op in traits.VALUE_OF_VARIABLE)
    return any(
        not (user.op in traits.FUSED_BATCH_NORMS and user.attr("is_training").b)
        for node in reads
        for user in node.consumers
        if user in used and user not in reads and user.op not in traits.ASSIGNMENTS
    )


def _saved_tensors(work: Freezing, variables: list[Node]) -> dict[Node, TensorProto]:
    model = work.model
    if not variables:
        if work.reading.ema:
            raise _no_averages(model)
        return {}
    if model.checkpoint is None:
        raise _no_checkpoint(model, variables)
    stored = model.checkpoint.tensors
    saved = {node: work.entries.get(node.name) or SavedVariable(node.name, 0) for node in variables}
    keys = {node.name: item.key for node, item in saved.items()}
    keys |= _averages_to_use(work, keys, average_keys(work.graph, keys, stored))
    if missing := [name for name, key in keys.items() if key not in stored]:
        if model.checkpoint.damage:
            raise InputError(model.checkpoint.damage[0], "Fetch the checkpoint again.")
        similar = near_matches(keys[missing[0]], stored.keys() - keys.values())
        raise ExportRefusedError(
            f"The checkpoint lacks {count_of(len(missing), 'variable')} that the outputs need: "
            f"{listing(missing)}.",
            (f"It has {listing(similar)}. " if similar else "")
            + "Use the checkpoint that was saved with this graph, choose other --outputs, "
            "or give a value with --set.",
            {"missing_variables": missing},
        ).at(node for node in variables if keys[node.name] not in stored)
    return {
        node: work.weights.tensor(
            node.name, keys[node.name], node.attr("dtype").type, _declared_shape(node), item.slices
        )
        for node, item in saved.items()
    }


def _averages_to_use(
    work: Freezing, keys: dict[str, str], averages: dict[str, str]
) -> dict[str, str]:
    """An average that is still a constant, though its variable has moved, was never updated."""
    both = [*averages.values(), *(keys[name] for name in averages)]
    fills = filled_with(work.model.checkpoint, both, _initial_fills(work, averages))
    stale = [key for name, key in averages.items() if key in fills and keys[name] not in fills]
    if not work.reading.ema:
        # A target network follows its weights in the same way, and is never served.
        unused = [key for key in averages.values() if not re.search(_TARGET_NETWORK, key)]
        if unused and not stale and {*unused}.isdisjoint(keys.values()):
            work.warn(
                f"UNUSED MOVING AVERAGES: the checkpoint has {len(unused):,} for the weights"
                ", and such models are usually served with those. Add --ema to use them."
            )
        return {}
    if not averages:
        raise _no_averages(work.model)
    if stale:
        raise RefusedError(
            f"The moving averages were never updated: training moved the weights, but "
            f"{listing(stale, 2)} still has its initial value.",
            "Leave out --ema, or train with the op that `ExponentialMovingAverage.apply` returns.",
        )
    work.record("ema", "Variables took the values of their moving averages.", averages)
    return averages


def _initial_fills(work: Freezing, variables: Iterable[str]) -> set[float]:
    """The numbers that fill the initial values of some of these, such as a bias' 0.1."""
    nodes = filter(None, map(work.source.main.by_name.get, variables))
    writes = (user for node in nodes for user in node.consumers if user.op in traits.OVERWRITES)
    return {0.0, 1.0, *filter(None, (fill_of(write.input(1)) for write in writes))}


def _no_averages(model: Model) -> RefusedError:
    return RefusedError(
        f"{model.path} holds no moving averages of the weights in use.", "Leave out --ema."
    )


def _no_checkpoint(model: Model, variables: list[Node]) -> Exception:
    what = f"{count_of(len(variables), 'variable')} ({listing((v.name for v in variables), 2)})"
    if model.meta is not None:
        files = "variables/" if model.saved_model else ".index and .data"
        return InputError(
            f"The weights of {model.path} are missing, and the outputs need {what}.",
            f"Put its {files} files beside it.",
        )
    return RefusedError(
        f"{model.path} is not frozen: it holds no values for {what}.",
        "Pass its checkpoint as the source, and this file with --graph.",
    ).at(variables)
