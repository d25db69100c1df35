"""The limits of kernels that no registry shows. `inspect` and legalisation read this one table.

A limit names a probe of the catalog, and says whether a node meets it: True, False, or None where
the graph does not show. `inspect` reports the last as a note, and legalisation rewrites it too.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from graphcheck.checks import demands
from graphcheck.checks.operands import Asked, attr
from graphcheck.ir import traits
from graphcheck.schema import dtypes
from graphcheck.targets.target import Target


class Limit(NamedTuple):
    probe: str
    subject: str  # by which rewrites are picked
    what: str  # completes "cannot do ..."
    asks: demands.Demand
    attr: str | None = None  # the one that asks for it
    gpu_has_it: bool = False
    at_import: bool = False  # it stops a node that never runs, too
    compiled_probe: str | None = None  # in place of `probe` in a function that XLA must compile
    certain_before: frozenset[str] = frozenset()  # ops whose reading of the result settles a doubt
    onednn_lifts_it: bool = True  # or else brings it, where the probe depends on the processor
    doubt_warns: bool = False  # no rewrite settles a doubt, so it is a warning and stops nothing

    def meets(self, node: Asked) -> bool | None:
        try:
            return self.asks(node)
        except IndexError:
            return False  # bad-wiring reports a missing input

    def stops(self, node: Asked) -> bool:
        """Whether an export has to replace the node, or else be refused."""
        answer = self.meets(node)
        return not self.doubt_warns if answer is None else answer

    def holds_in(self, target: Target, device: str = "cpu") -> bool:
        """Unless the probe passed there on every processor, or was never made."""
        is_lifted = self.gpu_has_it and device == "gpu"
        return target.probes.get(self.probe, True) is not True and not is_lifted


LIMITS: dict[str, list[Limit]] = {}


def _add(ops: str, probe: str, subject: str, what: str, asks: demands.Demand, **more: Any) -> None:
    limit = Limit(probe, subject, what, asks, **more)
    for op in ops.split():
        LIMITS.setdefault(op, []).append(limit)


def _of_attr(ops: str, probe: str, name: str, what: str, asks: demands.Demand) -> None:
    """An option that only the CPU kernel lacks."""
    subject = "padding" if name == "explicit_paddings" else name
    _add(ops, probe, subject, what, asks, attr=name, gpu_has_it=True)


# Convolutions and pools.
for _op, _probe in {"Conv2D": "grouped_conv", "Conv3D": "grouped_conv3d"}.items():
    _groups = ("groups", "grouped convolution", demands.is_grouped)
    _add(_op, f"{_probe}_imports", *_groups, at_import=True)
    # Keras asks for XLA around one.
    _add(_op, _probe, *_groups, gpu_has_it=True, compiled_probe=f"{_probe}_under_xla")
_add(
    "Conv2D",
    "grouped_conv_with_bias",
    "groups",
    "groups together with a bias",
    demands.may_fuse_groups,
    gpu_has_it=True,
    compiled_probe="grouped_conv_under_xla",
    certain_before=traits.FUSED_BATCH_NORMS | {"BiasAdd"},
)
for _op, _probe in {"Conv2DBackpropInput": "conv", "Conv3DBackpropInputV2": "conv3d"}.items():
    _groups = ("groups", "grouped convolution", demands.is_grouped_transpose)
    _add(_op, f"grouped_{_probe}_transpose", *_groups, gpu_has_it=True)
_add(
    "Conv2DBackpropInput",
    "conv_transpose_spatial_sizes",
    "sizes",
    "a shape of only height and width",
    lambda node: node.inputs[0].shape == (2,),
    at_import=True,
)
for _op in ("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput"):
    _add(_op, f"uneven_strides_{_op}", "strides", "unequal strides", demands.strides_unevenly)
# By the op that is probed: the others that share its limit on layout.
for _op, _alike in {
    "MaxPool": "MaxPoolV2 MaxPoolGrad MaxPoolGradV2",
    "AvgPool": "AvgPoolGrad",
    "Conv2DBackpropInput": "Conv2DBackpropFilter",
    "Conv3D": "Conv3DBackpropInputV2 Conv3DBackpropFilterV2",
    **dict.fromkeys(("Conv2D", "DepthwiseConv2dNative", "MaxPool3D", "AvgPool3D", "BiasAdd"), ""),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), ""),
    **dict.fromkeys(("SpaceToDepth", "DepthToSpace", "DepthwiseConv2dNativeBackpropInput"), ""),
}.items():
    _layout = ("data_format", "the channels-first layout", demands.is_channels_first)
    _of_attr(f"{_op} {_alike}", f"nchw_{_op}", *_layout)
for _op, _probe in {
    "Conv2D": "conv_dilations",
    "DepthwiseConv2dNative": "depthwise_dilations",
    "Conv2DBackpropInput": "conv_transpose_dilations",
    "Conv3D": "conv3d_dilations",
    "Conv3DBackpropInputV2": "conv3d_transpose_dilations",
}.items():
    _of_attr(_op, _probe, "dilations", "dilations", demands.is_dilated)
for _op in ("Conv2D", "DepthwiseConv2dNative"):
    _of_attr(
        _op, f"explicit_padding_{_op}", "explicit_paddings", "explicit padding", demands.is_padded
    )
_add(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "training_norm_takes_mean",
    "values",
    "training mode with a given mean",
    demands.trains_with_a_mean,
    gpu_has_it=True,
)

# Ranks and broadcasting.
_add(
    "Softmax LogSoftmax",
    "softmax_any_rank",
    "rank",
    "a rank other than 2",
    lambda node: demands.rank_is(node.inputs[0], lambda rank: rank != 2),
)
_add(
    "Softmax",
    "high_rank_Softmax",
    "rank",
    "a rank above 5",
    demands.is_above_rank_five,
    onednn_lifts_it=False,
)
_add(
    "SoftmaxCrossEntropyWithLogits",
    "cross_entropy_broadcast",
    "batch",
    "broadcasting",
    demands.has_unlike_shapes,
)
_add(
    "BiasAdd",
    "nchw_bias_any_rank",
    "data_format",
    "channels first at a rank other than 4",
    demands.adds_bias_off_rank,
)
for _ops in ("ArgMax ArgMin", "BiasAdd", "Where"):
    _add(_ops, f"high_rank_{_ops.split()[0]}", "rank", "a rank above 5", demands.is_above_rank_five)
_add(
    "MatrixTriangularSolve",
    "triangular_solve_broadcast",
    "batch",
    "broadcasting",
    demands.broadcasts,
)
_add(
    "TensorStridedSliceUpdate",
    "strided_update_broadcast",
    "batch",
    "broadcasting",
    demands.updates_by_broadcast,
)
_add(
    "GatherV2",
    "gather_one_per_batch",
    "batch",
    "one index for each batch",
    demands.gathers_one_per_batch,
    attr="batch_dims",
)
_add("EuclideanNorm", "norm_of_one_value", "values", "axes of size 1", demands.reduces_nothing)
_add(
    "AudioSpectrogram",
    "spectrogram_channels",
    "channels",
    "more than one channel",
    demands.has_many_channels,
)

# Dtypes that the registry allows, as the kernel has no constraint.
_add(
    "Pad PadV2", "pad_int64", "Tpaddings", "int64 paddings", demands.has_dtype("Tpaddings", "int64")
)
_add(
    "Pad PadV2",
    "pad_int64_constant",
    "Tpaddings",
    "int64 paddings that are constant",
    demands.pads_by_known_int64,
)
for _name in ("int8", "uint16", "uint32", "bfloat16"):
    _add("Tile", f"tile_{_name}", "T", _name, demands.has_dtype("T", _name))
_add(
    "DeepCopy TensorStridedSliceUpdate",
    "deep_copy_uint32",
    "T",
    "uint32",
    demands.has_dtype("T", "uint32"),
)
_add("DrawBoundingBoxes", "draw_boxes_float16", "T", "float16", demands.has_dtype("T", "float16"))

# Values of operands and attrs.
_add(
    "LeakyRelu",
    "leaky_relu_above_one",
    "alpha",
    "a slope above 1",
    lambda n: attr(n, "alpha").f > 1,
)
_add(
    "LeakyRelu",
    "leaky_relu_without_slope",
    "alpha",
    "minus infinity at a slope of 0",
    lambda node: attr(node, "alpha").f == 0 and None,
)
_add("Roll", "roll_negative_axis", "values", "a negative axis", demands.has_negative(2))
_add(
    "Transpose ConjugateTranspose",
    "transpose_negative_axis",
    "values",
    "a negative axis",
    demands.has_negative(1),
)
_add(
    "ConjugateTranspose",
    "conjugate_vector",
    "rank",
    "a vector",
    lambda node: demands.rank_is(node.inputs[0], lambda rank: rank < 2),
)
for _op, _alike in {"Sum": "", "Max": "UnsortedSegmentMin UnsortedSegmentProd"}.items():
    _ids = ("values", "negative segment ids", demands.has_negative_ids)
    _add(f"UnsortedSegment{_op} {_alike}", f"negative_segment_ids_{_op}", *_ids)
_add(
    "SparseBincount",
    "sparse_bincount_skips_large",
    "values",
    "values past its last bin",
    demands.maybe,
)
_add(
    "ConjugateTranspose",
    "conjugate_real",
    "T",
    "real numbers that stay in place",
    demands.leaves_reals_in_place,
)
_add(
    "SparseSplit",
    "sparse_split_negative_axis",
    "values",
    "a negative axis",
    demands.may_be_negative,
)
_gaps = ("segment_gaps", "values", "a gap in its segment ids")
_add("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", *_gaps, demands.skips_segments(2))
_add("SegmentSum", *_gaps, demands.skips_segments(1))
_add(
    "LookupTableImportV2",
    "table_import",
    "table",
    "an import into a fixed table",
    lambda node: node.inputs[0].origin == "HashTableV2",
)

# Quantization.
_QUANTIZERS = "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3"
_add(
    _QUANTIZERS,
    "fake_quantize_as_today",
    "round_mode",
    "the rounding and the range of later releases",
    demands.quantizes_as_today,
)
for _op in (*_QUANTIZERS.split(), "QuantizeAndDequantizeV4"):
    _ranges = ("axis", "a given range for each channel", demands.has_channel_ranges)
    _add(_op, f"channel_ranges_{_op}", *_ranges, attr="axis")
_FAKE_QUANT_VARS = "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel"
_add(
    f"FakeQuantWithMinMaxArgs {_FAKE_QUANT_VARS}",
    "fake_quant_16_bits",
    "num_bits",
    "more than 8 bits",
    lambda node: attr(node, "num_bits").i > 8,
    attr="num_bits",
)
_add(
    _FAKE_QUANT_VARS,
    "fake_quant_empty_range",
    "values",
    "a range from 0 to 0",
    demands.has_empty_range,
    doubt_warns=True,
)

# Text, and what depends on the data.
_add("Substr", "substr_negative", "values", "a negative position", demands.has_negative(1))
_add("DecodeRaw", "raw_of_empty", "values", "empty strings", demands.may_be_empty, doubt_warns=True)
_add(
    "DecodeCSV",
    "csv_scalar_defaults",
    "rank",
    "defaults that are scalars",
    lambda node: any(default.rank == 0 for default in node.inputs[1:]),
    at_import=True,
)
_add(
    "Substr",
    "substr_at_end",
    "values",
    "a position at a string's end",
    demands.maybe,
    doubt_warns=True,
)
_add(
    "DecodeBmp",
    "bmp_converts_channels",
    "channels",
    "other channels than the file has",
    lambda node: attr(node, "channels").i > 0 and None,
    doubt_warns=True,
)
_add("DecodeBmp", "bmp_grey", "channels", "grey pictures", demands.maybe, doubt_warns=True)

# Ops that a release registers only in part.
_add(
    "StatelessRandomUniform StatelessRandomNormal",
    "python_imports_stateless_random",
    "op",
    "its work without tf.contrib, in Python",
    lambda node: attr(node, "dtype").type == dtypes.FLOAT32 and None,
)
for _op, _alike in {
    "BatchMatrixDiag": "BatchMatrixDiagPart BatchMatrixSetDiag BatchMatrixBandPart",
    "BatchCholesky": """BatchCholeskyGrad BatchMatrixDeterminant BatchMatrixInverse BatchMatrixSolve
        BatchMatrixSolveLs BatchMatrixTriangularSolve BatchSelfAdjointEigV2 BatchSvd""",
}.items():
    _add(
        f"{_op} {_alike}",
        f"has_shapes_{_op}",
        "op",
        "shape inference",
        demands.always,
        at_import=True,
    )
