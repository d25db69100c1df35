"""An export costs no file but the one that --force names."""

import os
import shutil
from pathlib import Path

import pytest

import graphcheck
from graphcheck import progress
from graphcheck.commands.reexport.destination import staged_export
from graphcheck.errors import OutputError, UsageError
from tests.support.graphs import GOOD, NEEDS_1_5, scaled, written
from tests.support.paths import FIXTURES

SERVED = FIXTURES / "keras3/saved_model"


def save(source, output, to="saved-model", **options):
    return graphcheck.reexport(source, output, targets="2.22", to=to, verify=False, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    "other", ["train.py", "data/a.csv", ".git/HEAD", "assets/logo.png", "variables/notes.txt"]
)
def test_force_deletes_nothing_that_shares_the_folder(project, other):
    project({"a.pb": GOOD})
    save("a.pb", "out")
    project({f"out/{other}": "mine"})
    before = contents(".")
    with pytest.raises(UsageError, match=other.partition("/")[0]):
        save("a.pb", "out", force=True)
    assert contents(".") == before


def test_force_replaces_all_of_a_saved_model(project):
    shutil.copytree(SERVED, "out")
    project({"a.pb": GOOD, "out/.DS_Store": ""})
    save("a.pb", "out", force=True)
    assert set(contents("out")) == {Path("out/saved_model.pb"), Path("out/variables")}


@pytest.mark.slow
def test_force_replaces_what_the_same_export_wrote(project):
    shutil.copytree(SERVED, "source")
    project({"source/assets.extra/warmup": "requests"})
    save("source", "out")
    assert save("source", "out", force=True).written


def test_a_file_that_joins_the_folder_meanwhile_is_kept(project):
    root = project({"out/saved_model.pb": "old"})
    with pytest.raises(UsageError, match="late"), staged_export(root / "out", force=True) as new:
        new.mkdir()
        project({"out/late": "mine"})
    assert sorted(os.listdir("out")) == ["late", "saved_model.pb"]


def test_the_working_folder_is_not_replaced(project, monkeypatch):
    root = project({"a.pb": GOOD})
    (root / "out").mkdir()
    monkeypatch.chdir("out")
    with pytest.raises(UsageError, match="working folder"):
        save("../a.pb", ".")


@pytest.mark.parametrize("to", ["frozen", "saved-model"])
def test_force_writes_the_target_of_a_link(project, to):
    root = project({"a.pb": GOOD, "b.pb": NEEDS_1_5})
    save("a.pb", "target", to)
    (root / "link").symlink_to("target")
    save("b.pb", "link", to, force=True)
    assert (root / "link").is_symlink()
    assert "Where" in graphcheck.inspect("target", "2.22").model.ops


def test_an_output_that_appears_during_the_export_needs_force(project, real):
    real("local")
    root = project({"a.pb": GOOD})

    def intrude(message, _):
        if "Running" in message:
            (root / "out.pb").write_text("theirs")

    with progress.listening(intrude), pytest.raises(OutputError, match="--force"):
        graphcheck.reexport("a.pb", "out.pb")
    assert (root / "out.pb").read_text() == "theirs"


@pytest.mark.parametrize(
    ("output", "options", "words"),
    [
        ("model.pb", {"dry_run": True}, "model.pb is an input, so"),
        ("model.pb/out.pb", {}, "model.pb is a file"),
        ("out.pb", {"input_shapes": {"x": "1,8"}}, "not a list of sizes"),
        ("out.pb", {"input_shapes": {"x": (0, 8)}, "fix_shapes": True}, "empty"),
    ],
)
def test_what_cannot_work_is_told_at_once(project, output, options, words):
    project({"model.pb": (FIXTURES / "keras3/frozen.pb").read_bytes()})
    with pytest.raises(UsageError, match=words):
        save("model.pb", output, "frozen", **options)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("net.py", {"model_fn": "net.py:build"}),
        ("net.py", {"model_fn": "net:build"}),
        ("nets/small.py", {"model_fn": "nets.small:build"}),
        ("nets/__init__.py", {"model_fn": "nets:build"}),
        ("net.py", {"custom_objects": "net.py"}),
        ("requirements.txt", {"targets": "requirements.txt"}),
    ],
)
def test_force_spares_each_file_that_an_option_names(project, output, options):
    code = dict.fromkeys(["net.py", "nets/small.py", "nets/__init__.py"], "build = None")
    project({**code, "requirements.txt": "tensorflow==2.15.1"})
    before = contents(".")
    options = {"targets": "2.15", **options}
    with pytest.raises(UsageError, match="is an input"):
        graphcheck.reexport(FIXTURES / "keras2/weights.h5", output, force=True, **options)
    assert contents(".") == before


@pytest.mark.parametrize(
    ("name", "form", "promised"),
    [
        ("x.onnx", "frozen", "onnx"),
        ("x.TFLITE", "frozen", "tflite"),
        ("x.keras", "frozen", "keras"),
        ("x.hdf5", "pbtxt", "keras"),
        ("x.pb", "pbtxt", "frozen"),
        ("x.pb", "saved-model", "frozen"),
        ("x.pb", "frozen", None),
        ("x.1.15", "frozen", None),
    ],
)
def test_an_ending_of_another_form_is_warned_of(tmp_path, name, form, promised):
    source = written(scaled(2.0), tmp_path / "in.pb")
    export = graphcheck.reexport(source, tmp_path / name, targets="1.15", to=form, verify=False)
    assert (tmp_path / name).exists()
    assert [w.rpartition("--to ")[2] for w in export.warnings] == [f"{promised}."] * bool(promised)


def test_an_ending_chooses_the_form_in_any_letter_case(cli, tmp_path):
    source = written(scaled(2.0), tmp_path / "in.pb")
    ran = cli("reexport", source, "-t", "1.15", "--no-verify", "-o", tmp_path / "OUT.PBTXT")
    assert ran.exit_code == 0
    assert (tmp_path / "OUT.PBTXT").read_text().startswith("node {")


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("inside", ["variables/out", "assets.extra"])
def test_a_saved_model_is_not_copied_into_itself(tmp_path, inside, dry_run):
    source = shutil.copytree(SERVED, tmp_path / "source")
    before = contents(source)
    with pytest.raises(UsageError, match="part of the source"):
        save(source, source / inside, dry_run=dry_run)
    assert contents(source) == before


def test_a_target_is_not_called_absent_because_nothing_was_run(tmp_path):
    source = written(scaled(2.0), tmp_path / "in.pb")
    export = graphcheck.reexport(source, tmp_path / "x.pb", targets="1.15", verify=False)
    assert (export.verification.status, export.verification.not_run_on) == ("skipped", ())
