"""Ops that move, pick and count the elements of tensors."""

from __future__ import annotations

import numpy as np

from graphcheck.passes.legalize.expression import Tensor
from tools.sweep.cases import recipe
from tools.sweep.draw import Draw


@recipe("Shape Size Rank Where")
def of_any_shape(d: Draw) -> list[Tensor]:
    return d.call(d.data(*d.shape()))


@recipe("Reshape")
def reshape(d: Draw) -> list[Tensor]:
    shape = d.shape()
    return d.call(d.data(*shape), d.pick("to", [*shape[::-1], 1], [-1], [-1, 1]))


@recipe("ExpandDims")
def expand(d: Draw) -> list[Tensor]:
    shape = d.shape()
    return d.call(d.data(*shape), d.axis(len(shape) + 1))


@recipe("Squeeze")
def squeeze(d: Draw) -> list[Tensor]:
    return d.call(d.data(1, *d.shape(), 1), squeeze_dims=d.pick("axes", [0], [-1], []))


@recipe("Transpose ConjugateTranspose")
def transpose(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    order = np.arange(len(shape))[::-1]
    is_negative = d.pick("negative", False, True)
    return d.call(d.data(*shape), d.constant(order - len(shape)) if is_negative else order)


@recipe("ConcatV2 Pack")
def join(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    parts, axis = [d.data(*shape)] * d.pick("parts", 2, 5), d.axis(len(shape))
    return d.call(parts, axis=axis) if d.op == "Pack" else d.call(parts, axis)


@recipe("Split SplitV Unpack")
def split(d: Draw) -> list[Tensor]:
    shape = list(d.shape(1))
    axis = d.axis(len(shape))
    shape[axis] = 4
    if d.op == "Split":
        return d.call(axis, d.data(*shape), num_split=d.pick("parts", 2, 1))
    if d.op == "Unpack":
        return d.call(d.data(*shape), num=4, axis=axis)
    sizes = d.pick("sizes", [1, 3], [-1, 1], [0, 4], [4])
    return d.call(d.data(*shape), sizes, axis, num_split=len(sizes))


@recipe("Tile")
def tile(d: Draw) -> list[Tensor]:
    shape = d.shape()
    return d.call(d.data(*shape), [d.pick("times", 2, 1, 0), *[2] * 6][: len(shape)])


@recipe("BroadcastTo")
def broadcast_to(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    return d.call(d.data(*(size if i % 2 else 1 for i, size in enumerate(shape[1:], 1))), shape)


@recipe("Fill")
def fill(d: Draw) -> list[Tensor]:
    return d.call(d.shape(), d.data())


@recipe("Empty")
def empty(d: Draw) -> list[Tensor]:
    return d.call([d.count(), 3], init=True)


@recipe("Pad PadV2 MirrorPad")
def pad(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    amounts = [d.pick("amounts", [1, 0], [0, 0], [1, 1]) if size > 1 else [0, 0] for size in shape]
    return d.call(d.data(*shape), amounts, *([d.weights()] if d.op == "PadV2" else []))


@recipe("Slice XlaDynamicSlice")
def slice_of(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    starts = [int(size > 1) for size in shape]
    sizes = [min(size, 1) for size in shape]
    if d.op == "Slice":
        return d.call(d.data(*shape), starts, d.pick("sizes", sizes, [-1] * len(shape)))
    return d.call(d.data(*shape), np.add(starts, d.pick("shift", 0, 9, -9)), sizes)


@recipe("XlaDynamicUpdateSlice")
def update_slice(d: Draw) -> list[Tensor]:
    starts = d.pick("starts", [1, 0, 2], [9, -1, 1])
    return d.call(d.data(3, 4, 5), d.data(d.count(), 4, 2), starts)


_SLICES = {
    "stepped": (1, 9, 2, {}),
    "backward": (-1, 0, -1, {"end_mask": 1}),
    "item": (-1, 0, 1, {"shrink_axis_mask": 1}),
    "nothing": (2, 1, 1, {}),
    "beyond": (-9, 9, 1, {}),
    "new": (0, 0, 1, {"new_axis_mask": 1}),
}


@recipe("StridedSlice TensorStridedSliceUpdate")
def strided_slice(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    *bounds, masks = _SLICES[d.pick("slice", *_SLICES)]
    operands = [[bound] for bound in bounds]
    if d.pick("ellipsis", False, True):
        operands = [[first, bound] for first, bound in zip((0, 0, 1), bounds, strict=True)]
        masks = {"ellipsis_mask": 1, **dict.fromkeys(masks, 2)}
    return d.call(d.data(*shape), *operands, *([] if d.op[0] == "S" else [d.data()]), **masks)


@recipe("ReverseV2 Roll")
def reverse(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    axes = list(range(0, len(shape), 2)) if d.pick("many", False, True) else [d.axis(len(shape))]
    shifts = [[d.pick("shift", 1, -7)] * len(axes)] if d.op == "Roll" else []
    return d.call(d.data(*shape), *shifts, axes)


@recipe("ReverseSequence")
def reverse_sequence(d: Draw) -> list[Tensor]:
    shape = d.shape(2, 3)
    return d.call(d.data(*shape), d.below(shape[1] + 1, shape[0]), seq_dim=1)


@recipe("Gather GatherV2")
def gather(d: Draw) -> list[Tensor]:
    shape = d.shape(1, 3)
    picked = d.pick("indices", (3,), (), (2, 2), (0,))
    if d.op == "Gather":
        return d.call(d.data(*shape), d.below(shape[0], *picked))
    axis, batch_dims = d.axis(len(shape)), d.pick("batch_dims", 0, 1)
    indices = d.below(shape[axis], *shape[:batch_dims], *picked)
    return d.call(d.data(*shape), indices, axis, batch_dims=batch_dims)


@recipe("""
    GatherNd ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax
    TensorScatterMin
""")
def by_coordinates(d: Draw) -> list[Tensor]:
    shape, count = d.shape(1, 3), d.count(5)
    depth = {"one": 1, "all": len(shape), "none": 0}[d.pick("depth", "one", "all", "none")]
    indices = (d.random.uniform(0, 1, (count, depth)) * shape[:depth]).astype(int)
    updates = d.data(count, *shape[depth:])
    if d.op == "GatherNd":
        return d.call(d.data(*shape), indices)
    if d.op == "ScatterNd":
        return d.call(indices, updates, shape)
    return d.call(d.data(*shape), indices, updates)


@recipe("OneHot")
def one_hot(d: Draw) -> list[Tensor]:
    indices = d.below(6, *d.shape()) - 1
    return d.call(
        indices, d.pick("depth", 4, 0), d.weights(), d.weights(), axis=d.pick("axis", -1, 0)
    )


@recipe("Range RaggedRange")
def count_up(d: Draw) -> list[Tensor]:
    bounds = d.pick("bounds", (1, 8, 2), (5, -2, -3), (2, 2, 1), (0.0, 1.0, 0.1), (3.0, 0.5, -0.7))
    if d.op == "Range":
        return d.call(*bounds)
    start, limit, step = bounds
    return d.call(start, [limit, start, limit + step, start - step][: d.count(4)], step)


@recipe("LinSpace")
def lin_space(d: Draw) -> list[Tensor]:
    return d.call(d.data(), d.data(), d.pick("steps", 7, 1))


@recipe("TopKV2 NthElement")
def top(d: Draw) -> list[Tensor]:
    x, k = d.data(*d.shape(), 20), d.pick("k", 3, 1, 0, 19, 20)
    return d.call(x, k)


@recipe("InTopKV2")
def in_top(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(9), 5), d.below(5, d.count(9)), d.pick("k", 2, 0, 7))


@recipe("Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2")
def unique(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(15)), *([d.pick("axis", [0], [])] if d.op[-1] == "2" else []))


@recipe("ListDiff")
def list_diff(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(9)), d.data(4))


@recipe("InvertPermutation")
def invert_permutation(d: Draw) -> list[Tensor]:
    return d.call(d.random.permutation(d.count(5)))


@recipe("UnravelIndex")
def unravel(d: Draw) -> list[Tensor]:
    return d.call(d.below(24, *d.pick("indices", (5,), ())), [2, 3, 4])


@recipe("BroadcastArgs")
def broadcast_args(d: Draw) -> list[Tensor]:
    return d.call([d.count(), 1, 3], d.pick("other", [4, 1], []))


@recipe("LowerBound UpperBound")
def search(d: Draw) -> list[Tensor]:
    rows = np.sort(d.below(7, d.count(), d.pick("length", 6, 1, 0, 8)), 1) / 2
    return d.call(rows, d.data(d.count(), 9))


@recipe("Bucketize")
def bucketize(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 9), boundaries=d.pick("boundaries", [-1.0, 0.0, 0.5, 2.0], []))


@recipe("HistogramFixedWidth")
def histogram(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 19), [-2, 2], d.pick("bins", 4, 1, 7))


@recipe("DynamicPartition")
def partition(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    return d.call(d.data(*shape), d.below(3, shape[0]), num_partitions=3)


@recipe("DynamicStitch ParallelDynamicStitch")
def stitch(d: Draw) -> list[Tensor]:
    first, inner = [[1, 3], []][d.count() == 0], d.shape(usual=1)
    second = [2, 0] if first else [1, 0]
    return d.call([first, second], [d.data(len(first), *inner), d.data(2, *inner)])


@recipe("Diag DiagPart MatrixDiag MatrixDiagPart")
def first_diagonals(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(3), d.count(3)))


@recipe("MatrixSetDiag")
def set_main_diagonal(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 3, 4), d.data(d.count(), 3))


@recipe("MatrixBandPart")
def band_part(d: Draw) -> list[Tensor]:
    return d.call(d.data(*d.shape(2, 3)), *d.pick("band", (1, 0), (-1, 0), (0, -1), (0, 0)))


@recipe(
    "MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2 MatrixDiagPartV3 MatrixSetDiagV2 MatrixSetDiagV3"
)
def diagonals(d: Draw) -> list[Tensor]:
    k = d.pick("k", [-2, 1], 0, 1, -2, [1, 1], [1, 3], [-2, -1])
    rows, columns = d.pick("matrix", (4, 5), (5, 4), (3, 9))
    low, high, batch = int(np.min(k)), int(np.max(k)), d.pick("batch", (2,), (), (0,), (2, 1, 2))
    longest = min(rows + min(high, 0), columns - max(low, 0))
    band = d.data(*batch, *([high - low + 1] if high > low else []), longest)
    if "Part" in d.op:
        return d.call(d.data(*batch, rows, columns), k, d.weights())
    if "Set" in d.op:
        return d.call(d.data(*batch, rows, columns), band, k)
    given = d.pick("given", "none", "both", "rows", "columns")
    sizes = (rows if given in ("both", "rows") else -1, columns if given[0] in "bc" else -1)
    return d.call(band, k, *sizes, d.weights())


@recipe("SpaceToBatchND BatchToSpaceND SpaceToBatch BatchToSpace")
def blocks(d: Draw) -> list[Tensor]:
    x, amounts = d.data(d.count(4), 4, 6, 3), d.pick("amounts", [[0, 0], [0, 0]], [[1, 1], [0, 2]])
    return d.call(x, [2, 2], amounts) if d.op.endswith("ND") else d.call(x, amounts, block_size=2)
