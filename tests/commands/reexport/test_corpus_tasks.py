"""Every corpus task, exported from the catalog alone and then run in the real release.

One case: pytest tests/commands/reexport/test_corpus_tasks.py -k "keras3-lstm-sm and 1.4.0"
"""

from pathlib import Path

import pytest

from graphcheck.runtime.running import run_graph
from tests.support import corpus

RELEASES = ("local", "2.4.4", "1.15.5", "1.4.0")
TASKS = corpus.model_ids(lambda model: "task" in model)
REFUSED = {("guesslang", "1.4.0"): "StringNGrams"}


def named(ports, name, is_keras):
    return ports[int(name)] if is_keras else next(p for p in ports if p["source"] == name)


@pytest.mark.parametrize(
    ("release", "more"), [*((release, "") for release in RELEASES), ("1.15.5", "--optimize")]
)
@pytest.mark.parametrize("name", TASKS)
def test_task(cli, real, tmp_path, name, release, more):
    model, worker = corpus.MODELS[name], real(release)
    task, is_keras = model["task"], model["kind"] == "keras"
    flags = [*task["flags"], *more.split(), "-o", tmp_path / "out.pb", "--format", "json"]
    if model["kind"] == "checkpoint":
        flags += ["--outputs", ",".join(task["outputs"])]
    if release != "local":  # the run below is the judge
        flags += ["-t", release, "--no-verify"]

    ran = cli("reexport", corpus.entry_path(name), *flags)

    if (name, release) in REFUSED:
        assert ran.exit_code == 1, ran.stderr
        assert REFUSED[name, release] in ran.json["error"]["message"]
        assert ran.json["error"]["oldest_reachable"]
        assert not list(tmp_path.iterdir())
        return
    assert ran.exit_code == 0, ran.stderr
    report = ran.json
    if release == "local":
        assert report["verification"]["status"] == "passed", report["verification"]
    inputs = corpus.task_inputs(task)
    feeds = {named(report["inputs"], key, is_keras)["name"]: inputs[key] for key in inputs}
    fetches = [named(report["outputs"], key, is_keras)["name"] for key in task["outputs"]]
    outcome = run_graph(worker, Path(report["output"]), fetches, feeds, report["init"])
    assert outcome.ok, outcome.error
    corpus.assert_expected(task, [outcome.outputs[fetch] for fetch in fetches])
