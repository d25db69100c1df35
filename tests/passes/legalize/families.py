"""Cases for whole families of newer ops. Most are named cases of the sweep, which has the rest."""

import numpy as np

from graphcheck.ir.build import make_node
from tests.passes.legalize.cases import (
    SPECIAL,
    Case,
    Shaped,
    case,
    copy_of,
    dtype,
    fixed,
    floats,
    ints,
)
from tools.sweep import cases as sweep
from tools.sweep import recipes  # noqa: F401  # which registers them

F32 = np.float32


def swept(rewrite, *names):
    return [Case(rewrite, *sweep.Case.named(name).build(), title=name) for name in names]


def unfused(example):
    """Without oneDNN, today's release runs groups only where it cannot fuse them with a bias."""
    graph = copy_of(example.graph)
    (bias,) = (node for node in graph.node if node.op == "BiasAdd")
    graph.node.append(
        make_node("apart", "CheckNumerics", bias.input[:1], T=bias.attr["T"], message="")
    )
    bias.input[0] = "apart"
    return example.but(reference=example.but(graph=graph))


def diagonals():
    yield from swept(
        "diagonals",
        "MatrixDiagV3 align=LEFT_RIGHT given=rows operands=unshaped",
        "MatrixDiagV3 k=-2",
        "MatrixDiagV2 batch=(0,) given=both k=[1,3]",
    )
    yield from swept(
        "diagonal-part",
        "MatrixDiagPartV3 matrix=(5,4) operands=fed",
        "MatrixDiagPartV3 T=bool k=1",
        "MatrixDiagPartV2 batch=() k=[-2,-1]",
    )
    yield from swept(
        "set-diagonals", "MatrixSetDiagV3 align=RIGHT_RIGHT", "MatrixSetDiagV2 k=[1,1] operands=fed"
    )


def ragged():
    yield from swept(
        "ragged-range", "RaggedRange bounds=(5,-2,-3)", "RaggedRange bounds=(3.0,0.5,-0.7)"
    )
    yield from swept(
        "ragged-gather", "RaggedGather indices=(2,3) ragged_rank=2", "RaggedGather indices=(0,)"
    )
    yield from swept(
        "ragged-to-dense",
        "RaggedTensorToTensor lengths=[]",
        "RaggedTensorToTensor inner=(2,) ragged_rank=2 shape=(2,2,1) shaped_default=True",
        "RaggedTensorToTensor partition=ids ragged_rank=2 shape=(6,5,4)",
    )
    yield from swept("ragged-to-sparse", "RaggedTensorToSparse inner=(2,) ragged_rank=2")


def counting():
    yield from swept(
        "bincount", "RaggedBincount weighted=True", "SparseBincount binary_output=True"
    )
    yield from swept("histogram", "HistogramFixedWidth values=ties")
    yield from swept("search-sorted", "LowerBound values=ties", "UpperBound length=0")
    unsorted = np.tile(SPECIAL, (2, 1))
    yield case("search-sorted", "UpperBound", unsorted, unsorted[:, ::-1], out_type=dtype("int64"))
    yield from swept("nth-element", "NthElement", "NthElement reverse=True values=ties")
    yield from swept("unique", "UniqueWithCountsV2 values=ties")
    yield from swept("unravel-index", "UnravelIndex", "UnravelIndex indices=()")


def segments():
    yield from swept("segment-min", "UnsortedSegmentMin", "UnsortedSegmentMin T=uint8")
    yield from swept("segment-prod", "UnsortedSegmentProd ids=[1,-1,0,-3,1]")
    yield from swept(
        "sparse-segments",
        "SparseSegmentMeanWithNumSegments Tsegmentids=int64 ids=[1,1,1,4,4]",
        "SparseSegmentSqrtNWithNumSegments rank=3",
        "SparseSegmentSumWithNumSegments ids=[]",
    )


def scatters():
    for op, start in (("TensorScatterMax", -np.inf), ("TensorScatterMin", np.inf)):
        yield case("tensor-scatter", op, np.full((9, 2), start, F32), ints(7, 9, 1), floats(9, 2))
        yield case("tensor-scatter", op, ints(9, 3, 3), ints(3, 8, 2), ints(11, 8))
    yield from swept("strided-update", "TensorStridedSliceUpdate ellipsis=True slice=backward")
    yield from swept("dynamic-update", "XlaDynamicUpdateSlice starts=[9,-1,1]")
    yield from swept("dynamic-slice", "XlaDynamicSlice shift=9")


def shifts():
    for op in ("LeftShift", "RightShift"):
        for kind in (np.int8, np.uint16, np.int32, np.int64):
            limits = np.iinfo(kind)
            x = kind([limits.min, limits.min + 1, limits.max, 0, 1, 77])[:, None]
            by = np.array([-1, 0, 1, 5, limits.bits - 1, limits.bits, 100]).astype(kind)
            yield case("shift", op, x, by)


