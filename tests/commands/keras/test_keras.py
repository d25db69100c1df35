import json
import shutil
import zipfile

import numpy as np
import pytest

from tests.support import corpus
from tests.support.paths import FIXTURES, ROOT

SCRIPTS = ROOT / "tests" / "support" / "scripts"
TF1, TF2 = SCRIPTS / "tf1_models.py", SCRIPTS / "tf2_models.py"
KERAS2 = FIXTURES / "keras2"


def source_names(ran, ports):
    return [port["source"] for port in ran.json[ports]]


def refusal(ran):
    assert ran.exit_code == 1, ran.stdout
    return ran.json["error"]["message"]


@pytest.mark.parametrize(
    "name", corpus.model_ids(lambda m: m.get("task") and m["entry"].endswith((".h5", ".keras")))
)
def test_real_keras_files_give_their_values(export, outputs_of, name):
    task = corpus.MODELS[name]["task"]
    ran = export(corpus.entry_path(name))
    corpus.assert_expected(task, outputs_of(ran, *corpus.task_inputs(task).values()))
    assert ran.json["verification"]["status"] == "passed"


def test_keras_order_is_kept_and_weights_alone_give_the_same(export, outputs_of):
    values = np.linspace(-3, 3, 12).reshape(1, 4, 3), [[1, 2]]
    whole = export(KERAS2 / "model.h5")
    expected = outputs_of(whole, *values)
    assert source_names(whole, "inputs") == ["series", "extra"]
    assert source_names(whole, "outputs") == ["value", "kind"]
    # The function says tf.keras, and Keras 3's hard_sigmoid would give other numbers.
    built = export(KERAS2 / "weights.h5", "--model-fn", f"{FIXTURES}/scripts/keras2.py:build")
    np.testing.assert_allclose(np.hstack(outputs_of(built, *values)), np.hstack(expected), 1e-5)


def test_the_content_of_a_file_counts_not_its_name(export, tmp_path):
    renamed = shutil.copyfile(FIXTURES / "keras3" / "model.keras", tmp_path / "model.bin")
    assert export(renamed).json["verification"]["status"] == "passed"


def test_exporting_again_gives_the_same_bytes(cli, real, tmp_path):
    real("local")
    outputs = [tmp_path / f"{turn}.pb" for turn in range(2)]
    for output in outputs:
        cli("reexport", FIXTURES / "keras3" / "model.keras", "--no-verify", "-o", output)
    assert outputs[0].read_bytes() == outputs[1].read_bytes()


def test_dicts_of_inputs_and_outputs(export, outputs_of, tf2_models):
    ran = export(tf2_models / "dicts.keras")
    given = {"a": [[5.0]], "b": [[3.0]]}
    values = outputs_of(ran, *(given[key] for key in source_names(ran, "inputs")))
    assert dict(zip(source_names(ran, "outputs"), values, strict=True)) == {
        "minus": 2,
        "double": 10,
    }


def test_a_lookup_layer_keeps_its_vocabulary(export, outputs_of, tf2_models):
    ran = export(tf2_models / "lookup.keras")
    (vectors,) = outputs_of(ran, [["red"], ["blue"], ["pink"], ["grey"]])
    assert len(np.unique(vectors, axis=0)) == 3 and (vectors[2] == vectors[3]).all()
    assert ran.json["verification"]["status"] == "passed"


def test_a_stateful_rnn_is_proved_from_its_saved_state(export, tf2_models):
    assert export(tf2_models / "stateful.keras").json["verification"]["status"] == "passed"


@pytest.mark.parametrize("name", ["lambda.keras", "lambda.h5"])
def test_a_lambda_runs_only_when_allowed(export, outputs_of, tf2_models, name):
    mark = tf2_models / "mark"
    mark.unlink(missing_ok=True)
    assert "Lambda" in refusal(export(tf2_models / name))
    assert not mark.exists()
    assert outputs_of(export(tf2_models / name, "--allow-code"), [[1, 2]])[0].tolist() == [[2, 4]]
    assert mark.exists()


