"""Small graphs whose fate tells what a release does. `Target.does(name)` gives the results.

A probe holds when its node `out` runs, and gives `expected` where that is set.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphcheck.ir.arrays import dtype_of, to_tensor
from graphcheck.ir.build import (
    const_node,
    make_node,
    shape_attr,
    shape_proto,
    small_tensor,
    type_attr,
    types_attr,
)
from graphcheck.ir.signature import output_types
from graphcheck.schema import AttrValue, GraphDef, NodeDef, TensorProto, dtypes
from graphcheck.targets.facts import first_defaults, newest_definition

_FLOAT = type_attr(dtypes.FLOAT32)
_PRODUCER = 21  # of the first release, so no op in a probe is deprecated


@dataclass(frozen=True)
class Probe:
    graph: GraphDef
    feeds: dict[str, Any] = field(default_factory=dict)
    expected: Any = None
    tolerance: float = 1e-3
    holds_if_it_fails: bool = False
    aborts: bool = False  # in the releases that fail it


def probe_graph(*nodes: NodeDef) -> GraphDef:
    graph = GraphDef(node=nodes)
    graph.versions.producer = _PRODUCER
    return graph


def op_probe(op: str, *inputs: Any, expected: Any = None, output: int = 0, **attrs: Any) -> Probe:
    """One op. An array is fed, so that constant folding cannot compute in the kernel's place.

    A TensorProto is not, nor are plain ints and lists, which stand for int32. The op's attrs for
    dtypes follow from its inputs, and are left out at their defaults, which old releases lack.
    """
    definition = newest_definition(op)
    assert definition, op
    nodes, feeds = [], {}
    for position, (arg, given) in enumerate(zip(definition.input_arg, inputs, strict=True)):
        name = f"in{position}"
        if isinstance(given, list | int):
            given = to_tensor(np.array(given, np.int32))
        if isinstance(given, TensorProto):
            nodes.append(const_node(name, given))
        else:
            feeds[f"{name}:0"] = given = np.asarray(given)
            nodes.append(make_node(name, "Placeholder", dtype=type_attr(dtype_of(given))))
        dtype, usual = nodes[-1].attr["dtype"], first_defaults(op).get(arg.type_attr)
        if arg.type_attr and dtype != usual:
            attrs.setdefault(arg.type_attr, dtype)
    nodes.append(make_node("op", op, [node.name for node in nodes], **attrs))
    result = type_attr((output_types(definition, nodes[-1].attr) or [])[output])
    out = make_node("out", "Identity", [f"op:{output}"], T=result)
    return Probe(probe_graph(*nodes, out), feeds, expected)


def _kernel(op: str, *inputs: Any, expected: Any = None, **attrs: Any) -> Probe:
    """One op on fed inputs, which constant folding cannot compute in the kernel's place."""
    nodes, feeds = [], {}
    for position, value in enumerate(inputs):
        if isinstance(value, list | int):
            nodes.append(const_node(f"in{position}", small_tensor(value, dtypes.INT32)))
        else:
            nodes.append(make_node(f"in{position}", "Placeholder", dtype=_FLOAT))
            feeds[f"in{position}:0"] = value.astype(np.float32)
    out = make_node("out", op, [node.name for node in nodes], T=_FLOAT, **attrs)
    return Probe(probe_graph(*nodes, out), feeds, expected)


def _beside_out(*nodes: NodeDef) -> Probe:
    """Nodes that the output does not need."""
    return Probe(probe_graph(const_node("out", small_tensor([1.0], dtypes.FLOAT32)), *nodes))


def _negation(name: str = "other", **attrs: Any) -> NodeDef:
    return make_node(name, "Neg", ["out"], T=_FLOAT, **attrs)


def _with_function(probe: Probe, op: str) -> Probe:
    probe.graph.library.function.add(
        signature={
            "name": "f",
            "input_arg": [{"name": "x", "type": dtypes.FLOAT32}],
            "output_arg": [{"name": "y", "type": dtypes.FLOAT32}],
        },
        node_def=[make_node("n", op, ["x"], T=_FLOAT)],
        ret={"y": "n:y:0"},
    )
    return probe


