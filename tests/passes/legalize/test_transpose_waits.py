"""A control input on a Transpose that undoes another, which crashes 1.4 in some runs."""

import numpy as np
import pytest

import graphcheck
from graphcheck.runtime.running import run_graph
from tests.support.graphs import INT32, const, graph, node, op, placeholder, written

X = np.arange(6, dtype="float32").reshape(1, 2, 3)


def transposed_twice(folder, between=(), back=(2, 0, 1), waits=True):
    """In a branch, so that --optimize keeps the wait."""
    built = graph(
        placeholder("x", (None, 2, 3)),
        const("one", 1.0),
        op("taken", "Less", "one", "limit"),
        placeholder("limit", ()),
        op("branch", "Switch", "x", "taken"),
        const("there", [1, 2, 0], INT32),
        const("back", list(back), INT32),
        op("first", "Transpose", "branch:1", "there"),
        *(op(name, "Identity", "first") for name in between),
        op("second", "Transpose", *(between or ["first"]), "back"),
        node("done", "NoOp", *["^second"] * waits),
        op("out", "Neg", "x", "^done"),
        op("also", "Sub", "second", "one"),
        op("shared", "Neg", "first"),
    )
    return written(built, folder / "in.pb")


def warned(path, target):
    (verdict,) = graphcheck.inspect(path, target).targets
    return [(f.severity, f.nodes, f.fixable) for f in verdict.findings if f.op == "Transpose"]


@pytest.mark.parametrize("between", [(), ("copy",)])
def test_only_that_release_is_warned_of(tmp_path, between):
    path = transposed_twice(tmp_path, between)
    assert warned(path, "1.4") == [("warning", ("second",), True)]
    assert warned(path, "1.3") == warned(path, "1.5") == []
    export = graphcheck.reexport(path, targets="1.5", dry_run=True)
    assert export.changes == ()


@pytest.mark.parametrize("harmless", [{"back": (1, 2, 0)}, {"waits": False}])
def test_other_transposes_are_left_alone(tmp_path, harmless):
    assert warned(transposed_twice(tmp_path, **harmless), "1.4") == []


@pytest.mark.slow
@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("between", [(), ("copy",)])
def test_the_export_runs_every_time(real, tmp_path, between, optimize):
    worker, out = real("1.4.0"), tmp_path / "out.pb"
    source = transposed_twice(tmp_path, between)
    options = {"outputs": ["out", "also", "shared"], "optimize": optimize, "verify": False}
    export = graphcheck.reexport(source, out, targets="1.4", **options)
    assert "transpose-waits" in {change.rewrite for change in export.changes}
    assert warned(out, "1.4") == []
    for _ in range(25):
        outcome = run_graph(worker, out, ["out:0", "also:0"], {"x:0": X, "limit:0": np.float32(2)})
        assert outcome.ok, outcome.error
        np.testing.assert_array_equal(outcome.outputs["out:0"], -X)
        np.testing.assert_array_equal(outcome.outputs["also:0"], X - 1)