@pytest.mark.parametrize(
    "activation",
    [
        {"module": "builtins", "class_name": "function", "config": "print"},
        {"module": "math", "class_name": "function", "config": "sqrt"},
        {"module": "keras.utils", "class_name": "function", "config": "to_categorical"},
        {"class_name": "TFOpLambda", "config": {"function": "io.read_file"}},
        {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
    ],
)
def test_code_that_is_only_named_is_refused_too(export, tmp_path, activation):
    edited = with_last_layer(tmp_path, lambda layer: layer["config"].update(activation=activation))
    assert "would run code" in refusal(export(edited))


def test_a_custom_layer_points_to_model_fn(export, tmp_path):
    ran = export(
        with_last_layer(tmp_path, lambda layer: layer.update(class_name="Mine", module=None))
    )
    assert "Mine" in refusal(ran) and "--model-fn" in ran.json["error"]["hint"]


def with_last_layer(tmp_path, edit):
    path = tmp_path / "edited.keras"
    with (
        zipfile.ZipFile(FIXTURES / "keras3" / "model.keras") as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        config = json.loads(old.read("config.json"))
        edit(config["config"]["layers"][-1])
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    return path


def test_weights_alone_ask_for_model_fn(export, tf2_models):
    for source in (KERAS2 / "weights.h5", tf2_models / "scale" / "ckpt"):
        assert "--model-fn" in export(source).json["error"]["hint"]


def test_keras_3_weights(export, outputs_of, tf2_models):
    ran = export(tf2_models / "dense.weights.h5", "--model-fn", f"{TF2}:dense")
    np.testing.assert_allclose(
        outputs_of(ran, [[1, 1]])[0], np.load(tf2_models / "dense.npy"), 1e-5
    )


@pytest.mark.parametrize(
    ("weights", "function", "expected"),
    [("scale", "Scale", [[2, 3]]), ("two", "averaged_scale", [[4, 5]])],
)
def test_a_module_is_found_in_its_checkpoint(
    export, outputs_of, tf2_models, weights, function, expected
):
    ran = export(tf2_models / weights / "ckpt", "--model-fn", f"{TF2}:{function}")
    assert outputs_of(ran, [[1, 1]])[0].tolist() == expected


@pytest.mark.parametrize(
    ("weights", "function", "message"),
    [
        ("dense.weights.h5", "deeper", "does not fit"),
        ("dense.weights.h5", "shallower", "has no variables"),
        ("dense.weights.h5", "drifting", "own call"),
        ("scale/ckpt", "ScaleAndShift", "shift"),
        ("scale/ckpt", "Counting", "count"),
        ("two/ckpt", "Scale", "averaged, net"),
    ],
)
def test_a_function_that_builds_another_model_is_refused(
    export, tf2_models, tmp_path, weights, function, message
):
    assert message in refusal(export(tf2_models / weights, "--model-fn", f"{TF2}:{function}"))
    assert not (tmp_path / "out.pb").exists()


def test_a_subclassed_keras_2_model_takes_its_inputs_from_input_shape(export, shared):
    arguments = (corpus.entry_path("deepdamper-objckpt"), "--model-fn", f"{TF2}:Damper")
    assert "--input-shape" in export(*arguments).json["error"]["hint"]
    ran = export(*arguments, "--input-shape", "x=1,8")
    assert ran.json["verification"]["status"] == "passed"


def test_a_tensorflow_1_builder(export, outputs_of, tf1_models, tmp_path):
    for file in (tf1_models / "plain").glob("model.[id]*"):
        shutil.copy(file, tmp_path)
    ran = export(tmp_path / "model", "--model-fn", f"{TF1}:linear")
    assert outputs_of(ran, [[1, 10]])[0].tolist() == [[21]]
    assert "absent" in refusal(export(tmp_path / "model", "--model-fn", f"{TF1}:wider"))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("dense", "module:function"),
        ("absent.py:f", "does not exist"),
        (f"{TF2}:dens", "'dense'"),
        ("os:getcwd", "returned a str"),
    ],
)
def test_bad_model_functions(export, tf2_models, function, words):
    ran = export(tf2_models / "dense.weights.h5", "--model-fn", function)
    assert ran.exit_code == 2 and words in ran.stderr