def _norm_gradient(recorded_size: int) -> Probe:
    """The shape function of this op changed, which strands the training graphs of either side."""
    image = const_node("image", small_tensor(1.0, dtypes.FLOAT32, [1, 1, 1, 2]))
    channels = const_node("channels", small_tensor([1.0, 1.0], dtypes.FLOAT32))
    shapes = map(shape_proto, ([1, 1, 1, 2], [2], [2], [recorded_size], [recorded_size]))
    gradient = make_node(
        "other",
        "FusedBatchNormGrad",
        ["image", "image", "channels", "channels", "channels"],
        T=_FLOAT,
        is_training=False,
        _output_shapes=AttrValue(list=AttrValue.ListValue(shape=shapes)),
    )
    return _beside_out(image, channels, gradient)


def loading_probes() -> dict[str, Probe]:
    broken_call = _with_function(_beside_out(make_node("other", "f", ["out"])), "NoSuchOp")
    working_call = _with_function(_kernel("f", np.ones(2), expected=-np.ones(2)), "Neg")
    del working_call.graph.node[-1].attr["T"]
    dead_node = Probe(GraphDef(), working_call.feeds)
    dead_node.graph.CopyFrom(working_call.graph)
    dead = make_node("dead", "Neg", ["x"], T=_FLOAT, _kernel="no_such_label")
    dead_node.graph.library.function[0].node_def.append(dead)
    negative = small_tensor(1.0, dtypes.FLOAT32, [-1])
    empty_axis = const_node("axis", small_tensor([], dtypes.INT32, []))
    values = const_node("values", small_tensor([1.0], dtypes.FLOAT32))
    expand = make_node("out", "ExpandDims", ["values", "axis"], T=_FLOAT)
    short = const_node("shape", small_tensor([1, 1], dtypes.INT32, [3]))
    reshape = make_node("out", "Reshape", ["values", "shape"], T=_FLOAT)
    backward = op_probe("SpaceToBatchND", np.ones((1, 2, 1), np.float32), [2], [[0, 0]])
    backward = Probe(probe_graph(*reversed(backward.graph.node)), backward.feeds)
    return {
        "short_const": Probe(probe_graph(values, short, reshape), expected=np.ones((1, 1, 1))),
        "import_needs_producers_first": replace(backward, holds_if_it_fails=True),
        "ignores_unknown_attr": _kernel("Neg", np.ones(2), no_such_attr=True),
        "skips_attrs_off_path": _beside_out(_negation(no_such_attr=True)),
        "skips_calls_off_path": broken_call,
        "skips_negative_const_off_path": _beside_out(const_node("other", negative)),
        "prunes_function_bodies": dead_node,
        "function_calls": working_call,
        "norm_gradient_recorded_full": _norm_gradient(recorded_size=2),
        "norm_gradient_recorded_empty": _norm_gradient(recorded_size=0),
        "angle_in_name": _beside_out(_negation("a>b")),
        "empty_const": Probe(probe_graph(values, empty_axis, expand), expected=np.ones((1, 1))),
    }


def _under_xla(probe: Probe) -> Probe:
    """The same op in a function that is marked to be compiled, as Keras writes some."""
    *inputs, op = probe.graph.node
    names = [node.name for node in inputs]
    types = {"Tin": types_attr([dtypes.FLOAT32] * len(names)), "Tout": types_attr([dtypes.FLOAT32])}
    function = AttrValue()
    function.func.name = "f"
    call = make_node("out", "PartitionedCall", names, f=function, _XlaMustCompile=True, **types)
    graph = probe_graph(*inputs, call)
    graph.library.function.add(
        signature={
            "name": "f",
            "input_arg": [{"name": name, "type": dtypes.FLOAT32} for name in names],
            "output_arg": [{"name": "y", "type": dtypes.FLOAT32}],
        },
        node_def=[op],
        ret={"y": "out:output:0"},
        attr={"_XlaMustCompile": AttrValue(b=True), "_noinline": AttrValue(b=True)},
    )
    return Probe(graph, probe.feeds, probe.expected)


