"""Probes of operands, dtypes and ranks that some kernels reject, abort on, or get wrong."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from graphcheck.ir.arrays import as_bytes, to_tensor
from graphcheck.ir.build import (
    const_node,
    make_node,
    shape_attr,
    small_tensor,
    type_attr,
    types_attr,
)
from graphcheck.schema import dtypes
from graphcheck.targets.probes import Probe, op_probe, probe_graph

_FLOAT = type_attr(dtypes.FLOAT32)
_BMP_HEADER = b"BM\x3a\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\1\0\0\0\1\0\0\0\1\0"


def _floats(values: Any) -> Any:
    return np.array(values, np.float32)


def _ones(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def _convolution_probes() -> dict[str, Probe]:
    def valid(op: str, *inputs: Any, strides: Any = (1, 1, 1, 1), **more: Any) -> Probe:
        return op_probe(op, *inputs, strides=strides, padding="VALID", **more)

    def grouped(op: str, axes: int) -> Probe:
        sizes = [1] * (axes + 1)
        inputs = [*sizes, 4], _ones(*sizes[1:], 2, 2), _floats([1, 2]).reshape(*sizes, 2)
        expected = _floats([1, 1, 2, 2]).reshape(*sizes, 4)
        return valid(op, *inputs, strides=[*sizes, 1], expected=expected)

    depthwise, transposed = "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput"
    one, uneven = _ones(1, 1, 1, 1), [1, 2, 1, 1]
    spread = _floats([1, 0, 1]).reshape(1, 3, 1, 1, 1)
    return {
        "grouped_conv_transpose": grouped("Conv2DBackpropInput", 2),
        "grouped_conv3d_transpose": grouped("Conv3DBackpropInputV2", 3),
        "conv_transpose_spatial_sizes": valid(
            "Conv2DBackpropInput", [1, 1], one, one, expected=one
        ),
        "conv3d_transpose_dilations": valid(
            "Conv3DBackpropInputV2",
            *(list(spread.shape), _ones(2, 1, 1, 1, 1), one[None]),
            strides=[1] * 5,
            dilations=[1, 2, 1, 1, 1],
            expected=spread,
        ),
        f"uneven_strides_{depthwise}": valid(depthwise, one, one, strides=uneven),
        f"uneven_strides_{transposed}": valid(transposed, [1] * 4, one, one, strides=uneven),
        f"nchw_{transposed}": valid(transposed, [1] * 4, one, one, data_format="NCHW"),
        "training_norm_takes_mean": op_probe("FusedBatchNorm", one, *[_ones(1)] * 4),
    }


def _shape_probes() -> dict[str, Probe]:
    deep = _ones(2, 1, 1, 1, 1, 1, 2)
    sound = _floats(np.arange(200).reshape(100, 2))
    return {
        "high_rank_ArgMax": op_probe("ArgMax", deep, 0),
        "high_rank_BiasAdd": op_probe("BiasAdd", deep, _ones(2), expected=deep + 1),
        "high_rank_Where": op_probe("Where", deep > 0),
        "high_rank_Softmax": op_probe("Softmax", deep, expected=deep / 2),
        "cross_entropy_broadcast": op_probe(
            "SoftmaxCrossEntropyWithLogits", _ones(2, 2), _ones(1, 2)
        ),
        "strided_update_broadcast": op_probe(
            "TensorStridedSliceUpdate", _ones(2), [0], [2], [1], _floats(3), expected=[3, 3]
        ),
        "norm_of_one_value": op_probe("EuclideanNorm", -_ones(2, 1), [1], expected=[1, 1]),
        "spectrogram_channels": op_probe("AudioSpectrogram", sound, window_size=16, stride=8),
    }


def _tiled(name: str) -> Probe:
    """A constant, as not every release can feed every dtype. Only its size is fetched."""
    dtype = dtypes.BY_NAME[name]
    values = const_node("values", to_tensor([1], dtype))
    nodes = (
        make_node("times", "Placeholder", dtype=type_attr(dtypes.INT32)),
        make_node("op", "Tile", ["values", "times"], T=type_attr(dtype)),
        make_node("out", "Size", ["op"], T=type_attr(dtype)),
    )
    return Probe(probe_graph(values, *nodes), {"times:0": np.array([3], np.int32)}, 3)


def _table_import() -> Probe:
    wide = type_attr(dtypes.INT64)
    nodes = (
        make_node("table", "HashTableV2", key_dtype=wide, value_dtype=wide),
        const_node("keys", small_tensor([1], dtypes.INT64)),
        make_node("fill", "LookupTableImportV2", ["table", "keys", "keys"], Tin=wide, Tout=wide),
        make_node("out", "LookupTableSizeV2", ["table", "^fill"]),
    )
    return Probe(probe_graph(*nodes), expected=1)


def _conjugate_real() -> Probe:
    """Grappler takes it for Conj, which is for complex numbers only."""
    probe = op_probe("ConjugateTranspose", _ones(2), [0])
    probe.graph.node[0].attr["shape"].CopyFrom(shape_attr([2]))
    return probe


def _csv() -> Probe:
    nodes = (
        const_node("line", to_tensor(b"2")),
        const_node("default", to_tensor(_floats(0))),
        make_node("out", "DecodeCSV", ["line", "default"], OUT_TYPE=types_attr([dtypes.FLOAT32])),
    )
    return Probe(probe_graph(*nodes), expected=2)


def _bmp(bits: int, **attrs: Any) -> Probe:
    return op_probe("DecodeBmp", as_bytes(_BMP_HEADER + bytes([bits]) + bytes(29)), **attrs)


def _value_probes() -> dict[str, Probe]:
    pair, ids = _floats([1, 2]), np.array([-1, 0], np.int32)
    return {
        "transpose_negative_axis": op_probe("Transpose", _ones(2, 3), [-1, -2]),
        "negative_segment_ids_Sum": op_probe("UnsortedSegmentSum", pair, ids, 1, expected=[2]),
        "negative_segment_ids_Max": op_probe("UnsortedSegmentMax", -pair, ids, 1, expected=[-2]),
        "segment_gaps": op_probe("SparseSegmentSum", pair, [0, 1], [0, 2], expected=[1, 0, 2]),
        "conjugate_real": _conjugate_real(),
        "sparse_bincount_skips_large": op_probe(
            "SparseBincount",
            np.array([[0, 0]], np.int64),
            [5],
            np.array([1, 1], np.int64),
            2,
            _ones(0),
            expected=[[0, 0]],
        ),
        "leaky_relu_without_slope": op_probe(
            "LeakyRelu", _floats([-np.inf]), expected=[np.nan], alpha=0.0
        ),
        "table_import": _table_import(),
        "substr_at_end": op_probe("Substr", as_bytes([b"", b"a"]), 0, 1),
        "substr_negative": op_probe("Substr", as_bytes(b"ab"), -1, 1, expected=as_bytes(b"b")),
        "raw_of_empty": op_probe(
            "DecodeRaw", as_bytes([b""]), expected=_ones(1, 0), out_type=_FLOAT
        ),
        "csv_scalar_defaults": _csv(),
        "bmp_converts_channels": _bmp(24, channels=4),
        "bmp_grey": _bmp(8),
        "deep_copy_uint32": op_probe("DeepCopy", np.ones(2, np.uint32)),
        **{f"tile_{n}": _tiled(n) for n in ("int8", "uint16", "uint32", "bfloat16")},
    }


def _quantization_probes() -> dict[str, Probe]:
    def by_channel(version: int) -> Probe:
        inputs = _ones(2, 2), -_ones(2), _ones(2), *([8] if version == 3 else [])
        return op_probe(f"QuantizeAndDequantizeV{version}", *inputs, range_given=True, axis=1)

    zero = _floats(0)
    return {
        "fake_quantize_as_today": op_probe(
            "QuantizeAndDequantizeV2",
            *(_floats([0.5, 2.5, -200]), _floats(-128), _floats(100)),
            expected=[0, 2, -128],
            range_given=True,
        ),
        **{f"channel_ranges_QuantizeAndDequantizeV{n}": by_channel(n) for n in (2, 3, 4)},
        "fake_quant_16_bits": op_probe("FakeQuantWithMinMaxArgs", _ones(2), num_bits=16),
        "fake_quant_empty_range": op_probe(
            "FakeQuantWithMinMaxVars", _ones(2), zero, zero, expected=[0, 0]
        ),
    }


def _imported(op: str, operand: Any) -> Probe:
    """A retired op, in a graph from before its removal. It need not run."""
    probe = op_probe(op, operand)
    probe.graph.versions.producer = 0
    probe.graph.node[-1].CopyFrom(const_node("out", small_tensor(1, dtypes.INT32)))
    return probe


def _registration_probes() -> dict[str, Probe]:
    return {
        "python_imports_stateless_random": op_probe(
            "StatelessRandomUniform", [2], np.array([1, 2], np.int64)
        ),
        "has_shapes_BatchMatrixDiag": _imported("BatchMatrixDiag", _ones(1)),
        "has_shapes_BatchCholesky": _imported("BatchCholesky", _ones(1, 1)),
    }


def _aborting_probes() -> dict[str, Probe]:
    amounts, padded = np.array([[1, 0]], np.int64), [0, 1, 1]
    probes = {
        "pad_int64": op_probe("Pad", _ones(2), amounts, expected=padded),
        "pad_int64_constant": op_probe("Pad", _ones(2), to_tensor(amounts), expected=padded),
        "conjugate_vector": op_probe(
            "ConjugateTranspose", np.ones(2, np.complex64), np.array([0], np.int32)
        ),
        "sparse_split_negative_axis": op_probe(
            "SparseSplit",
            np.int64(-1),
            np.array([[0, 0]], np.int64),
            _ones(1),
            np.array([1, 2], np.int64),
            num_split=2,
        ),
        "draw_boxes_float16": op_probe(
            "DrawBoundingBoxes", np.ones((1, 2, 2, 1), np.float16), _floats([[[0, 0, 1, 1]]])
        ),
    }
    return {name: replace(probe, aborts=True) for name, probe in probes.items()}


def limit_probes() -> dict[str, Probe]:
    return {
        **_convolution_probes(),
        **_shape_probes(),
        **_value_probes(),
        **_quantization_probes(),
        **_registration_probes(),
        **_aborting_probes(),
    }
