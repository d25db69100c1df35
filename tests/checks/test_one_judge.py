"""Cases in which `inspect` and `reexport` could disagree, held to the real release."""

import numpy as np
import pytest

import graphcheck
from graphcheck.errors import RefusedError
from graphcheck.ir.build import shape_attr, types_attr
from graphcheck.runtime.running import run_graph
from graphcheck.schema import SavedModel
from graphcheck.targets.facts import newest_definition
from tests.support.graphs import FLOAT, INT32, INT64, const, graph, node, op, placeholder, written
from tests.support.judging import findings_for, really
from tests.support.paths import FIXTURES

TABLE = (
    node("table", "HashTableV2", key_dtype=INT64, value_dtype=INT64, shared_name="t"),
    const("keys", [1], INT64),
    const("default", 0, INT64),
    node("fill", "LookupTableImportV2", "table", "keys", "keys", Tin=INT64, Tout=INT64),
)


def lookup(*controls):
    inputs = ("table", "keys", "default", *controls)
    return node("out", "LookupTableFindV2", *inputs, Tin=INT64, Tout=INT64)


CURABLE = {
    "any GPU": graph(const("x", [1.0, -1.0]), op("out", "Relu", "x", device="/gpu:*")),
    "table import": graph(*TABLE, lookup("^fill")),
    "short shape": graph(
        const("x", np.ones(8, "float32")),
        const("sizes", [8, 1], INT32, shape=[3]),
        op("out", "Reshape", "x", "sizes"),
    ),
    "axis without a value": graph(
        const("x", [1.0, 2.0]), const("axis", [], INT32, shape=[]), op("out", "Sum", "x", "axis")
    ),
}


@pytest.mark.parametrize("name", CURABLE)
def test_what_fails_is_reported_and_cured(name, real, tmp_path):
    source, output = written(CURABLE[name], tmp_path / "in.pb"), tmp_path / "out.pb"
    assert not really(real("1.4.0"), CURABLE[name], {}).ok

    inspection = graphcheck.inspect(source, "1.4")
    graphcheck.reexport(source, output, targets="1.4", verify=False)

    assert not inspection.compatible
    assert "1.4.1" in inspection.runs_after_reexport
    assert graphcheck.inspect(output, "1.4").compatible
    assert run_graph(real("1.4.0"), output, ["out:0"]).ok


def test_a_gpu_does_not_excuse_groups_that_the_importer_rejects():
    kernel = const("w", np.ones((1, 1, 2, 4), "float32"))
    grouped = op("out", "Conv2D", "x", "w", strides=[1, 1, 1, 1], padding="SAME")
    source = graph(placeholder("x", (1, 4, 4, 4)), kernel, grouped)
    severities = {
        release: {finding.severity for finding in findings_for(source, release, device="gpu")}
        for release in ("1.4", "2.4")
    }
    assert "error" in severities["1.4"]
    assert "error" not in severities["2.4"]


def test_a_table_that_no_loader_fills(tmp_path):
    saved = SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add(graph_def=graph(*TABLE, lookup()))
    meta.meta_info_def.tags.append("serve")
    meta.signature_def["serving_default"].outputs["y"].name = "out:0"
    meta.collection_def["table_initializer"].node_list.value.append(TABLE[-1].name)
    written(saved, tmp_path / "saved_model.pb")
    (verdict,) = graphcheck.inspect(tmp_path, "1.15").targets
    (finding,) = (each for each in verdict.findings if each.rule == "uninitialized-table")
    assert (finding.severity, finding.fixable) == ("error", True)


@pytest.mark.parametrize(
    ("kind", "attrs", "touches"),
    [
        ("FixedUnigramCandidateSampler", {"vocab_file": "/counts.txt"}, True),
        ("FixedUnigramCandidateSampler", {}, False),
        ("DecodeProtoV2", {"descriptor_source": "/set.desc"}, True),
        ("EncodeProto", {"descriptor_source": "local://"}, False),
        *((kind, {}, True) for kind in ("DumpTensor", "CalibrationStatisticsSaver")),
        *((kind, {}, True) for kind in ("SaveIterator", "RestoreIterator")),
        *((f"{verb}TRTResource", {}, True) for verb in ("Initialize", "Serialize")),
    ],
)
def test_ops_that_touch_files(kind, attrs, touches):
    assert newest_definition(kind) or "TRT" in kind
    rules = {finding.rule for finding in findings_for(graph(node("out", kind, **attrs)), "2.22")}
    assert ("host-access" in rules) == touches


@pytest.mark.parametrize(
    "wrong",
    [
        op("out", "MirrorPad", "x", "pads", mode="WRAP"),
        op("out", "Neg", "x", T=3),
        op("out", "Neg", "absent"),
        node("out", "PyFunc", "x", token="f", Tin=types_attr([1]), Tout=types_attr([FLOAT.type])),
    ],
    ids=["value", "kind", "wiring", "callback"],
)
def test_a_refusal_lists_its_blockers(wrong, tmp_path):
    source = graph(placeholder("x", (2,)), const("pads", [1, 1], INT32, [1, 2]), wrong)
    with pytest.raises(RefusedError) as refused:
        graphcheck.reexport(written(source, tmp_path / "in.pb"), targets="1.15", dry_run=True)
    assert [blocker["nodes"] for blocker in refused.value.to_json()["blockers"]] == [["out"]]


def test_a_refusal_to_freeze_lists_its_blockers(tmp_path):
    variable = node("w", "VariableV2", dtype=FLOAT, shape=shape_attr([2]))
    source = graph(placeholder("x", (2,)), variable, op("out", "Mul", "x", "w"))
    with pytest.raises(RefusedError) as refused:
        graphcheck.reexport(written(source, tmp_path / "in.pb"), targets="1.15", dry_run=True)
    (blocker,) = refused.value.to_json()["blockers"]
    assert (blocker["op"], blocker["nodes"]) == ("VariableV2", ["w"])


def test_no_export_is_recommended_without_the_weights(tmp_path):
    for ending in ("meta", "index"):
        name = f"model.ckpt.{ending}"
        (tmp_path / name).write_bytes((FIXTURES / "detector" / name).read_bytes())
    inspection = graphcheck.inspect(tmp_path / "model.ckpt", "1.4")
    assert (inspection.fix, inspection.runs_after_reexport) == (None, ())
    assert graphcheck.inspect(FIXTURES / "detector" / "model.ckpt", "1.4").runs_after_reexport
