"""Targets that are not Python's TensorFlow: Serving, bindings, images, Keras and the converters."""

import shlex
import zipfile
from xml.etree import ElementTree

import pytest

import graphcheck
from graphcheck.cli.reexport import _implied_form
from graphcheck.report.reexport import report_lines
from graphcheck.report.terminal import plain
from graphcheck.results.export import Export
from graphcheck.results.verification import Verification
from graphcheck.targets.keras import catalog as keras_catalog
from graphcheck.versions import releases_text
from tests.commands.explain.samples import WHERE_ATTR
from tests.support.json_schema import validate
from tests.support.paths import FIXTURES

OLD, NEW = FIXTURES / "keras2/model.h5", FIXTURES / "keras3/model.keras"
FROZEN, SAVED = FIXTURES / "keras3/frozen.pb", FIXTURES / "keras3/saved_model"
DETECTOR = FIXTURES / "detector/frozen.pb"
MIXED = ("-t", "tflite", "-t", "keras:3.4", "-t", "onnx", "-t", "2.16", "-t", "2.15")
SERVING = "tensorflow/serving:2.15.0"
LOG = "ValueError: Unrecognized keyword arguments passed to GRU: {'time_major': False}"


def notes(inspection):
    return " ".join(note for verdict in inspection.targets for note in verdict.notes)


def flags(command):
    return " ".join(shlex.split(command)[3:])


@pytest.mark.parametrize("form", ["onnx", "tflite"])
def test_a_keras_file_is_not_written_for_a_converter(cli, form):
    ran = cli("reexport", OLD, "--to", "keras", "-t", form, "--dry-run")
    assert ran.exit_code == 2
    assert f"Use --to {form}" in ran.stderr
    assert flags(graphcheck.explain(text=LOG, model=OLD, target=form).diagnoses[0].command) == (
        f"--to {form}"
    )


def test_explain_takes_a_release_of_keras(tmp_path):
    with zipfile.ZipFile(tmp_path / "k2.zip", "w") as archive:
        archive.write(OLD, "model.h5")
    found = graphcheck.explain(text=LOG, model=tmp_path / "k2.zip", target="keras:3.4")
    assert flags(found.diagnoses[0].command) == "--to keras -t keras:3.4"


@pytest.mark.parametrize("model", [OLD, FIXTURES / "detector/frozen.pb"])
@pytest.mark.parametrize("targets", [[SERVING], ["2.15", SERVING]])
def test_serving_is_said_to_load_only_saved_models(model, targets):
    inspection = graphcheck.inspect(model, targets)
    assert inspection.compatible
    assert "loads only SavedModels" in notes(inspection)
    assert "--to saved-model" in notes(inspection)
    assert "SavedModel" not in notes(graphcheck.inspect(model, "tensorflow/tensorflow:2.15.0"))


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_gate_says_so_too(cli, form):
    ran = cli("gate", OLD, "-t", SERVING, "--format", form)
    assert ran.exit_code == 0
    assert "loads only SavedModels" in ran.stdout


def test_a_binding_loads_graphs_but_no_keras_file(tmp_path):
    pom = tmp_path / "pom.xml"
    pom.write_text(
        "<project><dependencies><dependency><groupId>org.tensorflow</groupId><artifactId>"
        "tensorflow-core-api</artifactId><version>1.0.0</version></dependency></dependencies>"
        "</project>"
    )
    assert "does not load Keras files" in notes(graphcheck.inspect(NEW, pom))
    assert "cannot load" not in notes(graphcheck.inspect(FROZEN, pom))


@pytest.mark.parametrize("model", [SAVED, NEW, FROZEN])
def test_the_fix_for_serving_is_a_saved_model(model):
    inspection = graphcheck.inspect(model, "tensorflow/serving:1.12.0")
    assert flags(inspection.fix).startswith("-t 1.12.0 --to saved-model")
    assert ("cannot load" in notes(inspection)) == (model != SAVED)


