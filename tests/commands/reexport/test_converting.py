"""Exports to ONNX and TFLite, in the real runtimes, and what inspect and compare say of them."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import graphcheck
from graphcheck.errors import InputError, RefusedError, TargetError, UsageError
from graphcheck.ir.build import shape_attr, types_attr
from graphcheck.report.snippets import snippet
from graphcheck.runtime.client import open_worker
from graphcheck.targets import converters
from graphcheck.verify.runtimes import open_file
from tests.support.graphs import (
    FLOAT,
    INT32,
    STRING,
    const,
    graph,
    node,
    op,
    placeholder,
    scaled,
    written,
)
from tests.support.paths import FIXTURES

pytestmark = pytest.mark.slow
both_forms = pytest.mark.parametrize("form", ["onnx", "tflite"])
X = np.arange(8, dtype="float32").reshape(2, 4) - 3


@pytest.fixture(autouse=True)
def _extras(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        converters.host_of("onnx"), converters.host_of("tflite")
    except TargetError as error:
        pytest.skip(error.hint)


@pytest.fixture
def saved(tmp_path):
    return lambda model, name="model.pb": written(model, tmp_path / name)


def run(export, *values):
    feeds = {port.name: value for port, value in zip(export.inputs, values, strict=True)}
    host, path = converters.host_of(export.form), Path(export.output)
    with open_worker(host) as worker, open_file(worker, export.form, path) as session:
        return list(session.run([port.name for port in export.outputs], feeds).outputs.values())


def rewrites(export):
    return {change.rewrite for change in export.changes}


def converted(source, form, **options):
    """A verified export, which the forecast saw coming."""
    assert graphcheck.inspect(source, form, outputs=options.get("outputs", ())).compatible
    export = graphcheck.reexport(source, to=form, **options)
    assert export.verification.status == "passed"
    return export


@both_forms
def test_the_report_names_the_tensors_of_the_file_and_its_snippet_runs(cli, saved, form):
    saved(scaled(2.0))
    ran = cli("reexport", "model.pb", "-o", f"out.{form}", "--format", "json").json
    names = {"onnx": ("x:0", "y:0"), "tflite": ("x", "y")}[form]
    ports = [(port["source"], port["name"]) for port in ran["inputs"] + ran["outputs"]]
    assert ports == [("x:0", names[0]), ("y:0", names[1])]

    export = graphcheck.reexport("model.pb", to=form)
    assert export.output == f"model.{form}"
    last = "print(list(outputs.values() if isinstance(outputs, dict) else outputs)[0].shape)"
    quiet = "import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'"
    script = "\n".join([quiet, "x = [[1, 2, 3, 4]] * 7", *snippet(export), last])
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(7, 4)\n"


@both_forms
@pytest.mark.parametrize(
    "source", ["classifier/model.ckpt", "keras3/saved_model", "keras2/model.h5"]
)
def test_every_kind_of_source_converts_and_compares_equal(form, source):
    export = converted(FIXTURES / source, form)
    assert graphcheck.compare(FIXTURES / source, export.output).status == "passed"


@both_forms
def test_an_input_with_a_default_stays_an_input(saved, form):
    gain = node("gain", "PlaceholderWithDefault", "two", dtype=FLOAT, shape=shape_attr(()))
    model = graph(placeholder(), const("two", 2.0), gain, op("y", "Mul", "x", "gain"))
    export = converted(saved(model), form)
    assert [(port.source, port.optional) for port in export.inputs] == [("x:0", 0), ("gain:0", 0)]
    np.testing.assert_array_equal(run(export, X, np.float32(5))[0], X * 5)


@both_forms
def test_an_input_that_nothing_reads_and_an_output_that_is_an_input(saved, form):
    model = graph(placeholder(), placeholder("idle"), op("y", "Neg", "x"))
    export = converted(saved(model), form, inputs=["x", "idle"], outputs=["y", "x"])
    np.testing.assert_array_equal(run(export, X, X * 0), [-X, X])


def test_integers_are_floored_although_tf2onnx_truncates(saved):
    divided = [op(name, name, "x", "d", T=INT32) for name in ("FloorDiv", "FloorMod")]
    total = op("AddN", "AddN", "x", "x", "x", T=INT32, N=3)
    divisors = np.array([3, -3, 2, -2], "int32")
    model = graph(placeholder(dtype=INT32), const("d", divisors, INT32), *divided, total)
    export = converted(saved(model), "onnx", outputs=["FloorDiv", "FloorMod", "AddN"])
    x = np.arange(-10, 10, dtype="int32").reshape(5, 4)
    np.testing.assert_array_equal(run(export, x), [x // divisors, x % divisors, 3 * x])


def test_tflite_gets_the_ops_that_it_lacks_in_other_words(saved):
    window = const("window", [1, 2, 2, 1], INT32)
    pooled = op("pooled", "MaxPoolV2", "x", "window", "window", padding="VALID")
    model = graph(placeholder(shape=(None, 4, 4, 1)), window, pooled, op("y", "Tan", "pooled"))
    assert rewrites(converted(saved(model), "tflite")) == {"pool-attrs", "tan"}


@pytest.mark.parametrize("kind", ["MaxPool3D", "AvgPool3D"])
def test_tflite_pools_volumes_in_two_steps(saved, kind):
    pooled = op("y", kind, "x", ksize=[1, 2, 3, 2, 1], strides=[1, 2, 1, 2, 1], padding="SAME")
    model = graph(placeholder(shape=(None, 3, 4, 5, 2)), pooled)
    assert rewrites(converted(saved(model), "tflite")) == {"pool-3d"}


@pytest.mark.parametrize(
    "masks",
    [
        {"new_axis_mask": 0b0101, "begin_mask": 0b1000},
        {"new_axis_mask": 0b1100, "ellipsis_mask": 0b0010, "shrink_axis_mask": 0b0001},
        {"new_axis_mask": 0b1111},
    ],
)
def test_tflite_adds_axes_to_open_sizes(saved, masks):
    bounds = [const(name, [n] * 4, INT32) for name, n in (("begin", 0), ("end", 2), ("step", 1))]
    sliced = op("y", "StridedSlice", "x", "begin", "end", "step", Index=INT32, **masks)
    model = graph(placeholder(shape=(None, None, None)), *bounds, sliced)
    assert rewrites(converted(saved(model), "tflite")) == {"new-axes"}


def test_onnx_broadcasts_shapes_by_arithmetic(saved):
    model = graph(
        *(placeholder(shape=(None, 1)), op("sizes", "Shape", "x"), const("more", [2, 1, 3], INT32)),
        *(
            op("both", "BroadcastArgs", "sizes", "more", T=INT32),
            op("y", "BroadcastTo", "x", "both"),
        ),
    )
    assert "broadcast-args" in rewrites(converted(saved(model), "onnx"))


@pytest.mark.parametrize(("form", "changes"), [("onnx", {"erfc"}), ("tflite", set())])
def test_erfc_is_rewritten_for_onnx_only(saved, form, changes):
    gelu = graph(
        *(placeholder(), const("half", 0.5), const("root", 0.70710678)),
        *(op("negated", "Neg", "x"), op("scaled", "Mul", "negated", "root")),
        *(op("tail", "Erfc", "scaled"), op("halved", "Mul", "half", "x")),
        op("y", "Mul", "halved", "tail"),
    )
    assert rewrites(converted(saved(gelu), form)) == changes


@both_forms
def test_a_refusal_names_every_op_and_so_does_the_gate(saved, tmp_path, form):
    blocked = [op("a", "Digamma", "x"), op("b", "Erfinv", "a"), op("y", "BesselI0e", "b")]
    path = saved(graph(placeholder(), *blocked))
    with pytest.raises(RefusedError) as refusal:
        graphcheck.reexport(path, to=form)
    assert all(each.op in refusal.value.message for each in blocked)
    blockers = refusal.value.to_json()["blockers"]
    assert {each["op"]: each["nodes"] for each in blockers} == {n.op: [n.name] for n in blocked}
    assert list(tmp_path.iterdir()) == [path]
    (verdict,) = graphcheck.inspect(path, form).targets
    assert {finding.op for finding in verdict.findings} == {each.op for each in blocked}
    assert not graphcheck.gate(path, form).passed
    assert graphcheck.gate(saved(scaled(2.0), "good.pb"), form).passed


def test_no_converter_is_handed_a_graph_that_reaches_the_host(saved, tmp_path):
    pattern = const("pattern", str(tmp_path / "*"), STRING)
    counted = node("files", "MatchingFiles", "pattern"), op("count", "Size", "files", T=STRING)
    model = graph(
        placeholder(dtype=INT32), pattern, *counted, op("y", "Mul", "x", "count", T=INT32)
    )
    with pytest.raises(RefusedError) as refusal:
        graphcheck.reexport(saved(model), to="onnx", verify=False)
    assert [finding["rule"] for finding in refusal.value.facts["findings"]] == ["host-access"]
    assert [each["nodes"] for each in refusal.value.to_json()["blockers"]] == [["files"]]


@both_forms
def test_optimising_and_fixing_shapes(form):
    source = FIXTURES / "classifier/model.ckpt"
    (port,) = graphcheck.reexport(source, to=form, dry_run=True).inputs
    shape = (3, *port.shape[1:])
    export = converted(source, form, optimize=True, fix_shapes=True, input_shapes={"": shape})
    assert (export.inputs[0].shape, export.outputs[0].shape[0]) == (shape, 3)


def test_a_result_that_differs_is_refused(saved, tmp_path):
    """tf2onnx takes this op, and computes something else."""
    size = const("size", [7, 9], INT32)
    model = graph(placeholder(shape=(1, 4, 4, 1)), size, op("y", "ResizeBicubic", "x", "size"))
    with pytest.raises(RefusedError, match="differs") as refusal:
        graphcheck.reexport(saved(model), to="onnx")
    (blocker,) = refusal.value.to_json()["blockers"]
    assert blocker == {"op": None, "reason": refusal.value.message, "count": 0, "nodes": []}
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize(
    ("name", "form", "changes"),
    [
        ("with_gradient", "onnx", {"unused-results"}),
        ("keras3", "tflite", {"tensor-lists"}),
        ("keras2_lowered", "onnx", {"raise-loops"}),
    ],
)
def test_loops_of_open_length_stay_loops(traced, saved, name, form, changes):
    model, _, outputs = traced(name)
    found = rewrites(converted(saved(model), form, outputs=outputs))
    assert changes <= found
    assert "unroll-loops" not in found


def test_a_loop_is_unrolled_where_the_converter_needs_it(traced, saved):
    model, inputs, outputs = traced("keras3_lowered")
    fixed = {"fix_shapes": True, "input_shapes": {inputs[0]: (2, 3, 3)}}
    assert "unroll-loops" in rewrites(converted(saved(model), "tflite", outputs=outputs, **fixed))


def test_a_loop_whose_variables_grow_keeps_its_open_sizes_in_tflite():
    assert "raise-loops" in rewrites(converted(FIXTURES / "detector/frozen.pb", "tflite"))


def test_the_report_of_a_forecast_speaks_of_converting(cli, saved):
    ran = cli(
        "inspect", saved(graph(placeholder(), op("y", "Digamma", "x"))), "-t", "onnx", "--confirm"
    )
    assert "This graph cannot be converted to ONNX opset 15" in ran.stdout
    assert "--confirm runs no converter" in ran.stdout
    assert "Run it on" not in ran.stdout
    assert cli("targets", "diff", "onnx", "2.4").exit_code == 2
    assert cli("compare", "model.pb", "-t", "1.15", "-t", "onnx").exit_code == 2


@both_forms
def test_compare_pairs_a_frozen_signature_by_its_lost_keys(saved, form):
    def model(zeta, alpha, *results):
        ends = op("y", "Sub", zeta, alpha), op("b", "Tanh", alpha)
        return graph(placeholder(zeta), placeholder(alpha), *ends, *results)

    call = node("StatefulPartitionedCall", "IdentityN", "b", "y", T=types_attr([FLOAT.type] * 2))
    frozen = saved(model("serving_default_zeta", "serving_default_alpha", call), "frozen.pb")
    named = {"inputs": ["zeta", "alpha"], "outputs": ["y", "b"]}
    other = graphcheck.reexport(saved(model("zeta", "alpha")), to=form, **named).output
    assert graphcheck.compare(frozen, other).status == "passed"
    assert graphcheck.compare(other, frozen).status == "passed"


def test_compare_tells_files_apart(saved):
    twice = graphcheck.reexport(saved(scaled(2.0)), to="onnx", opset=13)
    assert twice.targets == ("onnx:13",)
    same = graphcheck.reexport("model.pb", to="tflite")
    other = saved(scaled(3.0), "other.pb")
    assert graphcheck.compare(twice.output, same.output).status == "passed"
    assert graphcheck.compare(same.output, other).status == "failed"
    assert graphcheck.compare(other, twice.output).b.runtime == "ONNX Runtime"


@both_forms
def test_compare_reads_a_file_inside_an_archive(saved, form):
    file = Path(graphcheck.reexport(saved(scaled(2.0)), to=form).output)
    for name, members in {"one.zip": ["a"], "two.zip": ["a", "b"]}.items():
        with zipfile.ZipFile(name, "w") as archive:
            for member in members:
                archive.write(file, f"zoo/{member}.{form}")
    for path in ("one.zip", f"one.zip/zoo/a.{form}"):
        result = graphcheck.compare("model.pb", path)
        assert (result.status, result.b.path) == ("passed", f"one.zip/zoo/a.{form}")
    assert graphcheck.compare(f"two.zip/zoo/b.{form}", saved(scaled(3.0), "3.pb")).differs
    with pytest.raises(InputError, match="holds 2 models") as error:
        graphcheck.compare("model.pb", "two.zip")
    assert f"two.zip/zoo/b.{form}" in error.value.hint
    with pytest.raises(InputError, match=f"two.zip/c.{form} does not exist"):
        graphcheck.compare("model.pb", f"two.zip/c.{form}")


def test_compare_names_a_file_that_its_runtime_cannot_load(cli, saved, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(b"\x08\x07:\x50")
    ran = cli("compare", saved(scaled(2.0)), "cut.onnx")
    assert ran.exit_code == 2
    assert "ONNX Runtime cannot load cut.onnx" in ran.stderr


@pytest.mark.parametrize(
    "options",
    [
        {"opset": 15},
        {"to": "onnx", "opset": 3},
        {"to": "onnx", "targets": "1.4"},
        {"targets": "onnx"},
        {"to": "keras", "targets": "onnx"},
    ],
)
def test_flags_that_contradict_are_refused(saved, options):
    with pytest.raises(UsageError):
        graphcheck.reexport(saved(scaled(2.0)), **options)


@both_forms
def test_a_missing_extra_gives_its_command(saved, monkeypatch, form):
    monkeypatch.setitem(converters._MODULES, form, ("not_installed",))
    with pytest.raises(TargetError) as error:
        graphcheck.reexport(saved(scaled(2.0)), to=form)
    assert f"pip install 'tf-graphcheck[{form}]'" in error.value.hint
    assert graphcheck.inspect("model.pb", form).compatible
