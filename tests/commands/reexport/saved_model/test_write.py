import shutil
import subprocess

import numpy as np
import pytest

from graphcheck.formats.loader import load_model
from graphcheck.formats.signatures import signatures_of
from graphcheck.verify.reference import saved_model_program
from graphcheck.verify.session import Program, open_session
from tests.conftest import interpreter_or_skip
from tests.support import corpus
from tests.support.graphs import LFS_POINTER
from tests.support.paths import FIXTURES
from tests.support.protos import all_nodes

KERAS3 = FIXTURES / "keras3"


@pytest.fixture
def export(cli, real, tmp_path):
    def run(source, release, *flags):
        real("local"), real(release)
        where = ("-o", tmp_path / "out", "-t", release, "--to", "saved-model")
        return cli("reexport", source, *where, "--format", "json", *flags)

    return run


def served(worker, folder, feeds, key="serving_default"):
    """A signature's outputs by key, through the loader that Serving mirrors."""
    model = load_model(folder)
    signature = signatures_of(model)[key]
    with open_session(worker, saved_model_program(model, {}, lenient=False)) as session:
        fetches = [spec.name for spec in signature.outputs.values()]
        outcome = session.run(fetches, {signature.inputs[k].name: v for k, v in feeds.items()})
    assert outcome.ok, outcome.error
    return {key: outcome.outputs[spec.name] for key, spec in signature.outputs.items()}


def called(worker, folder, feeds, outputs, key="serving_default"):
    """The same through tf.saved_model.load."""
    with open_session(worker, Program(None, folder, ("serve",), signature=key)) as session:
        outcome = session.run(
            [f"out {k}" for k in outputs], {f"in {k}": v for k, v in feeds.items()}
        )
    assert outcome.ok, outcome.error
    return list(outcome.outputs.values())


@pytest.mark.parametrize("release", ["2.4.4", "1.15.5"])
@pytest.mark.parametrize(
    "name", corpus.model_ids(lambda m: m["id"].startswith("keras3") and m["entry"] == ".")
)
def test_todays_keras_models_load_in_old_releases(export, real, tmp_path, name, release):
    task = corpus.MODELS[name]["task"]
    report = export(corpus.entry_path(name), release).json
    assert (report["verification"]["status"], report["verification"]["ran_on"]) == (
        "passed",
        release,
    )
    feeds, folder = corpus.task_inputs(task), tmp_path / "out"
    corpus.assert_expected(task, served(real(release), folder, feeds).values())
    corpus.assert_expected(task, called(real(release), folder, feeds, task["outputs"]))


@pytest.mark.parametrize("release", ["2.4.4", "1.15.5", "1.4.0"])
def test_variables_stay_variables(export, real, tmp_path, release):
    report = export(KERAS3 / "saved_model", release).json
    assert report["verification"]["status"] == "passed"
    source, result = load_model(KERAS3 / "saved_model"), load_model(tmp_path / "out")
    assert result.checkpoint.tensors == source.checkpoint.tensors
    ops = {node.op for node in all_nodes(result.graph)}
    assert "VarHandleOp" in ops and "DisableCopyOnRead" not in ops
    assert (
        result.meta.HasField("object_graph_def") == (release != "1.4.0") != bool(report["warnings"])
    )
    feeds = {"image": np.random.RandomState(0).uniform(size=(2, 8, 8, 3))}
    old, new = (
        served(real(release), tmp_path / "out", feeds),
        served(real("local"), source.folder, feeds),
    )
    np.testing.assert_allclose(old["output_0"], new["output_0"], 1e-4)


@pytest.mark.parametrize("release", ["2.4.4", "1.4.0"])
def test_assets_and_every_signature_are_kept(export, real, tf2_models, tmp_path, release):
    assert export(tf2_models / "assets", release).json["verification"]["status"] == "passed"
    ids = served(real(release), tmp_path / "out", {"words": ["blue", "pink"]}, "ids")
    assert ids["output_0"].tolist() == [2, -1]
    assert served(real(release), tmp_path / "out", {"x": [[1, 1]]})["output_0"].tolist() == [[2, 3]]


def test_one_signature_can_be_kept_alone(export, tf2_models, tmp_path):
    assert export(tf2_models / "assets", "2.4.4", "--signature", "ids").exit_code == 0
    assert list(signatures_of(load_model(tmp_path / "out"))) == ["ids"]


def test_signatures_that_freezing_loses_are_named(export, tf2_models):
    (warning,) = export(tf2_models / "assets", "2.4.4", "--optimize").json["warnings"]
    assert warning.endswith("left out: ids.")
    chosen = export(tf2_models / "assets", "2.4.4", "--optimize", "--force", "--signature", "ids")
    assert chosen.json["warnings"] == []


def test_a_tensorflow_1_model_that_parses_examples(export, tf1_models, tmp_path):
    assert export(tf1_models / "examples", "1.4.0").json["verification"]["status"] == "passed"
    assert (tmp_path / "out" / "assets" / "words.txt").read_text() == "red\ngreen\nblue\n"


def test_what_cannot_be_legalised_is_refused(export, tmp_path):
    model = load_model(KERAS3 / "saved_model", weights=True)
    for node in all_nodes(model.graph):
        if node.op == "Softmax":
            node.op = "BesselY1"
        node.input[:] = [ref.replace(":softmax:", ":y:") for ref in node.input]
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "saved_model.pb").write_bytes(model.saved_model.SerializeToString())
    shutil.copytree(model.folder / "variables", tmp_path / "in" / "variables")
    ran = export(tmp_path / "in", "1.15.5")
    assert ran.exit_code == 1 and "BesselY1" in ran.json["error"]["message"]
    assert ran.json["error"]["oldest_reachable"].startswith("2.3.")
    assert not (tmp_path / "out").exists()


