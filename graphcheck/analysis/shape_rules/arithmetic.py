"""Elementwise ops, reductions and products."""

from __future__ import annotations

from functools import reduce

from graphcheck.analysis.constants import EVALUATED, evaluate
from graphcheck.analysis.shape_rules.facts import (
    MOST_VALUES,
    Call,
    Dim,
    Fact,
    Outputs,
    axis_in,
    both,
    broadcast,
    rule,
    shaped,
    size_of,
)
from graphcheck.ir import traits
from graphcheck.results.inspection import Shape
from graphcheck.schema import dtypes


@rule(" ".join(traits.SHAPE_KEEPERS))
def _unchanged(call: Call) -> Shape | None:
    return call.inputs[0].shape


@rule("Cast")
def _cast(call: Call) -> Fact:
    x = call.inputs[0]
    is_wide = call.attr("DstT", "type") in (dtypes.INT32, dtypes.INT64)
    return Fact(x.shape, x.values if is_wide else None)


@rule("""
    Add AddV2 ApproximateEqual Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal
    FloorDiv FloorMod Greater GreaterEqual Igamma Igammac LeftShift Less LessEqual LogicalAnd
    LogicalOr Maximum Minimum Mod Mul MulNoNan NotEqual Polygamma Pow RealDiv RightShift SelectV2
    SquaredDifference Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Zeta
""")
def _broadcasting(call: Call) -> Fact | None:
    if not call.attr("incompatible_shape_error", "b", True):
        return None  # a scalar, if the shapes do not broadcast
    dims = reduce(broadcast, map(call.dims, range(len(call.inputs))))
    count, a, b = size_of(dims), call.inputs[0].values, call.inputs[1].values
    is_folded = call.node.op in EVALUATED and len(call.inputs) == 2
    if not is_folded or a is None or b is None or count is None or count > MOST_VALUES:
        return shaped(dims)
    a, b = (values * count if len(values) == 1 else values for values in (a, b))
    if not len(a) == len(b) == count:
        return shaped(dims)
    results = [evaluate(call.node, pair) for pair in zip(a, b, strict=True)]
    return shaped(dims, [result if type(result) is int else None for result in results])


@rule("AddN AccumulateNV2")
def _same_shapes(call: Call) -> Shape | None:
    return reduce(both, (fact.shape for fact in call.inputs))


@rule("Select")
def _select(call: Call) -> Shape | None:
    return both(call.inputs[1].shape, call.inputs[2].shape)


@rule("All Any EuclideanNorm Max Mean Min Prod Sum ReduceJoin")
def _reduction(call: Call) -> Fact:
    dims, keep = call.dims(0), call.attr("keep_dims", "b", False)
    given = call.inputs[1].values
    if given is None or None in given:
        if keep:
            return shaped(1 if dim == 1 else None for dim in dims)
        # Several unknown axes might repeat one another.
        return shaped([None] * (len(dims) - 1) if dims and len(call.vector(1)) == 1 else None)
    axes = {axis_in(axis, len(dims)) for axis in call.ints(1)}
    dims = [1 if i in axes else dim for i, dim in enumerate(dims) if keep or i not in axes]
    values = call.inputs[0].values
    is_product = call.node.op == "Prod" and values is not None and size_of(dims) == 1
    return shaped(dims, [size_of(values)] if is_product else None)


@rule("ArgMax ArgMin")
def _arg_reduction(call: Call) -> list[Dim]:
    dims, axis = call.dims(0), call.scalar(1)
    if axis is None:
        return [None] * (len(dims) - 1)
    del dims[axis]
    return dims


@rule("MatMul SparseMatMul")
def _matmul(call: Call) -> list[Dim]:
    rows = call.dims(0, 2)[call.attr("transpose_a", "b", False)]
    return [rows, call.dims(1, 2)[not call.attr("transpose_b", "b", False)]]


@rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(call: Call) -> list[Dim]:
    x, y = call.dims(0), call.dims(1)
    rows = x[-1 if call.attr("adj_x", "b", False) else -2]
    return [*broadcast(x[:-2], y[:-2]), rows, y[-2 if call.attr("adj_y", "b", False) else -1]]


@rule("Einsum")
def _einsum(call: Call) -> list[Dim]:
    left, output = call.attr("equation", "s").decode().replace("...", ".").split("->")
    sizes: dict[str, Dim] = {}
    batch: list[Dim] = []
    for position, labels in enumerate(left.split(",")):
        dims = call.dims(position, None if "." in labels else len(labels))
        if "." in labels:
            start = labels.index(".")
            span = slice(start, len(dims) - (len(labels) - 1 - start))
            batch = broadcast(batch, dims[span])
            del dims[span]
        for label, dim in zip(labels.replace(".", ""), dims, strict=True):
            sizes[label] = dim if sizes.get(label) is None else sizes[label]
    return [dim for label in output for dim in (batch if label == "." else [sizes[label]])]


@rule("L2Loss")
def _scalar(call: Call) -> list[Dim]:
    return []


@rule("TopK TopKV2")
def _top_k(call: Call) -> Outputs:
    k = call.attr("k", "i") if call.node.op == "TopK" else call.scalar(1)
    return Outputs([shaped([*call.dims(0)[:-1], k])] * 2)


@rule("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
@rule("SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum")
def _segments(call: Call) -> list[Dim]:
    return [None, *call.dims(0)[1:]]


@rule("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
def _unsorted_segments(call: Call) -> list[Dim]:
    return [call.scalar(2), *call.dims(0)[len(call.dims(1)) :]]


@rule("Range")
def _range(call: Call) -> Fact:
    start, limit, delta = map(call.scalar, range(3))
    if start is None or limit is None or delta is None:
        return shaped([None])
    values = range(start, limit, delta)
    return shaped([len(values)], values if len(values) <= MOST_VALUES else None)


@rule("LinSpace")
def _linspace(call: Call) -> list[Dim]:
    return [call.scalar(2)]


@rule("RFFT")
def _rfft(call: Call) -> list[Dim]:
    length = call.scalar(1)
    return [*call.dims(0)[:-1], length // 2 + 1 if length else None]
