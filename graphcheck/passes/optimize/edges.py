"""Removing copies, and waits that order nothing."""

from __future__ import annotations

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import ARGUMENT, Node
from graphcheck.passes.editing import redirect_waits
from graphcheck.passes.optimize.purity import is_pure, worth_waiting_for
from graphcheck.passes.work import Work
from graphcheck.schema import dtypes

_COPIES = traits.COPIES | traits.ops("PreventGradient GuaranteeConst IdentityN")


def remove_controls(work: Work) -> None:
    named, changed = work.named, []
    for scope in work.graph.scopes:
        worthy = worth_waiting_for(scope)
        for node in walk.in_order(scope.nodes):
            # A Merge runs on any one input, and a Switch runs whichever of its outputs is dead.
            fed = () if node.op in traits.MERGES else {value.node for value in node.inputs}
            kept: list[Node] = []
            for other in node.controls:
                is_relay = other.op == "NoOp" and len(other.controls) == 1 and other not in named
                for each in other.controls if is_relay else [other]:
                    kept += [each] if each in worthy and each not in fed else []
            if tuple(kept) != node.controls:
                node.set_inputs(controls=kept)
                changed.append(node)
    work.record("control-edges", "Control inputs that order nothing were removed.", changed)


def remove_identities(work: Work) -> None:
    named, removed = work.named, []
    for scope in work.graph.scopes:
        for node in walk.in_order(scope.nodes):
            is_copy = node.op in _COPIES and node.inputs
            if not is_copy or not all(map(_is_plain_source, node.producers)):
                continue
            if _take_place_of_source(node, named) if node in named else _bypass(node):
                removed.append(node)
    work.record("identities", "Nodes that only copy a value were removed.", removed)


def _is_plain_source(node: Node) -> bool:
    """A copy after a Switch stands for one branch, and one of a reference reads a variable."""
    types = node.output_types
    return node.op not in traits.SWITCHES and not any(map(dtypes.is_ref, types or ()))


def _bypass(node: Node) -> bool:
    users, followers = node.consumers, node.followers
    # An IdentityN holds each output back until all are there. `remove_controls` thins that out.
    waits = [*node.controls, *(v.node for v in node.inputs if len(node.inputs) > 1)]
    # Neither a Merge nor a function's result can take over what the copy waits for.
    if node.scope.returns in (*users, *followers) or not (users or followers):
        return False
    is_merged = any(user.op in traits.MERGES for user in users)
    if waits and (len(users) + len(followers) > len(node.inputs) or is_merged):
        return False
    for position, source in enumerate(node.inputs):
        node.output(position).replace_uses(source)
    sources = [value.node for value in node.inputs if value.op != ARGUMENT]
    for user in users if waits else ():
        user.wait_for(*waits)
    redirect_waits(node, *sources, *waits)
    return True


def _take_place_of_source(node: Node, named: set[Node]) -> bool:
    """An output keeps its name, so it does what made its value."""
    source = node.input().node
    is_free = source not in named and is_pure(source) and not source.followers
    if not is_free or source.consumers != [node] or len(source.output_types or ()) != 1:
        return False
    if len(node.inputs) > 1 or source.op == "Const":
        return False
    node.set_proto(source.proto)
    node.set_inputs(source.inputs, [*source.controls, *node.controls])
    return True
