"""Probes of kernels that run in many releases and compute other results in some.

Where a probe does not run, its result is unknown.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from graphcheck.ir.build import make_node, type_attr
from graphcheck.schema import NodeDef, dtypes
from graphcheck.targets.probes import Probe, op_probe, probe_graph

_FLOAT = type_attr(dtypes.FLOAT32)
_QINT8, _QUINT8 = dtypes.BY_NAME["qint8"], dtypes.BY_NAME["quint8"]


def _floats(values: Any) -> Any:
    return np.array(values, np.float32)


def _ints(values: Any) -> Any:
    return np.array(values, np.int32)


def _fed(values: list[Any], *nodes: NodeDef, expected: Any) -> Probe:
    """`nodes` read `values` as in0, in1 and so on."""
    inputs = [
        make_node(f"in{n}", "Placeholder", dtype=type_attr(dtypes.BY_NAME[value.dtype.name]))
        for n, value in enumerate(values)
    ]
    feeds = {f"in{n}:0": value for n, value in enumerate(values)}
    return Probe(probe_graph(*inputs, *nodes), feeds, np.array(expected))


def _result(op: str, *values: Any, expected: Any, output: int = 0, **attrs: Any) -> Probe:
    node = make_node("op", op, [f"in{n}" for n in range(len(values))], **attrs)
    dtype = type_attr(dtypes.BY_NAME[np.asarray(expected).dtype.name])
    return _fed(
        list(values),
        node,
        make_node("out", "Identity", [f"op:{output}"], T=dtype),
        expected=expected,
    )


def _suppression_probes() -> dict[str, Probe]:
    # Enough boxes that an unstable sort shows.
    apart = _floats([[n, 0, n + 0.5, 1] for n in range(40)])
    tied = _floats(np.arange(40) % 3 == 0)
    order = _ints(np.argsort(-tied, kind="stable"))
    halves, falling = _floats([[0, 0, 1, 1], [0, 0, 1, 0.5]]), _floats([2, 1])
    most, half, low = _ints(40), _floats(0.5), _floats(-1)
    plain: dict[str, Any] = {"iou_threshold": 0.5}
    return {
        "suppression_keeps_tie_order": _result(
            "NonMaxSuppression", apart, tied, most, expected=order, **plain
        ),
        "suppression_keeps_equal_overlap": _result(
            "NonMaxSuppression", halves, falling, most, expected=_ints([0, 1]), **plain
        ),
        "suppression_picks_empty_box_once": _result(
            "NonMaxSuppression",
            _floats([[0] * 4]),
            _floats([1]),
            most,
            expected=_ints([0]),
            **plain,
        ),
        "soft_suppression_keeps_overlaps": _result(
            "NonMaxSuppressionV5",
            *(halves, falling, most, _floats(0.25), low, half),
            expected=_ints([0, 1]),
            T=_FLOAT,
        ),
    }


def _stride_probes() -> dict[str, Probe]:
    """A stride that exceeds the window by two or more calls for negative padding, which is none."""

    def probe(op: str, axes: int, *windows: str, **attrs: Any) -> Probe:
        image = _floats(np.arange(4**axes) + 1).reshape(1, *[4] * axes, 1)
        ones = [1] * (axes + 2)
        kernel = [] if windows else [np.ones(ones, np.float32)]
        attrs.update(dict.fromkeys(windows, ones), strides=[1, *[4] * axes, 1], padding="SAME")
        return _result(op, image, *kernel, expected=np.ones(ones, np.float32), T=_FLOAT, **attrs)

    probes = [
        probe("Conv2D", 2),
        probe("ExtractImagePatches", 2, "ksizes", "rates"),
        probe("ExtractVolumePatches", 3, "ksizes"),
        probe("Conv3D", 3),
        probe("AvgPool3D", 3, "ksize"),
        probe("MaxPool3D", 3, "ksize"),
    ]
    return {f"wide_stride_starts_at_edge_{p.graph.node[-2].op}": p for p in probes}


def _number_probes() -> dict[str, Probe]:
    bfloat = type_attr(dtypes.BY_NAME["bfloat16"])
    int8, uint8 = (type_attr(dtypes.BY_NAME[name]) for name in ("int8", "uint8"))
    below, low, high = _floats([-2]), _floats(-1), _floats(1)
    return {
        "bfloat16_rounds": _fed(
            [_floats([1.007])],
            make_node("narrow", "Cast", ["in0"], SrcT=_FLOAT, DstT=bfloat),
            make_node("out", "Cast", ["narrow"], SrcT=bfloat, DstT=_FLOAT),
            expected=[1 + 2**-7],
        ),
        "small_integer_mean_is_wide": _result(
            "Mean", np.full(3, 200, np.uint8), _ints(0), expected=np.uint8(200), T=uint8
        ),
        "truncate_div_truncates_floats": _result(
            "TruncateDiv", _floats([7]), _floats([2]), expected=_floats([3]), T=_FLOAT
        ),
        "fake_quantize_uses_lowest_step": _result(
            "QuantizeAndDequantizeV2",
            *(below, low, high),
            expected=_floats([-128 / 127]),
            range_given=True,
            T=_FLOAT,
        ),
        "quantize_uses_lowest_step": _fed(
            [below, low, high],
            make_node(
                "op", "QuantizeV2", ["in0", "in1", "in2"], T=type_attr(_QINT8), mode="SCALED"
            ),
            make_node("out", "Bitcast", ["op"], T=type_attr(_QINT8), type=int8),
            expected=[-128],
        ),
        "dequantize_rounds_minimum": _fed(
            [np.zeros(1, np.uint8), low, high],
            make_node("bits", "Bitcast", ["in0"], T=uint8, type=type_attr(_QUINT8)),
            make_node(
                "out", "Dequantize", ["bits", "in1", "in2"], T=type_attr(_QUINT8), mode="MIN_FIRST"
            ),
            expected=[-254 / 255],
        ),
    }


def _fourier() -> Probe:
    """Of a pulse at the last sample, whose phases are the hardest to get right."""
    pulse = np.eye(400, dtype=np.complex64)[-1]
    return replace(op_probe("FFT", pulse, expected=np.fft.fft(pulse)), tolerance=1e-4)


def _combined_ties() -> Probe:
    """The op leaves their order open. What is expected is what the newest release gives."""
    apart = _floats([[[[n, 0, n + 0.5, 1]] for n in range(8)]])
    inputs = apart, np.ones((1, 8, 3), np.float32), 2, 6, _floats(0.5), _floats(0)
    expected = apart[:, [0, 2] * 3, 0]
    return op_probe("CombinedNonMaxSuppression", *inputs, expected=expected, clip_boxes=False)


def _unsorted_probes() -> dict[str, Probe]:
    """The op leaves that order open. Together these tell apart the orders that releases give."""

    def top(values: list[int], expected: list[int]) -> Probe:
        return op_probe("TopKV2", _floats(values), len(expected), expected=expected, sorted=False)

    return {
        "unsorted_top_k_sorts_all": top([0, 2, 1], [2, 1, 0]),
        "unsorted_top_3_as_today": top([5, 2, 3, 4, 7, 0, 6, 1], [5, 7, 6]),
        "unsorted_top_5_as_today": top([0, 4, 8, 3, 7, 2, 6, 1, 5], [4, 5, 8, 7, 6]),
    }


def drift_probes() -> dict[str, Probe]:
    window = {"ksize": [1] * 4, "strides": [1] * 4, "padding": "VALID"}
    return {
        **_suppression_probes(),
        **_stride_probes(),
        **_number_probes(),
        **_unsorted_probes(),
        "digamma_poles_are_nan": op_probe("Digamma", _floats([-1, -2]), expected=[np.nan] * 2),
        "digamma_falls_at_zero": op_probe("Digamma", _floats([0]), expected=[-np.inf]),
        "combined_suppression_ties_as_today": _combined_ties(),
        "fft_is_precise": _fourier(),
        "fake_quantize_rounds_to_even": op_probe(
            "QuantizeAndDequantizeV2",
            *(_floats([0.5, 2.5]), _floats(-127), _floats(127)),
            expected=[0, 2],
            range_given=True,
        ),
        "logsumexp_starts_at_infinity": op_probe(
            "CumulativeLogsumexp", _floats([1]), 0, expected=[-np.inf], exclusive=True
        ),
        "inference_norm_returns_mean": op_probe(
            "FusedBatchNorm",
            *(np.ones((1, 1, 1, 2), np.float32), *[_floats([41, 43])] * 4),
            expected=[41, 43],
            output=1,
            is_training=False,
        ),
        "beam_search_normalizes": _result(
            "CTCBeamSearchDecoder",
            *(_floats([[[1, 0]]]), _ints([1])),
            expected=_floats([[1 - np.log(1 + np.e)]]),
            output=3,
            beam_width=2,
            top_paths=1,
        ),
        "pool_indices_omit_batch": _result(
            "MaxPoolWithArgmax",
            np.ones((2, 1, 1, 1), np.float32),
            expected=np.zeros((2, 1, 1, 1), np.int64),
            output=1,
            T=_FLOAT,
            **window,
        ),
        "aligned_nearest_rounds": _result(
            "ResizeNearestNeighbor",
            *(_floats([1, 2]).reshape(1, 1, 2, 1), _ints([1, 4])),
            expected=_floats([1, 1, 2, 2]).reshape(1, 1, 4, 1),
            align_corners=True,
            T=_FLOAT,
        ),
    }
