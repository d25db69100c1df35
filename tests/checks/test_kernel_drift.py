import numpy as np
import pytest

from graphcheck.checks.kernel_drift import DRIFTS
from graphcheck.targets import catalog
from graphcheck.targets.drift_probes import drift_probes
from graphcheck.targets.probes import op_probe
from tests.passes.legalize.cases import Shaped, case, fixed, floats
from tests.support.judging import adapt, findings_for, really

PROBES = drift_probes()
TODAY = catalog.releases()[-1].graph_def_version


def drifts(graph, release):
    found = findings_for(graph, release)
    return [f.message for f in found if (f.rule, f.severity) == ("kernel-limit", "warning")]


def test_every_probe_is_used_and_tells_releases_apart():
    assert [drift.probe for drift in DRIFTS if drift.probe not in PROBES] == []
    for name in PROBES:
        assert name in {drift.probe for drift in DRIFTS}
        assert {True, False} <= {release.does(name) for release in catalog.releases()}, name


@pytest.mark.parametrize("release", ["1.4.0", "1.15.5", "2.4.4"])
@pytest.mark.parametrize("drift", DRIFTS, ids=lambda drift: drift.probe)
def test_a_result_that_really_differs_from_todays_is_a_warning(real, drift, release):
    graph, feeds = drift_probes()[drift.probe].graph, PROBES[drift.probe].feeds
    old, new = (really(real(each), graph, feeds) for each in (release, "local"))
    graph.versions.producer = TODAY
    is_warned = any(drift.deed in message for message in drifts(graph, release))
    assert new.ok, new.error
    before, after = (np.ravel(outcome.outputs.get("out:0", [])) for outcome in (old, new))
    is_same = before.shape == after.shape and np.allclose(before, after, 1e-3, equal_nan=True)
    differs = old.ok and not is_same
    depends_on_processor = catalog.releases()[-1].does(drift.probe) is None
    assert is_warned == (differs or depends_on_processor)


@pytest.mark.parametrize(
    ("writer", "warned"), [("1.4", ["1.15", "2.22"]), ("2.22", ["1.4"]), (None, ["1.4"])]
)
def test_the_release_that_wrote_the_graph_is_the_yardstick(writer, warned):
    graph = drift_probes()["beam_search_normalizes"].graph
    graph.versions.producer = catalog.release(writer).graph_def_version if writer else 0
    assert [release for release in ("1.4", "1.15", "2.22") if drifts(graph, release)] == warned


@pytest.mark.parametrize(
    ("window", "strides", "padding", "is_warned"),
    [
        ((1, 1), (3, 3), "SAME", True),
        ((3, 2), (1, 4), "SAME", True),
        ((1, 1), (2, 2), "SAME", False),
        ((1, 3), (1, 4), "SAME", False),
        ((1, 1), (3, 3), "VALID", False),
    ],
)
def test_only_a_stride_well_past_the_window_drifts(real, window, strides, padding, is_warned):
    inputs = floats(1, 12, 12, 2), Shaped(floats(*window, 2, 3))
    example = case("", "Conv2D", *inputs, strides=[1, *strides, 1], padding=padding)
    results = [really(real(each), example.graph, example.feeds) for each in ("1.4.0", "local")]
    assert np.allclose(*(result.outputs["out:0"] for result in results), atol=1e-4) != is_warned
    assert bool(drifts(example.produced_by(TODAY).graph, "1.4")) == is_warned


@pytest.mark.parametrize(("writer", "release"), [("local", "1.15.5"), ("1.15.5", "1.4.0")])
@pytest.mark.parametrize(("k", "is_sorted"), [(19, False), (19, True), (1, False)])
def test_only_several_unsorted_values_change_their_order(real, writer, release, k, is_sorted):
    example = op_probe("TopKV2", floats(9, 40), k, sorted=is_sorted)
    ran = [really(real(each), example.graph, example.feeds) for each in (writer, release)]
    differs = not np.array_equal(*(outcome.outputs["out:0"] for outcome in ran))
    producer = TODAY if writer == "local" else catalog.release(writer).graph_def_version
    example.graph.versions.producer = producer
    assert bool(drifts(example.graph, release)) == differs
    assert differs == (k > 1 and not is_sorted)


def test_digamma_is_warned_of_between_two_releases_that_both_differ_from_todays():
    graph = case("", "Digamma", floats(3)).graph
    graph.versions.producer = catalog.release("2.15").graph_def_version
    assert [bool(drifts(graph, each)) for each in ("2.4", "2.8", "2.22")] == [True, False, True]


def suppression(sigma):
    limits = (fixed(value, np.float32) for value in (0.5, 0.1, sigma))
    example = case("", "NonMaxSuppressionV5", floats(9, 4), floats(9), fixed(3), *limits)
    return example.produced_by(TODAY).graph


def test_hard_suppression_is_not_warned_of_as_soft():
    assert ["soft" in drifts(suppression(sigma), "2.4")[0] for sigma in (0, 0.5)] == [False, True]


def test_rewritten_suppression_has_no_ties_to_warn_of():
    graph = suppression(0)
    assert not adapt(graph, [catalog.release("1.4")], ["out:0"]).blockers
    assert drifts(graph, "1.4") == []


def test_an_export_repeats_the_warning(cli, tmp_path):
    (tmp_path / "in.pb").write_bytes(suppression(0).SerializeToString())
    flags = ("--outputs", "out", "-t", "1.15", "--dry-run", "--format", "json")
    (warning,) = cli("reexport", tmp_path / "in.pb", *flags).json["warnings"]
    assert "picks an empty box repeatedly" in warning
