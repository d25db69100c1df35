"""Cases for the rewrites that work round the limits of CPU kernels."""

import numpy as np

from graphcheck.ir.build import make_node
from tests.passes.legalize import families
from tests.passes.legalize.cases import SPECIAL, Shaped, case, copy_of, dtype, fixed, floats, ints

UNIT = [1, 1, 1, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 1, 0, 3, 0, 0]}
IMAGE, KERNEL = floats(2, 9, 8, 4), floats(3, 2, 4, 6)


def spread(kernel, rates):
    """The undilated kernel that does the same: zeros between the taps."""
    sizes = [(size - 1) * rate + 1 for size, rate in zip(kernel.shape, rates, strict=False)]
    result = np.zeros((*sizes, *kernel.shape[-2:]), kernel.dtype)
    result[tuple(slice(None, None, rate) for rate in rates)] = kernel
    return result


def dilated(rewrite, op, inputs, rates, wrap=np.asarray, **attrs):
    """Most kernels reject or ignore dilations even today, so zeros in the kernel are the judge."""
    attrs = {"strides": [1] * (len(rates) + 2), **attrs}
    first, kernel, *rest = inputs
    reference = case("", op, first, spread(kernel, rates), *rest, **attrs)
    wrapped = map(wrap, inputs)
    return case(rewrite, op, *wrapped, dilations=[1, *rates, 1], **attrs).but(reference=reference)


def convolutions():
    for op in ("Conv2D", "DepthwiseConv2dNative"):
        for strides in (UNIT, [1, 2, 2, 1]):
            yield case("explicit-padding", op, IMAGE, KERNEL, strides=strides, **EXPLICIT)
            for padding in ({"padding": "SAME"}, {"padding": "VALID"}, EXPLICIT):
                for wrap in (np.asarray, Shaped):
                    attrs = {"strides": strides, **padding}
                    yield dilated("dilation", op, (IMAGE, KERNEL), (2, 3), wrap, **attrs)
    attrs = {"padding": "SAME", "dilations": [1, 3, 2, 1]}
    yield case("dilation", "Conv2D", IMAGE, KERNEL, strides=[1, 3, 2, 1], **attrs)
    yield case("dilation", "Conv2D", floats(1, 2, 1, 4), KERNEL, strides=UNIT, **attrs)
    volume = floats(1, 5, 6, 4, 2), floats(2, 2, 3, 2, 3)
    yield dilated("dilation", "Conv3D", volume, (2, 3, 1), padding="SAME")
    window = {"ksize": [1, 3, 4, 1], "strides": [1, 2, 1, 1]}
    yield case("explicit-padding", "MaxPool", IMAGE - 5, **window, **EXPLICIT)

    transposed, sizes = "Conv2DBackpropInput", np.int32(IMAGE.shape)
    for given in (sizes, fixed(sizes), fixed(sizes[1:3])):
        inputs = given, KERNEL, floats(2, 10, 10, 6)
        yield case("explicit-padding", transposed, *inputs, strides=UNIT, **EXPLICIT)
    for padding, height, width in (("SAME", 9, 8), ("VALID", 5, 5)):
        inputs = sizes, KERNEL, floats(2, height, width, 6)
        yield dilated("transposed-dilation", transposed, inputs, (2, 3), padding=padding)

    image = Shaped(IMAGE, (None, None, None, 4))
    for kernel, attrs in (
        (floats(3, 2, 2, 6), {}),
        (floats(3, 2, 1, 8), {}),
        (floats(3, 2, 1, 8), {"strides": [1, 2, 1, 1]}),
        (floats(3, 2, 2, 6), EXPLICIT),
        (floats(3, 2, 2, 6), {"dilations": [1, 2, 2, 1]}),
        (floats(3, 2, 1, 4), {"dilations": [1, 2, 2, 1]}),
    ):
        attrs = {"strides": UNIT, "padding": "SAME", **attrs}
        yield case("groups", "Conv2D", image, fixed(kernel, np.float32), **attrs)


def by_groups(rewrite, op, *inputs, **attrs):
    """Two groups, which no CPU kernel runs. The judge is one kernel with zeros between them."""
    first, kernel, *rest = inputs
    half = kernel.shape[-1] // 2
    whole = np.concatenate([kernel, kernel], -2)
    whole[..., : kernel.shape[-2], half:] = whole[..., kernel.shape[-2] :, :half] = 0
    example = case(rewrite, op, first, Shaped(kernel), *rest, **attrs)
    return example.but(reference=case("", op, first, whole, *rest, **attrs))


