"""Exports of small models, against what the TensorFlow that built them computed."""

import shutil

import numpy as np
import pytest

import graphcheck
from graphcheck.ir import walk
from graphcheck.ir.read import find_values, read_graph
from graphcheck.ir.write import to_proto
from graphcheck.schema import GraphDef
from graphcheck.targets.facts import newest_definition
from graphcheck.verify import proof

X = np.random.RandomState(0).uniform(-1, 1, (4, 3)).astype(np.float32)
WORDS = np.array(["b", "zz", "c", "a"], object)
OUT = ("--outputs", "out")


def assert_as_built(actual, folder):
    np.testing.assert_allclose(actual, np.load(folder / "expected.npy"), rtol=1e-4, atol=1e-5)


def ops_of(exported):
    graph = read_graph(GraphDef.FromString(exported.path.read_bytes()), newest_definition)
    return {node.op for node in graph.all_nodes()}


@pytest.mark.parametrize(
    "name",
    [
        *("renamed_keys", "partitioned_and_sharded", "format_v1", "many_types", "local_variable"),
        *("ref_loop", "resource_loop", "functional_loop"),
    ],
)
def test_variables_of_every_kind(export, v1_models, name):
    result = export(v1_models / name / "model.ckpt", *OUT)
    assert result.status == "passed"
    assert not [op for op in ops_of(result) if "Var" in op or "Ref" in op or "Resource" in op]
    assert_as_built(result.run(X)[0], v1_models / name)


def test_graph_without_meta_or_saver(export, v1_models, tmp_path):
    from google.protobuf import text_format

    from graphcheck.schema import MetaGraphDef

    folder = shutil.copytree(v1_models / "plain", tmp_path / "copy")
    meta = MetaGraphDef.FromString((folder / "model.ckpt.meta").read_bytes())
    (folder / "model.ckpt.meta").unlink()
    graph = read_graph(meta.graph_def, newest_definition)
    walk.prune(graph, find_values(graph, ["out"]))
    (tmp_path / "g.pbtxt").write_text(text_format.MessageToString(to_proto(graph)))
    result = export(folder / "model.ckpt", "--graph", tmp_path / "g.pbtxt")
    assert (result.status, result.outputs) == ("passed", ["out:0"])
    assert_as_built(result.run(X)[0], folder)


@pytest.mark.parametrize(
    "name",
    [
        *("inverted_flag", "flag_that_defaults_to_training", "flag_in_a_variable"),
        *("functional_flag", "dropout_rates", "rate_from_flag_in_loop"),
    ],
)
def test_flags_and_rates_are_known_by_their_wiring(export, v1_models, name):
    result = export(v1_models / name / "model.ckpt", *OUT)
    assert (result.inputs, result.status, result.warnings) == (["x:0"], "passed", "")
    assert ops_of(result).isdisjoint({"RandomUniform", "If", "SquaredDifference"})
    assert "loop" in name or "Switch" not in ops_of(result)
    assert_as_built(result.run(X)[0], v1_models / name)


def test_another_boolean_stays_an_input_unless_set(export, v1_models):
    folder = v1_models / "ordinary_switch"
    result = export(folder / "model.ckpt", *OUT)
    assert result.inputs == ["x:0", "negate:0"]
    assert_as_built(-result.run(X, False)[0], folder)
    result = export(folder / "model.ckpt", *OUT, "--set", "negate=True")
    assert (result.inputs, result.status) == (["x:0"], "passed")
    assert_as_built(result.run(X)[0], folder)


def test_set_and_inputs_override_a_recognised_rate(export, v1_models):
    source = v1_models / "dropout_rates" / "model.ckpt"
    result = export(source, *OUT, "--set", "p=0.5")
    assert "TRAINING MODE" in result.warnings
    assert result.status == "inconclusive"
    assert (result.run(np.ones((50, 3), np.float32))[0] == 0).any()
    result = export(source, *OUT, "--inputs", "p", "--no-verify")
    assert result.inputs == ["p:0", "x:0"]
    assert_as_built(result.run(np.float32(1), X)[0], source.parent)


