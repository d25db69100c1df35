"""Batched matrix products."""

from __future__ import annotations

from graphcheck.rewrites.expression import Node, Value, op
from graphcheck.rewrites.nodes.sizes import cast, concat, join, part, product, reshape, size_at
from graphcheck.schema import dtypes


def mixed_types(node: Node) -> Value:
    x, y = (cast(value, node.get("Tout")) for value in node.inputs)
    return op("BatchMatMulV2", x, y, adj_x=node.get("adj_x"), adj_y=node.get("adj_y"))


def broadcasting(node: Node) -> Value:
    x, y = node.inputs
    adj_x, adj_y = node.get("adj_x"), node.get("adj_y")
    x_shape = op("Shape", x)
    if y.rank == 2 and not adj_x and x.dtype in dtypes.FLOATS:
        # A dense layer: one product, and no copy of the weights for each batch.
        rows = part(x_shape, 0, -1)
        flat = op("MatMul", reshape(x, [product(rows), size_at(x, -1)]), y, transpose_b=adj_y)
        return op("Reshape", flat, concat(rows, join(size_at(y, 0 if adj_y else 1))))
    if not _same_batch(x, y):
        y_shape = op("Shape", y)
        batch = op("BroadcastArgs", part(x_shape, 0, -2), part(y_shape, 0, -2))
        x = op("BroadcastTo", x, concat(batch, part(x_shape, -2)))
        y = op("BroadcastTo", y, concat(batch, part(y_shape, -2)))
    return op("BatchMatMul", x, y, adj_x=adj_x, adj_y=adj_y)


def _same_batch(x: Value, y: Value) -> bool:
    if x.shape is None or y.shape is None:
        return False
    return x.shape[:-2] == y.shape[:-2] and None not in x.shape[:-2]