def test_a_frozen_graph_is_wrapped_for_serving(export, real, tmp_path):
    assert (
        export(FIXTURES / "detector" / "frozen.pb", "1.4.0").json["verification"]["status"]
        == "passed"
    )
    feeds = {"image_tensor": np.ones((1, 9, 9, 3), np.uint8)}
    outputs = served(real("1.4.0"), tmp_path / "out", feeds)
    (boxes,) = called(real("local"), tmp_path / "out", feeds, ["detection_boxes"])
    np.testing.assert_allclose(outputs["detection_boxes"], boxes, 1e-4)


def test_a_wrapped_graph_fills_its_tables_when_loaded(export, real, tf2_models, tmp_path):
    ran = export(tf2_models / "assets", "1.15.5", "--signature", "ids", "--outputs", "output_0")
    assert ran.exit_code == 0 and not (tmp_path / "out" / "assets").exists()
    assert served(real("1.15.5"), tmp_path / "out", {"words": ["green"]})["output_0"].tolist() == [
        1
    ]


@pytest.mark.parametrize(
    ("name", "release"),
    [("serving-hpt-tf1", "1.15.5"), ("serving-hpt-tf2", "1.15.5"), ("serving-hpt-tf2", "1.4.0")],
)
def test_shapeless_signatures_assets_and_a_compressed_index(
    export, real, shared, tmp_path, name, release
):
    report = export(corpus.entry_path(name), release).json
    assert report["verification"]["status"] == "passed"
    assert not any("fails on it" in warning for warning in report["warnings"])
    outputs = served(real(release), tmp_path / "out", {"x": [[4.0]] if "tf1" in name else [4.0]})
    assert outputs["y"].item() == (5 if "tf1" in name else 4)  # x / 2 + 3, and x / 2 + 2


@pytest.mark.parametrize("release", ["2.4.4", "1.15.5"])
def test_mutable_tables_keep_their_contents(export, real, tf2_models, tmp_path, release):
    assert export(tf2_models / "mutable", release, "--no-verify").exit_code == 0
    (found,) = called(real(release), tmp_path / "out", {"words": ["seldom"]}, ["output_0"])
    assert found.tolist() == [2]


def test_objects_keep_the_constants_that_no_signature_reads(export, real, tf2_models, tmp_path):
    assert export(tf2_models / "constant", "2.4.4", "--no-verify").json["warnings"] == []
    (result,) = called(real("2.4.4"), tmp_path / "out", {"x": np.float32([[2, 3]])}, ["output_0"])
    assert result.tolist() == [[2, 3]]


def test_groups_that_are_split_are_not_left_to_xla(export, tmp_path):
    script = (
        "import sys, keras; layers = [keras.Input((4, 4, 4)), keras.layers.Conv2D(4, 3, groups=2)];"
        "keras.Sequential(layers).export(sys.argv[1])"
    )
    subprocess.run([interpreter_or_skip("local").python, "-c", script, tmp_path / "in"], check=True)
    report = export(tmp_path / "in", "2.4.4").json
    # Left to XLA, they would pass too, and be warned of: tf.saved_model.load fails on them.
    assert (report["verification"]["status"], report["warnings"]) == ("passed", [])
    assert {"xla-marks", "groups"} <= {change["rewrite"] for change in report["changes"]}
    source, written = ((tmp_path / name / "saved_model.pb").read_bytes() for name in ("in", "out"))
    assert (b"_XlaMustCompile" in source, b"_XlaMustCompile" in written) == (True, False)


def test_dead_code_in_a_function_blocks_nothing(export, tf2_models):
    verification = export(tf2_models / "dead_dropout", "2.4.4").json["verification"]
    assert (verification["status"], verification["ran_on"]) == ("passed", "2.4.4")


@pytest.mark.parametrize(("content", "words"), [(None, "missing"), (LFS_POINTER, "Git LFS")])
def test_an_asset_that_did_not_come_along(cli, export, tf2_models, tmp_path, content, words):
    folder = shutil.copytree(tf2_models / "assets", tmp_path / "in")
    asset = folder / "assets" / "words.txt"
    asset.write_text(content) if content else asset.unlink()
    (verdict,) = cli("inspect", folder, "-t", "2.22", "--format", "json").json["targets"]
    (finding,) = verdict["findings"]
    assert (finding["rule"], finding["severity"]) == ("checkpoint-mismatch", "warning")
    assert words in finding["message"]
    assert cli("gate", folder, "-t", "2.22").exit_code == (2 if content else 1)
    for flags in ((), ("--signature", "ids", "--outputs", "output_0")):
        ran = export(folder, "2.4.4", "--no-verify", *flags)
        assert ran.exit_code == 2 and words in ran.json["error"]["message"]


def test_a_load_that_fails_for_want_of_an_asset_fails_everywhere(cli, tf2_models, tmp_path):
    folder = shutil.copytree(tf2_models / "assets", tmp_path / "in")
    (folder / "assets" / "words.txt").unlink()
    report = cli("inspect", folder, "--confirm", "--format", "json").json
    assert report["targets"][0]["findings"][0]["rule"] == "checkpoint-mismatch"
    assert (report["runs_on"], report["runs_after_reexport"], report["fix"]) == ([], [], None)
