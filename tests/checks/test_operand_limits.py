import numpy as np
import pytest

from graphcheck.targets import catalog
from tests.passes.legalize.cases import Shaped, case, copy_of, fixed, floats, ints
from tests.support.judging import adapt, findings_for, really


def solve(*batch):
    stacks = Shaped(floats(2, 3, 3) + 3), Shaped(floats(*batch, 3, 1))
    return case("", "MatrixTriangularSolve", *stacks)


def gather(*shape):
    return case("", "GatherV2", floats(3, 5), Shaped(ints(5, *shape)), fixed(1), batch_dims=1)


def bias(*shape):
    return case("", "BiasAdd", Shaped(floats(*shape)), floats(4), data_format="NCHW")


def leaky(alpha):
    return case("", "LeakyRelu", floats(9), alpha=alpha)


def roll(axis):
    return case("", "Roll", floats(2, 5), fixed(2), fixed(axis))


IN_TESTED_RELEASES = [
    ("1.15.5", solve(), solve(2)),
    ("1.15.5", solve(1), solve(2)),
    ("1.15.5", gather(3), gather(3, 1)),
    ("1.4.0", bias(4, 4, 3), bias(4, 4, 3, 2)),
]


@pytest.mark.parametrize(("release", "example", "twin"), IN_TESTED_RELEASES)
def test_the_release_fails_or_is_wrong_but_not_on_the_twin(real, release, example, twin):
    def is_right(each):
        old, new = (really(real(name), each.graph, each.feeds) for name in (release, "local"))
        return old.ok and np.allclose(old.outputs["out:0"], new.outputs["out:0"], atol=1e-5)

    assert is_right(twin) and not is_right(example)


@pytest.mark.parametrize(
    ("release", "example", "twin"),
    [*IN_TESTED_RELEASES, ("1.14", leaky(3.0), leaky(0.3)), ("1.8", roll(-1), roll(1))],
)
def test_it_is_an_error_that_a_rewrite_mends(release, example, twin):
    found = findings_for(example.graph, release)
    assert [(finding.rule, finding.severity) for finding in found] == [("kernel-limit", "error")]
    graph, targets = copy_of(example.graph), [catalog.release(release)]
    assert adapt(graph, targets, ["out:0"]).changes
    assert findings_for(graph, release) == findings_for(twin.graph, release) == []
    assert not adapt(copy_of(twin.graph), targets, ["out:0"]).changes


def test_a_slope_of_zero_is_a_note_and_is_rewritten():
    found = findings_for(leaky(0.0).graph, "1.14")
    assert [(finding.rule, finding.severity) for finding in found] == [("kernel-limit", "note")]
    assert findings_for(leaky(0.0).graph, "1.15") == []
    graph = leaky(0.0).graph
    assert adapt(graph, [catalog.release("1.14")], ["out:0"]).changes
    assert findings_for(graph, "1.14") == []
