"""Part of kernel-limit: kernels whose results differ from those where a graph was written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from graphcheck.checks.objection import Objection
from graphcheck.checks.subject import Subject
from graphcheck.ir import traits
from graphcheck.ir.graph import RETURN, Node
from graphcheck.ir.tensors import const_values
from graphcheck.schema import dtypes
from graphcheck.targets import catalog
from graphcheck.targets.facts import releases_where
from graphcheck.targets.target import BY_PROCESSOR, Target

_FIX = "Check that this does not matter on your data: `graphcheck compare` runs both releases."
_SMALL_INTEGERS = {dtypes.BY_NAME[name] for name in ("int8", "uint8", "int16", "uint16")}
_SUPPRESSIONS = sorted(traits.SUPPRESSIONS | {"NonMaxSuppressionWithOverlaps"})
_TRANSFORMS = sorted(traits.ops("FFT IFFT RFFT IRFFT", "", "2D", "3D"))
_QUANTIZERS = ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
_LONGEST_PRECISE = 32  # the drift of a transform grows with its length


class _Drift(NamedTuple):
    probe: str
    ops: Sequence[str]
    deed: str  # of the releases that fail the probe
    affects: Callable[[Subject, Node], object] = lambda *_: True


def drift_objections(subject: Subject, target: Target) -> Iterator[Objection]:
    for op, found in subject.remembered(_affected, lambda: _affected(subject)).items():
        drifting = [pair for pair in found if _differs(subject, target, pair[0].probe)]
        if drifting and target.op(op):
            key = (op, *(drift.probe for drift, _ in drifting))
            yield subject.remembered(key, lambda: _objection(op, drifting))  # noqa: B023


def _affected(subject: Subject) -> dict[str, list[tuple[_Drift, list[Node]]]]:
    found: dict[str, list[tuple[_Drift, list[Node]]]] = {}
    for drift in DRIFTS:
        for op in drift.ops:
            if nodes := [node for node in subject.running([op]) if drift.affects(subject, node)]:
                found.setdefault(op, []).append((drift, nodes))
    return found


def _differs(subject: Subject, target: Target, probe: str) -> bool:
    results = _results(target, probe)
    return bool(results) and len(results | as_written(subject.graph.producer, probe)) > 1


def _results(target: Target, probe: str) -> set[bool]:
    result = target.probes.get(probe)
    return {True, False} if result == BY_PROCESSOR else set() if result is None else {result}


@cache
def as_written(producer: int, probe: str) -> set[bool]:
    """The probe's results in the releases that may have written a graph, else in the newest."""
    later = [r for r in catalog.releases() if r.graph_def_version >= producer > 0]
    writers = (r for r in later if r.graph_def_version == later[0].graph_def_version)
    found = {result for writer in writers for result in _results(writer, probe)}
    return found or _results(catalog.releases()[-1], probe)


def _objection(op: str, drifting: Sequence[tuple[_Drift, list[Node]]]) -> Objection:
    clauses = "; ".join(f"in {_releases_failing(d.probe)} it {d.deed}" for d, _ in drifting)
    nodes = list(dict.fromkeys(node for _, nodes in drifting for node in nodes))
    return Objection(
        "warning", "run", f"{op} differs between releases: {clauses}.", _FIX, nodes, op
    )


def _releases_failing(probe: str) -> str:
    return catalog.spans_of(releases_where(lambda release: False in _results(release, probe)))


def _may_tie(subject: Subject, node: Node) -> bool:
    """The `suppression` rewrite scores boxes by a countdown, which has no ties."""
    countdown = [node]
    for position, op in ((1, "Sub"), (1, "Cast"), (0, "Range")):
        sources = subject.origins.of(countdown[0], position)
        countdown = [source for source in sources if source and source.op == op]
        if len(sources) != 1 or not countdown:
            return True
    return False


def _may_be_soft(subject: Subject, node: Node) -> bool:
    sigmas = subject.origins.of(node, 5)
    return not all(sigma and const_values(sigma.proto) == [0] for sigma in sigmas)


def _strides_past_window(subject: Subject, node: Node) -> bool:
    strides = list(node.attr("strides").list.i)
    if node.attr("padding").s != b"SAME" or max(strides, default=0) < 3:
        return False
    spatial = slice(2, None) if node.attr("data_format").s.startswith(b"NC") else slice(1, -1)
    window = [*node.attr("ksize").list.i, *node.attr("ksizes").list.i][spatial]
    if not window:
        window = [size or 1 for size in subject.facts.shape(node.input(1)) or (1, 1, 1)]
    return any(stride - size > 1 for stride, size in zip(strides[spatial], window, strict=False))


def _may_have_odd_length(subject: Subject, node: Node) -> bool:
    axes = int(node.op[-2]) if node.op.endswith("D") else 1
    if "RFFT" in node.op:
        lengths = subject.facts.constant(node.input(1))
    else:
        lengths = (shape := subject.facts.shape(node.input())) and shape[-axes:]
    return any(n is None or (n > _LONGEST_PRECISE and n & (n - 1)) for n in lengths or [None])