def test_another_form_for_serving_is_warned_of():
    export = graphcheck.reexport(FROZEN, targets=SERVING, dry_run=True)
    assert any("--to saved-model" in warning for warning in export.warnings)


def test_a_keras_without_op_layers_gets_a_frozen_graph():
    inspection = graphcheck.inspect(NEW, "1.4")
    assert flags(inspection.fix) == "-t 1.4 -o model.tf1.4.pb"
    with_lambda = graphcheck.inspect(FIXTURES / "keras1/tensorflow.h5", "1.12")
    assert flags(with_lambda.fix) == "-t 1.12 --allow-code -o tensorflow.tf1.12.pb"
    assert "2.4.4" in inspection.runs_after_reexport
    assert not {"1.4.1", "keras:2.3.1"} & {*inspection.runs_after_reexport}


@pytest.mark.parametrize(
    ("other", "end"), [("1.4", "-t 1.4 -o model.tf1.4.pb`"), ("2.4", "-t 2.4 -o model.tf2.4.h5`")]
)
def test_a_target_that_the_fix_leaves_out_gets_its_own(other, end):
    inspection = graphcheck.inspect(NEW, [other, "keras:3.4"])
    assert "-t keras:3.4" in inspection.fix
    assert "an export of its own" in notes(inspection)
    assert end in notes(inspection)


def test_an_image_keeps_its_keras():
    assert "build date" in notes(graphcheck.inspect(NEW, "tensorflow/tensorflow:2.16.1"))
    assert "which pip installs" in notes(graphcheck.inspect(NEW, "tensorflow==2.16.1"))


def test_a_release_of_keras_implies_its_form():
    assert _implied_form("m.keras", "", ("keras:3.4",)) == "keras"
    assert _implied_form("m.keras", "m.pb", ("keras:3.4",)) == "frozen"
    assert _implied_form("m.keras", "", ("2.15",)) == "frozen"


@pytest.mark.parametrize(
    ("arguments", "step"),
    [
        (("compare", NEW, "-t", "2.15", "-t", "keras:3.4"), "--confirm"),
        (("targets", "diff", "keras:3.4", "keras:3.5"), "inspect"),
        (("reexport", NEW, "--to", "frozen", "-t", "keras:3.4"), "--to keras"),
    ],
)
def test_where_keras_is_no_target_the_next_step_is_named(cli, arguments, step):
    ran = cli(*arguments)
    assert ran.exit_code == 2
    assert step in " ".join(ran.stderr.split())


def test_the_report_of_a_keras_export():
    verification = Verification("passed", ran_on="2.22.0", not_run_on=("keras:3.4.1",))
    export = Export(
        "a.h5", "b.keras", "keras", True, ("keras:3.4.1",), (), (), (), (), verification
    )
    text = str(report_lines(export))
    assert "saved anew" in text
    assert "Not installed here: Keras 3.4.1." in text


def test_markdown_counts_layers(cli):
    assert "1 layer: " in cli("gate", OLD, "-t", "keras:3.4", "--format", "markdown").stdout


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("onnx:15 onnx:9 tflite:2.22.0", "ONNX opset 9, ONNX opset 15, TFLite 2.22.0"),
        ("keras:3.4.1 2.15.1 2.14.1 onnx:15", "2.14 – 2.15, Keras 3.4, ONNX opset 15"),
        ("keras:2.3.1 keras:3.0.5", "Keras 2.3, 3.0"),  # 2.4 to 2.15 lie between
        ("keras:3.4.1", "Keras 3.4.1"),
    ],
)
def test_no_number_is_listed_under_another_family(names, text):
    assert releases_text(names.split(), keras_catalog.names()) == text


@pytest.mark.parametrize("command", ["inspect", "gate"])
@pytest.mark.parametrize("form", ["text", "markdown", "html", "github", "junit", "sarif"])
def test_every_format_names_the_families_of_a_finding(cli, command, form):
    ran = cli(command, OLD, *MIXED, "--format", form)
    assert "n TensorFlow 2.16, Keras 3.4" in " ".join(ran.stdout.split())