def _constants(probe: Probe) -> list[NodeDef]:
    return [const_node(name[:-2], to_tensor(value)) for name, value in probe.feeds.items()]


def _only_imported(probe: Probe) -> Probe:
    """The op on inputs of known shapes, where it need not run."""
    op = probe.graph.node[-1]
    return _beside_out(*_constants(probe), make_node("other", op.op, op.input, **op.attr))


def _with_bias(probe: Probe) -> Probe:
    """A convolution with constant weights and a bias, which Grappler fuses."""
    image, _, op = probe.graph.node
    shape = shape_attr(probe.feeds["in0:0"].shape)
    nodes = (
        make_node(image.name, "Placeholder", dtype=_FLOAT, shape=shape),
        _constants(probe)[1],
        make_node("op", op.op, op.input, **op.attr),
        const_node("bias", small_tensor([1.0, 2.0], dtypes.FLOAT32)),
        make_node("sum", "BiasAdd", ["op", "bias"], T=_FLOAT),
        make_node("out", "Neg", ["sum"], T=_FLOAT),
    )
    return Probe(probe_graph(*nodes), {"in0:0": probe.feeds["in0:0"]}, -probe.expected - [1, 2])


def _capability_probes() -> dict[str, Probe]:
    image = np.arange(50.0).reshape(1, 5, 5, 2)
    taps = image[:, :3, :3] + image[:, :3, 2:] + image[:, 2:, :3] + image[:, 2:, 2:]
    volume, logits = np.ones((1, 3, 3, 3, 1)), np.zeros((2, 3, 4))
    valid = {"padding": "VALID", "strides": [1, 1, 1, 1]}
    valid_3d = {"padding": "VALID", "strides": [1] * 5}
    dilated = {**valid, "dilations": [1, 2, 2, 1]}
    explicit = {**valid, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 0, 1, 0, 0]}
    padded = np.pad(image, [(0, 0), (1, 0), (0, 1), (0, 0)])
    window, one = np.ones((2, 2, 2, 1)), np.ones((1, 1, 2, 1))
    spread = np.pad(np.zeros((1, 1, 1, 1)), [(0, 0), (1, 1), (1, 1), (0, 0)])
    spread[:, ::2, ::2] = 1
    grouped = _kernel("Conv2D", image, np.ones((1, 1, 1, 2)), expected=image, **valid)
    cubes = np.arange(32.0).reshape(1, 2, 2, 2, 4)
    sums = cubes.reshape(1, 2, 2, 2, 2, 2).sum(-1)
    grouped_3d = _kernel("Conv3D", cubes, np.ones((1, 1, 1, 2, 2)), expected=sums, **valid_3d)
    return {
        "softmax_any_rank": _kernel("Softmax", logits, expected=logits + 0.25),
        "conv_dilations": _kernel(
            "Conv2D", image, window, expected=taps.sum(-1, keepdims=True), **dilated
        ),
        "depthwise_dilations": _kernel(
            "DepthwiseConv2dNative", image, window, expected=taps, **dilated
        ),
        "conv_transpose_dilations": _kernel(
            "Conv2DBackpropInput",
            [1, 3, 3, 1],
            np.ones((2, 2, 1, 1)),
            np.ones((1, 1, 1, 1)),
            expected=spread,
            **dilated,
        ),
        "conv3d_dilations": _kernel(
            "Conv3D",
            volume,
            np.ones((2, 2, 2, 1, 1)),
            expected=np.full((1,) * 5, 8),
            dilations=[1, 2, 2, 2, 1],
            **valid_3d,
        ),
        "grouped_conv": grouped,
        "grouped_conv_under_xla": _under_xla(grouped),
        "grouped_conv_imports": _only_imported(grouped),
        "grouped_conv_with_bias": _with_bias(grouped),
        "grouped_conv3d": grouped_3d,
        "grouped_conv3d_under_xla": _under_xla(grouped_3d),
        "grouped_conv3d_imports": _only_imported(grouped_3d),
        "explicit_padding_Conv2D": _kernel(
            "Conv2D", image, one, expected=padded.sum(-1, keepdims=True), **explicit
        ),
        "explicit_padding_DepthwiseConv2dNative": _kernel(
            "DepthwiseConv2dNative", image, one, expected=padded, **explicit
        ),
    }


