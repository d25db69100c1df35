"""A failure to verify is never a verdict on the model."""

import os
import resource
import signal

import numpy as np
import pytest

import graphcheck
from graphcheck import progress
from graphcheck.errors import WorkerError
from graphcheck.formats.model import Model
from graphcheck.ir.build import shape_attr
from graphcheck.results.inspection import TensorSpec
from graphcheck.runtime import client
from graphcheck.targets.resolve import resolve_targets
from graphcheck.verify.proof import Result
from graphcheck.verify.reference import Reference
from tests.conftest import interpreter_or_skip
from tests.support.graphs import FLOAT, INT32, const, graph, node, op, placeholder, scaled, written
from tests.support.verifying import verify_export

X = TensorSpec("x:0", "float32", (None, 4))


@pytest.fixture
def only_old(monkeypatch, tmp_path_factory):
    """A machine with nothing but TensorFlow 1.4, which also starts quickest."""
    monkeypatch.setenv("VIRTUAL_ENV", str(interpreter_or_skip("1.4.0").python.parents[1]))
    monkeypatch.setenv("GRAPHCHECK_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "empty-cache"))


@pytest.fixture
def export(only_old, own_workers, tmp_path):
    def run(built, **options):
        source = written(built, tmp_path / "source.pb")
        return graphcheck.reexport(source, output=tmp_path / "result", targets=["1.4"], **options)

    return run


def before_step(step, act):
    """Calls `act` once with the process id of each worker, as that step begins."""
    pending = [act]

    def listen(message, is_detail):
        if step in message and pending:
            pending.clear()
            for process in started:
                if process.poll() is None:
                    act(process.pid)

    return progress.listening(listen)


started = []


@pytest.fixture
def own_workers(monkeypatch):
    """So that no other test's worker is harmed."""
    start = client.Worker._start
    monkeypatch.setattr(client, "_idle", None)
    monkeypatch.setattr(client.Worker, "_start", lambda w: start(w) or started.append(w._process))
    yield
    started.clear()


@pytest.mark.parametrize(
    ("step", "how", "form"),
    [
        ("the source", signal.SIGKILL, "frozen"),
        ("the result", signal.SIGKILL, "saved-model"),
        ("the source", signal.SIGSEGV, "frozen"),
    ],
)
def test_a_killed_tensorflow_writes_nothing(export, tmp_path, step, how, form):
    with before_step(step, lambda pid: os.kill(pid, how)), pytest.raises(WorkerError, match="died"):
        export(scaled(2), to=form)
    assert os.listdir(tmp_path) == ["source.pb"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize(("step", "room"), [("the source", 10**5), ("the result", 0)])
def test_a_full_disk_writes_nothing(export, tmp_path, monkeypatch, step, room):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # it would be left cut short

    def fill(pid):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, room))

    tiled = graph(placeholder(), const("n", [200, 200], INT32), op("y", "Tile", "x", "n"))
    with before_step(step, fill), pytest.raises(WorkerError, match=r"Free some space"):
        export(tiled)
    assert os.listdir(tmp_path) == ["source.pb"]


def test_a_model_that_no_memory_holds_is_not_inconclusive(export):
    huge = graph(placeholder(), const("n", [2**21, 2**21], INT32), op("y", "Tile", "x", "n"))
    with pytest.raises(WorkerError, match="out of memory"):
        export(huge)


def test_with_only_an_old_release_the_result_is_said_to_run(export):
    found = export(graph(placeholder(), op("y", "AddV2", "x", "x"))).verification
    assert (found.status, found.ran_on) == ("inconclusive", "1.4.0")
    assert found.reason.startswith("The result ran in TensorFlow 1.4.0")
    assert "`graphcheck targets install 2." in found.reason and "AddV2" not in found.reason


def test_a_result_that_aborts_every_time_fails(only_old):
    aborting = scaled(2)
    aborting.node[-1].input.append("^abort")
    aborting.node.append(node("abort", "Abort", error_msg="on purpose"))
    source = Reference(Model("source.pb", "graphdef", scaled(2)))
    found = verify_export(source, Result(aborting, [X], ["y:0"]))
    assert found.status == "failed" and "on purpose" in found.reason


@pytest.mark.parametrize("kind", ["VariableV2", "VarHandleOp"])
def test_an_uninitialised_variable_is_named_whatever_the_first_guess_met(real, kind):
    variable = node("v", kind, dtype=FLOAT, shape=shape_attr([5, 4]), shared_name="v")
    read = op("k", "Identity", "v", "^seen")
    if kind == "VarHandleOp":
        read = node("k", "ReadVariableOp", "v", "^seen", dtype=FLOAT)
    start = [placeholder(), const("rows", np.ones((1, 3))), op("seen", "MatMul", "rows", "x")]
    unset = graph(*start, variable, read, op("y", "Mul", "seen", "k"))
    sound = graph(*start, const("k", np.ones((5, 4))), op("y", "Mul", "seen", "k"))

    def verdict(source, result):
        source, result = Reference(Model("a.pb", "graphdef", source)), Result(result, [X], ["y:0"])
        return verify_export(source, result, resolve_targets(["1.9"]), workers=[real("local")])

    assert "a variable that nothing initialises" in verdict(unset, sound).reason
    assert verdict(unset, unset).status == verdict(sound, unset).status == "failed"