def _gives_statistics(subject: Subject, node: Node) -> bool:
    """Those that a training switch merges are read only by the updates."""
    readers = (user for value in node.outputs if value.index in (1, 2) for user in value.consumers)
    return not node.attr("is_training").b and any(
        user.op not in (*traits.MERGES, RETURN) and subject.place(user).runs for user in readers
    )


def _is_unsorted(subject: Subject, node: Node) -> bool:
    return not node.attr("sorted").b and subject.facts.constant(node.input(1)) not in ((0,), (1,))


DRIFTS = (
    _Drift("suppression_keeps_tie_order", _SUPPRESSIONS, "reorders equal scores", _may_tie),
    _Drift(
        "suppression_keeps_equal_overlap",
        _SUPPRESSIONS,
        "drops a box whose overlap equals the threshold",
    ),
    _Drift("suppression_picks_empty_box_once", _SUPPRESSIONS, "picks an empty box repeatedly"),
    _Drift(
        "soft_suppression_keeps_overlaps",
        ["NonMaxSuppressionV5"],
        "drops overlapping boxes even when suppression is soft",
        _may_be_soft,
    ),
    *(
        _Drift(
            f"wide_stride_starts_at_edge_{op}",
            [op],
            "can shift its windows where a stride exceeds them by two or more, with SAME padding",
            _strides_past_window,
        )
        for op in (
            "Conv2D",
            "ExtractImagePatches",
            "ExtractVolumePatches",
            "Conv3D",
            "AvgPool3D",
            "MaxPool3D",
        )
    ),
    *(
        _Drift(f"unsorted_top_{probe}", sorted(traits.TOP_K), deed, _is_unsorted)
        for probe, deed in {
            "k_sorts_all": "keeps the input's order where it takes all values unsorted",
            "3_as_today": "gives three or more unsorted values in another order",
            "5_as_today": "gives unsorted values in another order than the newest release",
        }.items()
    ),
    _Drift("digamma_poles_are_nan", ["Digamma"], "gives infinity for NaN at negative integers"),
    _Drift("digamma_falls_at_zero", ["Digamma"], "gives infinity or NaN for minus infinity at 0"),
    _Drift(
        "bfloat16_rounds",
        ["Cast"],
        "cuts a value short for bfloat16, and does not round it",
        lambda _, node: (
            node.attr("DstT").type == dtypes.BY_NAME["bfloat16"] and not node.attr("Truncate").b
        ),
    ),
    _Drift(
        "small_integer_mean_is_wide",
        ["Mean"],
        "overflows on 8-bit and 16-bit integers",
        lambda _, node: node.attr("T").type in _SMALL_INTEGERS,
    ),
    _Drift(
        "truncate_div_truncates_floats",
        ["TruncateDiv"],
        "does not truncate floats",
        lambda _, node: node.attr("T").type in dtypes.FLOATS,
    ),
    _Drift(
        "fake_quantize_uses_lowest_step",
        _QUANTIZERS,
        "leaves the lowest signed step unused",
        lambda _, node: node.attr("signed_input").b,
    ),
    _Drift("fake_quantize_rounds_to_even", _QUANTIZERS, "rounds ties up"),
    _Drift(
        "fft_is_precise",
        _TRANSFORMS,
        "drifts by a thousandth or more on a length that is no power of two",
        _may_have_odd_length,
    ),
    _Drift(
        "inference_norm_returns_mean",
        sorted(traits.FUSED_BATCH_NORMS),
        "puts out garbage for its statistics in inference mode",
        _gives_statistics,
    ),
    _Drift(
        "combined_suppression_ties_as_today",
        ["CombinedNonMaxSuppression"],
        "picks other boxes among equal scores",
    ),
    _Drift(
        "logsumexp_starts_at_infinity",
        ["CumulativeLogsumexp"],
        "starts from the lowest finite number where it is exclusive",
        lambda _, node: node.attr("exclusive").b,
    ),
    _Drift(
        "quantize_uses_lowest_step",
        ["QuantizeV2"],
        "leaves the lowest signed step unused",
        lambda _, node: node.attr("mode").s == b"SCALED",
    ),
    _Drift(
        "dequantize_rounds_minimum",
        ["Dequantize"],
        "does not round the minimum to a step",
        lambda _, node: node.attr("mode").s == b"MIN_FIRST",
    ),
    _Drift(
        "beam_search_normalizes",
        ["CTCBeamSearchDecoder"],
        "gives scores that are not log probabilities",
    ),
    _Drift(
        "pool_indices_omit_batch",
        ["MaxPoolWithArgmax"],
        "counts its indices across the batch",
        lambda _, node: not node.attr("include_batch_in_index").b,
    ),
    _Drift(
        "aligned_nearest_rounds",
        ["ResizeNearestNeighbor"],
        "rounds positions down where corners are aligned",
        lambda _, node: node.attr("align_corners").b,
    ),
)
