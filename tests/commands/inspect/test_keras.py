import base64
import json
import marshal
import shlex
import shutil
import sys
from random import Random

import h5py
import pytest

import graphcheck
from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.checks.keras.rules import KERAS_RULES
from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.errors import TargetError
from graphcheck.formats.keras.file import KerasFile
from graphcheck.formats.keras.shapes import interface
from graphcheck.formats.loader import load_model
from graphcheck.targets.keras import catalog
from tests.support.graphs import GOOD
from tests.support.paths import FIXTURES

OLD, NEW = FIXTURES / "keras2/model.h5", FIXTURES / "keras3/model.keras"


def edited(path, kind=None, **settings):
    """The Keras 2 fixture, with its layer `value` changed."""
    shutil.copy(OLD, path)
    with h5py.File(path, "a") as file:
        config = json.loads(file.attrs["model_config"])
        [entry] = [layer for layer in config["config"]["layers"] if layer["name"] == "value"]
        if kind:
            entry.update(class_name=kind, config={"name": "value"})
        entry["config"].update(settings)
        file.attrs["model_config"] = json.dumps(config).encode()
    return path


def with_lambda(path, function):
    code = base64.b64encode(marshal.dumps(function.__code__)).decode()
    stored = {"function": [code, None, None], "function_type": "lambda"}
    return edited(path, "Lambda", **stored, output_shape=None, output_shape_type="raw")


def errors(path, target, **options):
    [verdict] = graphcheck.inspect(path, target, **options).targets
    return {(f.rule, f.attr or f.op, *f.nodes) for f in verdict.findings if f.severity == "error"}


def test_every_blocker_is_reported_with_its_layer(cli):
    ran = cli("inspect", OLD, "-t", "2.15", "-t", "keras:3.4", "--format", "json")
    verdicts = [(t["family"], t["version"], t["compatible"]) for t in ran.json["targets"]]
    assert verdicts == [("tensorflow", "2.15.1", True), ("keras", "3.4.1", False)]
    assert ran.exit_code == 1
    assert errors(OLD, "keras:3.4") == {
        ("unknown-argument", "time_major", "summary"),
        ("changed-meaning", "hard_sigmoid", "summary"),
    }
    model = ran.json["model"]
    assert [(s["name"], s["shape"]) for s in model["inputs"] + model["outputs"]] == [
        ("series", [None, 4, 3]),
        ("extra", [None, 2]),
        ("value", [None, 1]),
        ("kind", [None, 3]),
    ]
    assert shlex.split(ran.json["fix"])[3:] == [
        *("--to", "keras", "-t", "keras:3.4", "-o", "model.keras3.4.keras")
    ]


def test_all_gives_the_range():
    inspection = graphcheck.inspect(NEW, "all")
    assert [verdict.name for verdict in inspection.targets] == list(catalog.names())
    assert {"2.22.0", "keras:3.16.0"} <= set(inspection.runs_on)
    assert not {"2.15.1", "keras:2.3.1"} & set(inspection.runs_on)
    assert errors(NEW, "1.2") == {("keras-format", None)}


def test_a_re_export_is_offered_for_keras_2():
    assert "--to keras -t 2.15 -o model.tf2.15.h5" in graphcheck.inspect(NEW, "2.15").fix


def test_keras_goes_by_the_name_of_a_file(tmp_path):
    renamed = shutil.copy(OLD, tmp_path / "old.keras")
    assert not errors(renamed, "2.4")
    assert ("keras-format", "h5_named_keras") in errors(renamed, "2.22")


def test_custom_objects(tmp_path):
    path = edited(tmp_path / "m.h5", "mine>Doubled")
    assert errors(path, "2.15") == {("custom-object", "mine>Doubled", "value")}
    assert graphcheck.inspect(path, "2.15").fix is None
    assert not errors(path, "2.15", allow_ops="Doubled")


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the bytecode is this Python's")
def test_lambdas(tmp_path):
    path = with_lambda(tmp_path / "m.h5", lambda x: x * 2)
    assert not errors(path, "2.15")
    assert errors(path, "2.4") == {("lambda-bytecode", "Lambda", "value")}
    assert ("lambda-unsafe", "Lambda", "value") in errors(path, "2.22")
    path = with_lambda(tmp_path / "n.h5", lambda x: Random(x))
    assert errors(path, "2.15") == {("custom-object", "Lambda", "value")}


