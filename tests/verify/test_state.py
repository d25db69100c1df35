"""State is an input too: it is varied, and what a run leaves of it is compared."""

import numpy as np
import pytest

import graphcheck
from graphcheck.formats.loader import load_model
from graphcheck.results.inspection import TensorSpec
from graphcheck.verify.proof import Result
from graphcheck.verify.reference import Reference
from tests.support.graphs import written
from tests.support.verifying import verify_export

INPUTS = [TensorSpec(name, "float32", (4,)) for name in ("x:0", "state:0")]


@pytest.fixture(scope="module")
def models(made_in):
    return made_in("1.15.5", "stateful.py")


@pytest.fixture(params=["reference", "resource"])
def exported(request, models, tmp_path):
    source, frozen = models / request.param, tmp_path / "frozen.pb"
    export = graphcheck.reexport(source, output=frozen, outputs=["y"])
    assert (export.verification.status, export.verification.notes) == ("passed", ())
    return source, load_model(frozen, weights=True).graph


def edited(graph, name, op):
    copy = type(graph).FromString(graph.SerializeToString())
    next(node for node in copy.node if node.name == name).op = op
    return copy


@pytest.mark.parametrize("name", ["mix", "step"])
def test_an_export_that_mishandles_its_state_fails(exported, tmp_path, name):
    source, graph = exported
    wrong = edited(graph, name, "Sub")  # the same while the state is zero
    result = Result(wrong, INPUTS, ["y:0"], next_state={"state/next:0": "state:0"})
    assert verify_export(Reference(load_model(source, weights=True)), result).status == "failed"

    for paths in ((source, tmp_path / "other.pb"), (tmp_path / "other.pb", source)):
        for other, status in ((graph, "passed"), (wrong, "failed")):
            written(other, tmp_path / "other.pb")
            found = graphcheck.compare(*paths, outputs=["y"])
            assert (found.status, found.notes) == (status, ())


def test_two_models_that_keep_state_are_compared_on_a_second_run(models):
    found = graphcheck.compare(models / "resource", models / "forgetful", outputs=["y"])
    assert found.status == "failed" and "second run" in found.reason


def test_state_can_be_given_with_the_feed(models, tmp_path):
    np.savez(tmp_path / "feed.npz", x=np.arange(4), state=np.ones(4))
    export = graphcheck.reexport(
        models / "resource", output=tmp_path / "a.pb", outputs=["y"], feed=tmp_path / "feed.npz"
    )
    assert export.verification.status == "passed"