def test_set_replaces_a_variable(export, v1_models):
    result = export(v1_models / "plain" / "model.ckpt", *OUT, "--set", "w=0", "--set", "b=[1,2,3]")
    np.testing.assert_array_equal(result.run(X)[0], [[1, 2, 3]] * 4)


@pytest.mark.parametrize("name", ["wired_fused", "wired_by_constant", "wired_by_hand"])
def test_built_in_training_mode_is_converted_only_on_request(export, v1_models, name):
    source = v1_models / name / "model.ckpt"
    result = export(source, *OUT)
    assert "TRAINING MODE" in result.warnings
    assert result.status == "inconclusive"
    result = export(source, *OUT, "--inference")
    assert (result.status, result.warnings, result.outputs) == ("passed", "", ["out:0"])
    assert_as_built(result.run(X)[0], source.parent)


def test_batch_statistics_without_averages_cannot_be_converted(failure, v1_models):
    error = failure(1, v1_models / "no_moving_averages" / "model.ckpt", *OUT, "--inference")
    assert "cannot convert batch normalisation" in error["text"]


def test_inference_is_not_offered_where_it_would_be_refused(cli, v1_models):
    source = v1_models / "no_moving_averages" / "model.ckpt"
    ran = cli("reexport", source, *OUT, "-t", "1.15", "--dry-run", "--format", "json")
    (warning,) = ran.json["warnings"]
    assert "no moving averages" in warning
    assert "--inference" not in warning


@pytest.mark.parametrize(
    ("name", "outputs"), [("averaged_tower", ["out", "raw"]), ("target_network", ["out"])]
)
def test_averages_in_use_and_target_networks_get_no_warning(v1_models, tmp_path, name, outputs):
    source = v1_models / name / "model.ckpt"
    result = graphcheck.reexport(source, tmp_path / "x.pb", outputs=outputs, verify=False)
    assert not result.warnings


def test_only_outputs_that_a_draw_reaches_are_excused(export, v1_models, monkeypatch):
    excused, verify = [], proof.Prover

    def spy(source, result, *others):
        excused.extend(result.drawn)
        return verify(source, result, *others)

    monkeypatch.setattr(proof, "Prover", spy)
    export(v1_models / "partly_random" / "model.ckpt", *OUT, "--outputs", "sample")
    assert excused == ["sample:0"]


def test_a_signature_may_name_an_unread_copy_of_its_input(export, v1_models):
    result = export(v1_models / "signature_of_copies" / "saved")
    assert [port["source"] for port in result.report["inputs"]] == ["features"]
    assert (result.status, result.warnings) == ("passed", "")
    np.testing.assert_allclose(result.run(X)[0], X * 2)


def test_moving_averages_of_weights(export, failure, v1_models):
    source = v1_models / "averaged" / "model.ckpt"
    result = export(source, *OUT)
    assert "--ema" in result.warnings
    assert not np.allclose(result.run(X)[0], X * 2)
    result = export(source, *OUT, "--ema")
    assert (result.status, result.warnings) == ("passed", "")
    assert_as_built(result.run(X)[0], source.parent)
    assert "no moving averages" in failure(1, v1_models / "plain" / "model.ckpt", "--ema")["text"]


def three_steps(result):
    state_port = result.report["outputs"][1]
    assert state_port["state_of"] == result.inputs[1]
    assert result.report["inputs"][1]["optional"]
    steps, state = [], []
    for _ in range(3):
        out, *state = result.run(X, *state)
        steps.append(out)
    return steps


@pytest.mark.parametrize(
    "name", ["ref_state", "resource_state", "state_updated_aside", "state_read_after_update"]
)
def test_state_becomes_an_input_and_an_output(export, v1_models, name):
    result = export(v1_models / name / "model.ckpt", *OUT)
    assert result.status == "passed"
    assert_as_built(three_steps(result), v1_models / name)