def _operand_probes() -> dict[str, Probe]:
    """Operands that the first kernels of an op reject, or silently get wrong."""
    square, index = np.array([[1.0, 2.0], [3.0, 4.0]]), type_attr(dtypes.INT32)
    types = {"Tparams": _FLOAT, "Tindices": index, "Taxis": index}
    gather = _kernel(
        "GatherV2", square, [1, 0], 1, expected=np.array([2, 3]), batch_dims=1, **types
    )
    del gather.graph.node[-1].attr["T"]
    return {
        "gather_one_per_batch": gather,
        "leaky_relu_above_one": _kernel("LeakyRelu", square, expected=square, alpha=2.0),
        "roll_negative_axis": _kernel(
            "Roll", square, [1], [-1], expected=square[:, ::-1], Tshift=index, Taxis=index
        ),
        "nchw_bias_any_rank": _kernel(
            "BiasAdd",
            np.zeros((2, 2, 1)),
            square[0],
            expected=square[[0, 0], :, None],
            data_format="NCHW",
        ),
        "triangular_solve_broadcast": _kernel(
            "MatrixTriangularSolve",
            np.ones((2, 1, 1)),
            np.ones((1, 1)),
            expected=np.ones((2, 1, 1)),
        ),
    }


def _layout_probes() -> dict[str, Probe]:
    image, per_channel = np.arange(32.0).reshape(1, 2, 4, 4), np.array([1.0, 2.0])
    volume = image.reshape(1, 2, 2, 2, 4)
    layout = {"data_format": "NCHW"}
    valid = {**layout, "padding": "VALID", "strides": [1] * 4}
    valid_3d = {"data_format": "NCDHW", "padding": "VALID", "strides": [1] * 5}
    one = np.ones((1, 1, 2, 1))
    shifted = image + per_channel[:, None, None]
    norm = (image, np.ones(2), per_channel, np.zeros(2), np.ones(2) - 1e-4)
    inference = {**layout, "is_training": False, "expected": shifted}
    probes = [
        _kernel("Conv2D", image, one, expected=image.sum(1, keepdims=True), **valid),
        _kernel("DepthwiseConv2dNative", image, one, expected=image, **valid),
        _kernel("Conv2DBackpropInput", [1, 2, 4, 4], one, image[:, :1], **valid),
        _kernel("MaxPool", image, expected=image, ksize=[1] * 4, **valid),
        _kernel("AvgPool", image, expected=image, ksize=[1] * 4, **valid),
        _kernel("BiasAdd", image, per_channel, expected=shifted, **layout),
        _kernel("FusedBatchNorm", *norm, **inference),
        _kernel("FusedBatchNormV2", *norm, U=_FLOAT, **inference),
        _kernel("FusedBatchNormV3", *norm, U=_FLOAT, **inference),
        _kernel("SpaceToDepth", image, block_size=2, **layout),
        _kernel("DepthToSpace", image.reshape(1, 8, 2, 2), block_size=2, **layout),
        _kernel("Conv3D", volume, one[None], expected=volume.sum(1, keepdims=True), **valid_3d),
        _kernel("MaxPool3D", volume, expected=volume, ksize=[1] * 5, **valid_3d),
        _kernel("AvgPool3D", volume, expected=volume, ksize=[1] * 5, **valid_3d),
    ]
    return {f"nchw_{probe.graph.node[-1].op}": probe for probe in probes}


def kernel_probes() -> dict[str, Probe]:
    """These may depend on oneDNN, which newer releases turn on by processor."""
    return {**_capability_probes(), **_operand_probes(), **_layout_probes()}