def test_every_target_of_a_mix_has_its_title_and_mark(cli):
    def report(form):
        return cli("gate", OLD, *MIXED, "--format", form).stdout

    markdown = report("markdown")
    assert "| TensorFlow 2.15.1 | 2.16.2 | Keras 3.4.1 | ONNX opset 15 | TFLite 2." in markdown
    assert "| ✅ | 🔧 | 🔧 | ✅ | ✅ |" in markdown
    assert "✅ runs or can be converted," in markdown
    assert "ONNX opset 15: <b>can be converted</b>" in report("html")
    cases = ElementTree.fromstring(report("junit")).iter("testcase")
    failed = {case.get("name") for case in cases if case.find("failure") is not None}
    assert failed == {"TensorFlow 2.16.2", "Keras 3.4.1"}


def test_a_narrow_matrix_has_each_family_above_its_columns(cli, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    monkeypatch.setenv("COLUMNS", "80")
    ran = cli("gate", "keras2/model.h5", *MIXED, "-t", "keras:2.3", "-t", "onnx:9")
    assert (
        "     TensorFlow Keras ONNX opset TFLite\n"
        "     2.         2. 3.            2.\n"
        "     15 16      3  4  9 15       22\n"
        "FAIL ✓  ~       ~  ~  ✓ ✓        ✓      keras2/model.h5\n"
    ) in ran.stdout


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_note_on_one_of_several_models_names_it(cli, monkeypatch, form):
    monkeypatch.chdir(FIXTURES)
    models = ("keras3/model.keras", "keras3/frozen.pb")
    ran = cli("gate", *models, "-t", "1.4", "-t", "2.15.0", "--format", form)
    text = " ".join(ran.stdout.replace("\\", "").split())
    assert "keras3/model.keras: TensorFlow 1.4.1 has no layers" in text
    assert "keras3/model.keras: TensorFlow 1.4.1 needs an export of its own" in text
    assert f"{'note:' if form == 'text' else '>'} 2.15.0 is judged by" in text


def test_releases_without_op_layers_share_a_note():
    assert notes(graphcheck.inspect(NEW, "all")).count("TensorFlow 1.4 – 1.13 has no layers") == 10


@pytest.mark.parametrize(("family", "title"), [("onnx", "ONNX opset 15"), ("tflite", "TFLite 2.")])
def test_explain_forecasts_for_a_converter(cli, family, title):
    arguments = ("explain", "--model", DETECTOR, "-t", family)
    text = cli(*arguments, stdin=WHERE_ATTR.encode()).stdout
    assert f"predicted for the model on {title}" in text
    assert "right model" not in text
    assert "The log is TensorFlow's" in text
    document = cli(*arguments, "--format", "json", stdin=WHERE_ATTR.encode()).json
    validate(document, "explain")
    assert document["next_family"] == family


def test_explain_leads_from_a_keras_file_to_inspect():
    (note,) = graphcheck.explain(text=LOG, model=OLD, target="keras:3.4").notes
    assert flags(note.split("`")[1]) == "-t keras:3.4"


def test_the_report_says_which_keras_ran_the_result():
    targets = ("keras:3.4.1", "keras:3.5.0")
    verification = Verification(
        "passed", ran_on="2.16.2", reference_ran_on="2.22.0", not_run_on=targets[1:]
    )
    export = Export("a.h5", "b.keras", "keras", True, targets, (), (), (), (), verification)
    text = " ".join(plain(report_lines(export)).split())
    assert "verified in TensorFlow 2.16.2 with Keras 3.4: " in text
    assert "(run in TensorFlow 2.22.0)" in text
    assert "The result ran in TensorFlow 2.16.2 with Keras 3.4;" in text


def test_a_folder_does_not_hide_the_converter_of_its_name(tmp_path, monkeypatch):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "graphcheck.toml").write_text('targets = ["onnx"]')
    monkeypatch.chdir(tmp_path)
    models = graphcheck.gate([OLD, DETECTOR]).models
    assert [model.inspection.targets[0].name for model in models] == ["onnx:15", "onnx:15"]