def test_state_of_a_saved_model(export, v2_models):
    result = export(v2_models / "state")
    assert result.status == "passed"
    assert_as_built(three_steps(result), v2_models / "state")


@pytest.mark.parametrize(
    ("name", "source", "loses_preprocessing"),
    [("queue", "batch:0", True), ("second_output_of_iterator", "IteratorGetNext:1", False)],
)
def test_pipelines_become_placeholders(export, v1_models, name, source, loses_preprocessing):
    result = export(v1_models / name / "model.ckpt", *OUT)
    assert [(p["source"], p["shape"]) for p in result.report["inputs"]] == [(source, [None, 3])]
    assert ("preprocessing" in result.warnings) == loses_preprocessing
    assert result.status == "passed"
    assert_as_built(result.run(X)[0], v1_models / name)


def test_inputs_cuts_anywhere(export, v1_models):
    result = export(v1_models / "dropout_rates" / "model.ckpt", *OUT, "--inputs", "MatMul")
    assert (result.inputs, result.status) == (["MatMul:0"], "passed")
    np.testing.assert_array_equal(result.run(X)[0], X)


@pytest.mark.parametrize("name", ["vocabulary", "mutable_table"])
@pytest.mark.parametrize("generation", [1, 2])
def test_tables_need_no_files(export, v1_models, v2_models, tmp_path, generation, name):
    folder = shutil.copytree((v1_models, v2_models)[generation - 1] / name, tmp_path / "moved")
    result = export(*([folder / "model.ckpt", *OUT] if generation == 1 else [folder]))
    assert (result.status, result.report["init"]) == ("passed", ["init_all_tables"])
    assert not [op for op in ops_of(result) if "File" in op or "Restore" in op]
    assert_as_built(result.run(WORDS)[0], folder)


def test_a_shared_table_is_filled_once(export, v1_models):
    result = export(v1_models / "twin_tables" / "model.ckpt", *OUT, "--no-verify", release="1.4.0")
    assert_as_built(result.run(WORDS)[0], v1_models / "twin_tables")


@pytest.mark.parametrize(
    ("name", "flags"),
    [("control_flow", ()), ("read_asset", ()), ("training_mode", ["--inference"])],
)
def test_saved_models(export, v2_models, name, flags):
    result = export(v2_models / name, *flags)
    assert [p["source"] for p in result.report["inputs"] + result.report["outputs"]] == ["x", "out"]
    assert result.status == "passed"
    assert_as_built(result.run(X)[0], v2_models / name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("callback", "python-callback"),
        ("unsaved_variable", "lacks 1 variable that the outputs need: forgotten"),
        ("state_in_a_loop", "updated inside a loop"),
    ],
)
def test_refusals(failure, v1_models, name, cause):
    error = failure(1, v1_models / name / "model.ckpt", *OUT)
    assert cause in error["message"]
    assert "--outputs" in error["hint"]


def test_the_way_round_a_callback_works(export, v1_models):
    assert export(v1_models / "callback" / "model.ckpt", "--outputs", "before").status == "passed"


@pytest.mark.parametrize(
    ("name", "outputs"),
    [
        ("towers", ["dense_1/BiasAdd:0", "scores:0"]),
        ("teacher_forcing", ["dense_1/BiasAdd:0", "predictions:0"]),
        ("loss_in_a_branch", ["dense/BiasAdd:0", "scores:0"]),
    ],
)
def test_predictions_are_told_from_what_only_training_needs(export, v1_models, name, outputs):
    result = export(v1_models / name / "model.ckpt")
    assert (result.outputs, len(result.inputs), result.status) == (outputs, 1, "passed")


def test_an_rnn_that_stops_before_the_end_of_its_input_runs_on_1_4(export, v1_models):
    folder = v1_models / "short_sequences"
    result = export(folder / "model.ckpt", *OUT, "--no-verify", release="1.4.0")
    values = {"x:0": X, "y:0": np.int32([2, 1, 0, 1])}
    assert_as_built(result.run(*map(values.get, result.inputs))[0], folder)