def test_text_where_an_old_keras_expects_bytes(tmp_path):
    path = shutil.copy(OLD, tmp_path / "m.h5")
    with h5py.File(path, "a") as file:
        file.attrs["model_config"] = json.dumps(load_model(OLD).keras.config)
    assert ("h5py-version", None) in errors(path, "2.3")
    assert not errors(path, "2.15")


def test_weights_that_are_listed_but_absent(tmp_path):
    path = shutil.copy(OLD, tmp_path / "m.h5")
    with h5py.File(path, "a") as file:
        del file[load_model(OLD).keras.layer_arrays["kind"][0]]
    assert errors(path, "2.15") == {("keras-weights-mismatch", None, "kind")}


@pytest.mark.parametrize("path", [OLD, NEW])
def test_a_malformed_config_is_judged_without_a_crash(path):
    text, random = json.dumps(load_model(path).keras.config), Random(0)
    for _ in range(150):
        config = json.loads(text)
        places = [(config["config"], key) for key in config["config"]]
        for holder, key in places:
            item = holder[key]
            if isinstance(item, dict | list):
                places += [
                    (item, k) for k in (item if isinstance(item, dict) else range(len(item)))
                ]
        for holder, key in random.sample(places, 12):
            holder[key] = random.choice([None, 1, "x", [], {}, [[]], {"class_name": []}])
        subject = KerasSubject(KerasFile("h5", "2.4.0", config))
        interface(subject.layers[0])
        findings = KerasJudge(subject).findings(catalog.release("2.22"))
        assert {finding.rule for finding in findings} <= KERAS_RULES.keys()


@pytest.mark.parametrize("form", ["text", "markdown", "html", "sarif", "junit", "github"])
def test_every_format(cli, form):
    ran = cli("inspect", OLD, "-t", "2.3", "-t", "keras:3.4", "--format", form)
    assert ran.exit_code == 1
    assert "hard_sigmoid" in ran.stdout.replace("\\", "") and "Keras 3.4.1" in ran.stdout


def test_gate_with_graphs_weights_and_a_baseline(cli, project):
    weights = (FIXTURES / "keras2/weights.h5").read_bytes()
    root = project({"m/a.h5": OLD.read_bytes(), "m/b.pb": GOOD, "m/w.h5": weights})
    assert cli("gate", "m", "-t", "2.15").exit_code == 0
    gate = ("gate", "m", "-t", "2.15", "-t", "keras:3.4", "--format", "json")
    statuses = {model["path"]: model["status"] for model in cli(*gate).json["models"]}
    assert statuses == {"m/a.h5": "failed", "m/b.pb": "passed"}
    assert cli(*gate, "--write-baseline", "base.json").exit_code == 0
    assert cli(*gate, "--baseline", "base.json").exit_code == 0
    edited(root / "m/a.h5", activation="mish")
    [lost] = cli(*gate, "--baseline", "base.json").json["models"][0]["regressions"]
    assert lost["rule"] == "lost-release"


def test_a_graph_has_no_keras_target():
    with pytest.raises(TargetError, match="release of Keras"):
        graphcheck.inspect(FIXTURES / "keras3/frozen.pb", "keras:3.4")


def test_confirm(real, tmp_path):
    target = str(real("2.4.4").interpreter.python)
    [verdict] = graphcheck.inspect(OLD, target, confirm=True).targets
    assert verdict.executed and verdict.compatible
    resized = edited(tmp_path / "m.h5", units=7)  # which only the real one notices
    assert not errors(resized, target) and errors(resized, target, confirm=True)
    [verdict] = graphcheck.inspect(
        with_lambda(tmp_path / "n.h5", lambda x: x), target, confirm=True
    ).targets
    assert not verdict.executed and "--allow-code" in verdict.notes[-1]