def rarer_convolutions():
    volume, kernel = floats(2, 4, 5, 3, 4), floats(2, 2, 1, 2, 6)
    steps = {"strides": [1] * 5, "padding": "SAME"}
    yield by_groups("groups", "Conv3D", Shaped(volume), kernel, **steps)
    inputs = fixed(volume.shape), kernel, floats(2, 4, 5, 3, 6)
    yield by_groups("transposed-groups", "Conv3DBackpropInputV2", *inputs, **steps)
    inputs = np.int32([2, 4, 5, 3, 2]), *inputs[1:]
    yield dilated("transposed-dilation", "Conv3DBackpropInputV2", inputs, (2, 2, 1), **steps)
    inputs = fixed(IMAGE.shape), floats(3, 2, 2, 6), floats(2, 9, 8, 6)
    yield by_groups(
        "transposed-groups", "Conv2DBackpropInput", *inputs, strides=UNIT, padding="SAME"
    )
    # The kernel of a depthwise convolution of one channel is that of a plain one.
    inputs, steps = (IMAGE[..., :1], KERNEL[:, :, :1]), {"strides": [1, 2, 1, 1], "padding": "SAME"}
    plain = case("", "Conv2D", *inputs, **steps)
    yield case("dilation", "DepthwiseConv2dNative", *inputs, **steps).but(reference=plain)


def channels_first(rewrite, op, inputs, images=(0,), **attrs):
    """Given with channels last, which is the judge: today's kernels vary with the processor."""
    rank = inputs[images[0]].ndim
    order = [0, rank - 1, *range(1, rank - 1)]
    reference = case("", op, *inputs, **attrs)
    reference.graph.node.extend(case("", "Transpose", floats(1), fixed(order)).graph.node[1:])
    moved, permutation, transpose = reference.graph.node[-3:]
    moved.name, permutation.name = "moved", "order"
    transpose.input[:] = ["moved", "order"]

    def moved_input(position, value):
        if position in images:
            return Shaped(value.transpose(order))
        return value[order] if value.dtype == np.int32 else Shaped(value)

    for name, value in attrs.items():
        if isinstance(value, list):
            attrs[name] = np.reshape(value, (rank, -1))[order].ravel().tolist()
    layout = "NCDHW" if rank == 5 and op != "BiasAdd" else "NCHW"
    inputs = map(moved_input, range(len(inputs)), inputs)
    return case(rewrite, op, *inputs, data_format=layout, **attrs).but(reference=reference)


def layouts():
    name, steps = "channels-last", {"strides": [1, 2, 1, 1], "padding": "SAME"}
    yield channels_first(name, "Conv2D", (IMAGE, KERNEL), **steps)
    everything = {"strides": UNIT, "dilations": [1, 2, 1, 1], **EXPLICIT}
    yield channels_first(name, "Conv2D", (IMAGE, floats(3, 2, 2, 6)), **everything)
    yield channels_first(name, "DepthwiseConv2dNative", (IMAGE, KERNEL), strides=UNIT, **EXPLICIT)
    inputs = np.int32(IMAGE.shape), KERNEL, floats(2, 5, 8, 6)
    yield channels_first(name, "Conv2DBackpropInput", inputs, (2,), **steps)
    for op in ("MaxPool", "AvgPool"):
        yield channels_first(name, op, (IMAGE,), ksize=[1, 3, 2, 1], **steps)
    inputs = IMAGE, np.int32([1, 3, 2, 1]), np.int32([1, 2, 1, 1])
    yield channels_first(name, "MaxPoolV2", inputs, padding="VALID")
    for op in ("DepthToSpace", "SpaceToDepth"):
        yield channels_first(name, op, (floats(2, 4, 6, 8),), block_size=2)
    volume, kernel = floats(1, 4, 5, 6, 2), floats(2, 1, 3, 2, 3)
    steps = {"strides": [1, 2, 1, 3, 1], "padding": "SAME"}
    yield channels_first(name, "Conv3D", (volume, kernel), **steps)
    inputs = np.int32(volume.shape), kernel, floats(1, 2, 5, 2, 3)
    yield channels_first(name, "Conv3DBackpropInputV2", inputs, (2,), **steps)
    for op in ("MaxPool3D", "AvgPool3D"):
        yield channels_first(name, op, (volume,), ksize=[1, 2, 3, 4, 1], **steps)
    for x in (IMAGE, floats(2, 3, 4), floats(2, 3, 2, 3, 4)):
        yield channels_first("bias-add", "BiasAdd", (x, floats(4))).but(also_for="1.3")
    for x in (floats(4, 4, 3), Shaped(floats(2, 4, 4, 2, 3))):
        yield case("bias-add", "BiasAdd", x, floats(4), data_format="NCHW")