def images():
    yield from swept(
        "pool-with-argmax",
        "MaxPoolWithArgmax include_batch_in_index=True values=ties",
        "MaxPoolWithArgmax T=uint8 operands=unshaped padding=VALID",
    )
    window = {"ksize": [1, 1, 2, 1], "strides": [1, 1, 1, 1], "padding": "SAME"}
    odd = F32([np.nan, 1, np.nan, -np.inf, -np.inf, np.inf]).reshape(1, 1, 6, 1)
    yield case("pool-with-argmax", "MaxPoolWithArgmax", odd, **window).outputs(0, 1)
    yield from swept(
        "nearest-crop",
        "CropAndResize method=nearest size=[9,11]",
        "CropAndResize T=uint8 method=nearest operands=unshaped size=[1,1]",
    )
    yield from swept(
        "decode-image",
        "DecodeImage dtype=float32",
        "DecodeImage format=gif frames=2",
        "DecodeImage channels=3 expand_animations=False format=gif frames=2",
        "DecodeImage dtype=uint16 format=bmp",
        "DecodeImage channels=1 format=jpeg",
    )


def numbers():
    yield from swept("quantize-v2", "QuantizeAndDequantizeV4")
    yield from swept(
        "quantize-arithmetic",
        "QuantizeAndDequantizeV4 axis=1 range_given=False",
        "QuantizeAndDequantizeV4 axis=0 range_given=False round_mode=HALF_UP values=ties",
        "QuantizeAndDequantizeV3 bits=3 bounds=(-1.0,2.0) narrow_range=True",
    )
    yield from swept(
        "philox",
        "StatelessRandomUniform seed=[-5,2147483647]",
        "StatelessRandomNormal operands=fed",
        "StatelessRandomUniformInt",
    )
    yield from swept("conjugate-transpose", "ConjugateTranspose T=complex64")
    yield from swept("euclidean-norm", "EuclideanNorm keep_dims=True", "EuclideanNorm T=int32")
    yield from swept("any-rank-conv", "Conv", "Conv axes=3 stride=2")
    yield from swept("empty", "Empty")
    (regex,) = swept("static-regex", "StaticRegexReplace")
    yield regex.but(also_for="1.10", releases=["1.15.5"])


PRESERVED = [
    *diagonals(),
    *ragged(),
    *counting(),
    *segments(),
    *scatters(),
    *shifts(),
    *images(),
    *numbers(),
]

# What some kernels reject, abort on or get wrong, although their registry allows it.
LIMITED = [
    *swept("index-types", "Pad Tpaddings=int64", "PadV2 Tpaddings=int64 operands=fed"),
    *swept("wider-dtype", "Tile T=int8", "DrawBoundingBoxes T=float16"),
    swept("wider-dtype", "Tile T=uint32")[0].but(releases=["1.15.5"]),
    *map(unfused, swept("groups", "Conv2D groups=2 then=BiasAdd,Relu")),
    *swept("whole-shape", "Conv2DBackpropInput only_spatial=True"),
    *swept("arg-rank", "ArgMax rank=6 values=ties", "ArgMin axis=negative rank=7"),
    *swept("bias-add", "BiasAdd rank=6"),
    *swept("where-rank", "Where rank=6 values=ties"),
    *swept("cross-entropy", "SoftmaxCrossEntropyWithLogits rows=1"),
    *swept("positive-axes", "Transpose negative=True"),
    *swept("negative-ids", "UnsortedSegmentMax ids=[1,-1,0,-3,1] operands=fed"),
    *swept("strided-update", "TensorStridedSliceUpdate"),
    *swept("sparse-split", "SparseSplit axis=negative"),
    *swept("csv-defaults", "DecodeCSV scalar_defaults=True"),
    *swept("euclidean-norm", "EuclideanNorm axes=none"),
    *swept("quantize-arithmetic", "QuantizeAndDequantizeV2 values=ties"),
    swept("segment-gaps", "SegmentSum ids=[1,1,1,4,4]")[0].but(also_for="1.0"),
    swept("each-channel", "AudioSpectrogram channels=2")[0].but(releases=["1.15.5"]),
]

_HALF = floats(3, dtype=np.float16)
REFUSED = [
    case("vector", "UniqueV2", Shaped(floats(2, 2)), fixed([0])),
    case("half precision", "QuantizeAndDequantizeV4", _HALF, _HALF[:1], _HALF[:1], axis=0),
    case("neither", "StatelessRandomNormal", fixed([2]), fixed([1, 2]), dtype=dtype("float64")),
    case(
        "across batches",
        "MaxPoolWithArgmax",
        floats(2, 2, 2, 2),
        ksize=[1, 1, 1, 2],
        strides=[1, 1, 1, 2],
        padding="SAME",
    ),
]
