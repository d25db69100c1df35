"""CombinedNonMaxSuppression, as a loop that suppresses each class of each image on its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from graphcheck.ir import graph as ir
from graphcheck.ir.build import types_attr
from graphcheck.passes.editing import Beside, add_function
from graphcheck.passes.legalize.expression import Tensor, nodes_between, op, outputs_of
from graphcheck.passes.legalize.nodes.sizes import (
    cast,
    clamped,
    column_of,
    count_to,
    element,
    filled,
    flat,
    join,
    pairs,
    reshape,
    row_of,
)
from graphcheck.passes.work import Work
from graphcheck.schema import AttrValue, dtypes

_OP = "CombinedNonMaxSuppression"
_TIES = (
    f"{_OP} leaves open which boxes it picks among equal scores; its replacement may pick others."
)


def loop_over_classes(work: Work) -> None:
    nodes = [node for node in work.graph.all_nodes() if node.op == _OP and work.rejects(node)]
    for node in nodes:
        types = node.input_types or []
        if len(types) == len(node.inputs):
            work.record("combined-suppression", f"{_OP} became a loop over its classes.", [node])
            work.warn(_TIES)
            given = {Tensor(None, at, dtype): node.inputs[at] for at, dtype in enumerate(types)}
            results = _combined(node, *given)
            # Constants wait for it, which keeps them in the loop or branch that the node is in.
            anchor = Beside(node).copy("boxes", node.input(), types[0], *node.controls)
            placed = _placed(node.scope, node.name, results, given, [anchor.node])
            node.become("IdentityN", placed, T=types_attr(v.dtype for v in results))


def _combined(node: ir.Node, boxes: Tensor, scores: Tensor, *limits: Tensor) -> list[Tensor]:
    per_class, total, overlap, least = limits
    batch, count, classes = (element(op("Shape", scores), axis) for axis in range(3))
    kinds, most = element(op("Shape", boxes), 2), op("Minimum", per_class, count)
    # A group is one class of one image. The classes may share their boxes.
    groups = batch * classes
    owners = count_to(groups) // op("Maximum", classes // kinds, 1)
    boxes = reshape(op("Transpose", boxes, [0, 2, 1, 3]), [batch * kinds, count, 4])
    scores = reshape(op("Transpose", scores, [0, 2, 1]), [groups, count])
    state = [groups * 0, filled(join(groups, most), -1), boxes, scores, owners, overlap, least]
    cond, body = (_function(node.scope.graph, step, state) for step in (_has_more, _suppress_one))
    picks = outputs_of("StatelessWhile", state, cond=cond, body=body)[1]

    found, places = flat(op("GreaterEqual", picks, 0)), op("Maximum", picks, 0)
    picked = op("Gather", flat(scores), flat(column_of(count_to(groups) * count) + places))
    picked = op("Select", found, picked, filled(op("Shape", picked), float("-inf"), picked.dtype))
    size = op("Minimum", total, per_class * classes) if node.attr("pad_per_class").b else total
    width = classes * most
    best, order = outputs_of("TopKV2", reshape(picked, [batch, width]), op("Minimum", size, width))
    valid = op("Minimum", op("Sum", reshape(cast(found, dtypes.INT32), [batch, width]), 1), size)
    taken = element(op("Shape", order), 1)
    is_valid = flat(op("Less", row_of(count_to(taken)), column_of(valid)))
    rows = op(
        "Gather",
        flat(column_of(owners * count) + places),
        column_of(count_to(batch) * width) + order,
    )
    corners = op("Gather", reshape(boxes, [batch * kinds * count, 4]), flat(rows))
    labels = cast(order // op("Maximum", most, 1), dtypes.FLOAT32)

    def padded(items: Tensor, *inner: int) -> Tensor:
        kept = reshape(
            op("Select", is_valid, items, op("ZerosLike", items)), [batch, taken, *inner]
        )
        return op("Pad", kept, pairs([(0, 0), (0, size - taken), *[(0, 0)] * len(inner)]))

    corners = clamped(corners, 0, 1) if node.attr("clip_boxes").b else corners
    return [padded(corners, 4), padded(flat(best)), padded(flat(labels)), valid]


def _has_more(group: Tensor, picks: Tensor, *_: Tensor) -> list[Tensor]:
    return [op("Less", group, element(op("Shape", picks), 0))]


def _suppress_one(group: Tensor, picks: Tensor, *fixed: Tensor) -> list[Tensor]:
    """Fills one row of `picks` with the positions of the boxes that stay, and then with -1."""
    boxes, scores, owners, overlap, least = fixed
    groups, most = (element(op("Shape", picks), axis) for axis in range(2))
    own = op("Gather", boxes, op("Gather", owners, group)), op("Gather", scores, group)
    kept = op("NonMaxSuppressionV3", *own, most, overlap, least)
    row = op("Pad", kept + 1, pairs([(0, most - op("Size", kept))])) - 1
    return [group + 1, op("DynamicStitch", [count_to(groups), group], [picks, row]), *fixed]


def _function(
    graph: ir.Graph, step: Callable[..., list[Tensor]], state: Sequence[Tensor]
) -> AttrValue:
    def compute(scope: ir.Scope) -> list[ir.Value]:
        given = {Tensor(None, at, state[at].dtype): v for at, v in enumerate(scope.arguments)}
        return _placed(scope, "step", step(*given), given)

    return add_function(graph, f"suppression{step.__name__}", [v.dtype for v in state], compute)


def _placed(
    scope: ir.Scope,
    prefix: str,
    results: Sequence[Tensor],
    given: dict[Tensor, ir.Value],
    anchors: Iterable[ir.Node] = (),
) -> list[ir.Value]:
    """Adds the nodes of `results` to `scope`. Those without inputs wait for the `anchors`."""
    made: dict[object, ir.Node] = {}

    def find(value: Tensor) -> ir.Value:
        return made[value.node].output(value.position) if value.node else given[value]

    for node in nodes_between(results, list(given)):
        after = () if node.inputs else anchors
        inputs = map(find, node.inputs)
        made[node] = scope.add(f"{prefix}/{node.op}", node.op, inputs, after, **node.attrs)
    return list(map(find, results))
