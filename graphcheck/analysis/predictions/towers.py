"""Of several copies of one network over the same variables, the one that is fit for inference."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphcheck.analysis.predictions.heads import Head
from graphcheck.analysis.predictions.roles import Roles
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.tensors import const_values, placeholder_shape

_Tower = list[Head]  # they share their layers, as the steps of an unrolled RNN do


def best_towers(roles: Roles, heads: Sequence[Head], is_named: Callable[[Head], bool]) -> set[Head]:
    copies: dict[int, list[Head]] = {}
    for head in heads:
        copies.setdefault(roles.flow.of(head.node) & roles.learned, []).append(head)
    kept = set()
    for group in copies.values():
        kept.update(_best(roles, _towers(roles, group), is_named) if group[1:] else group)
    return kept


def joined(roles: Roles, head: Head) -> Head:
    """Where the towers of a split batch are put together again, if they are."""
    if share_of_a_batch(roles, head.node):
        for node in roles.flow.in_order(roles.flow.after([head.node]) & roles.model):
            if node.op == "ConcatV2" and not share_of_a_batch(roles, node):
                return Head(node, head.layers, frozenset([node]))
    return head


def share_of_a_batch(roles: Roles, result: Node) -> Value | None:
    """The piece of a split batch that `result` is computed from, while others go elsewhere."""
    nodes = roles.flow.before([result])
    for node in roles.flow.in_order(n for n in nodes - roles.computed if n.op == "Split"):
        is_by_example = const_values(node.input().node.proto) == [0]
        is_time_major = walk.origin(node.input(1), traits.RENAMINGS).op == "Transpose"
        used = [value for value in node.outputs if value.consumers]
        own = [value for value in used if not nodes.isdisjoint(value.consumers)]
        if (
            is_by_example
            and not is_time_major
            and roles.flow.is_data(node)
            and len(used) > len(own) == 1
        ):
            return own[0]
    return None


def _towers(roles: Roles, heads: Sequence[Head]) -> list[_Tower]:
    towers: list[_Tower] = []
    owners: dict[tuple[Node, bool], _Tower] = {}
    for head in heads:
        is_trained = head.node in roles.trained
        keys = [(n, is_trained) for n in roles.flow.before([head.node]) if n in roles.layers]
        if not (tower := next(filter(None, map(owners.get, keys)), [])):
            towers.append(tower)
        tower.append(head)
        owners.update(dict.fromkeys(keys, tower))
    return towers


def _best(roles: Roles, towers: list[_Tower], is_named: Callable[[Head], bool]) -> _Tower:
    flow = roles.flow

    def inputs(tower: _Tower) -> list[Node]:
        sources = flow.of_all(head.node for head in tower)
        return [value.node for value in flow.members(sources & flow.inputs)]

    shapes = {
        frozenset(placeholder_shape(node.proto, flow.graph.producer) for node in inputs(tower))
        for tower in towers
    }

    differ = len(shapes) > 1 or len({tower[0].node.op for tower in towers}) > 1

    def faults(tower: _Tower) -> tuple[int, ...]:
        head = tower[0]
        return (
            share_of_a_batch(roles, head.node) is not None,
            sum(map(_is_for_training, walk.upstream([head.node]))),
            not all(node.op in traits.PLACEHOLDERS for node in inputs(tower)),
            len(inputs(tower)),
            not is_named(head),
            # A copy with no loss, and other inputs or another ending, was built for inference.
            head.node in roles.trained and differ,
        )

    return min(towers, key=faults)


def _is_for_training(node: Node) -> bool:
    """Dropout, or the statistics of a batch."""
    if node.op in traits.FUSED_BATCH_NORMS:
        return node.attr("is_training").b
    return node.op in ("RandomUniform", "SquaredDifference")