def resizes():
    for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"):
        for image, size in (
            (floats(2, 5, 7, 3), (10, 14)),
            (floats(1, 9, 14, 2), (4, 23)),
            (floats(1, 1, 2, 1), (3, 1)),
            (floats(1, 30, 21, 1), (30, 7)),
            (ints(255, 1, 6, 5, 3, dtype=np.uint8), (7, 11)),
        ):
            yield case("half-pixel", op, image, np.int32(size), half_pixel_centers=True)
    for size in ((2, 4), (5, 7), (2, 8)):
        image = SPECIAL.reshape(1, 2, 4, 1)
        yield case("half-pixel", "ResizeBilinear", image, fixed(size), half_pixel_centers=True)


def softmaxes():
    for op in ("Softmax", "LogSoftmax"):
        for shape in ((5,), (2, 3), (2, 3, 4), (2, 1, 3, 4), (0, 3, 4)):
            yield case("softmax-rank", op, floats(*shape))
        yield case("softmax-rank", op, Shaped(floats(2, 3, 4) * 50))


def operands():
    """Each `also_for` is a release that has the op, and gets these operands wrong."""
    yield case("gather", "GatherV2", floats(3, 5), Shaped(ints(5, 3)), fixed(1), batch_dims=1)
    yield case("leaky-relu", "LeakyRelu", floats(9), alpha=3.0).but(also_for="1.14")
    yield case("leaky-relu", "LeakyRelu", SPECIAL, alpha=0.0).but(also_for="1.14")
    yield case("roll", "Roll", floats(2, 5), fixed(2), fixed(-1)).but(also_for="1.8")
    for first, second in (((2,), ()), ((), (2,)), ((2, 1), (1, 3))):
        stacks = Shaped(floats(*first, 3, 3) + 3), Shaped(floats(*second, 3, 2))
        yield case("solve-broadcast", "MatrixTriangularSolve", *stacks)
        yield case("solve-broadcast", "MatrixTriangularSolve", *stacks, lower=False, adjoint=True)


def without_values(example):
    graph = copy_of(example.graph)
    for node in graph.node:
        if node.op == "Const":
            node.attr["value"].tensor.ClearField("tensor_content")
    return example.but(graph=graph)


def empty_constants():
    yield without_values(case("const-values", "ExpandDims", floats(3), fixed(0)))
    yield without_values(case("const-values", "Pad", floats(3, 2), fixed([[0, 0], [0, 0]])))
    yield without_values(case("const-values", "Sum", floats(3, 2), fixed([0], np.int64)))


def table_import():
    """TensorFlow 2 fills a fixed table with the op that used to be for mutable ones."""
    inputs = [fixed([b"a", b"b"], object), fixed([5, 6], np.int64)]
    inputs += [np.array([b"b", b"c"], object), fixed(-1, np.int64)]
    example = case("table-import", "IdentityN", inputs)
    types = {"Tin": dtype("string"), "Tout": dtype("int64")}
    example.graph.node.pop()
    example.graph.node.extend(
        [
            make_node("table", "HashTableV2", key_dtype=types["Tin"], value_dtype=types["Tout"]),
            make_node("handle", "Identity", ["table"], T=dtype("resource")),
            make_node("fill", "LookupTableImportV2", ["handle", "in0", "in1"], **types),
            make_node("out", "LookupTableFindV2", ["table", "in2", "in3", "^fill"], **types),
        ]
    )
    return example


PRESERVED = [
    table_import(),
    *convolutions(),
    *rarer_convolutions(),
    *layouts(),
    *families.LIMITED,
    *resizes(),
    *softmaxes(),
    *operands(),
    *empty_constants(),
]

_SAME = {"strides": UNIT, "padding": "SAME"}
REFUSED = [
    case("equal groups", "Conv2D", Shaped(IMAGE), Shaped(floats(1, 1, 2, 5)), **_SAME),
    case("batches or channels", "Conv2D", IMAGE, KERNEL, dilations=[2, 2, 2, 1], **_SAME),
    case("positive numbers", "Conv2D", IMAGE, KERNEL, dilations=[2], **_SAME),
    case("height and width", "Conv2D", IMAGE, KERNEL, strides=UNIT, padding="EXPLICIT"),
    case("integers", "MaxPool", ints(9, 1, 5, 5, 1), ksize=[1, 3, 4, 1], strides=UNIT, **EXPLICIT),
    case(
        "strided and dilated",
        "Conv2DBackpropInput",
        *(fixed(IMAGE.shape), KERNEL, IMAGE),
        dilations=[1, 2, 2, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    case(
        "align_corners",
        "ResizeBilinear",
        *(IMAGE, fixed([3, 3])),
        half_pixel_centers=True,
        align_corners=True,
    ),
]
