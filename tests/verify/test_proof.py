import numpy as np
import pytest

from graphcheck.errors import UsageError
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.ir.build import make_node, type_attr
from graphcheck.results.inspection import TensorSpec
from graphcheck.schema import dtypes
from graphcheck.targets.resolve import resolve_targets
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.proof import Result
from graphcheck.verify.reference import Reference
from tests.support.graphs import FLOAT, INT32, STRING, const, graph, op, placeholder, scaled
from tests.support.verifying import verify_export

X = TensorSpec("x:0", "float32", (None, 4))


@pytest.fixture
def verdict(real):
    def run(source, result=None, inputs=(X,), targets=(), outputs=("y:0",), drawn=(), **options):
        if not isinstance(source, Reference):
            source = Reference(Model("source.pb", "graphdef", source))
        result = Result(result or source.model.graph, inputs, outputs, drawn=drawn)
        workers = [real(release) for release in ("local", *targets)]
        targets = resolve_targets(targets) if targets else ()
        return verify_export(source, result, targets, VerifyOptions(**options), workers)

    return run


def argmax(factor):
    nodes = [const("axis", 1, INT32), op("z", "ArgMax", "y", "axis")]
    return graph(*scaled(factor).node, *nodes)


def times(matrix):
    return graph(placeholder("x", (None, 2)), const("w", matrix), op("y", "MatMul", "x", "w"))


@pytest.mark.parametrize("size", [1, 5e-11, 1e12])
def test_the_tolerance_follows_the_size_of_the_outputs(verdict, size):
    assert verdict(scaled(size), scaled(size * 1.00001)).status == "passed"
    wrong = verdict(scaled(size), scaled(size * 1.01))
    assert wrong.status == "failed" and 0.003 * size < wrong.max_abs_diff < 0.011 * size


@pytest.mark.parametrize(
    ("dtype", "rounding", "wrong"),
    [("float32", 1.0003, 1.003), ("float16", 1.003, 1.03), ("bfloat16", 1.03, 1.2)],
)
def test_mixed_precision_gets_the_tolerance_of_its_arithmetic(verdict, dtype, rounding, wrong):
    inner = type_attr(dtypes.BY_NAME[dtype])

    def product(factor):
        return graph(
            placeholder("x", (None, 2)),
            const("w", np.eye(2) * factor),
            *(make_node(f"{n}_cast", "Cast", [n], SrcT=FLOAT, DstT=inner) for n in "xw"),
            make_node("product", "MatMul", ["x_cast", "w_cast"], T=inner),
            make_node("y", "Cast", ["product"], SrcT=inner, DstT=FLOAT),
        )

    inputs = [TensorSpec("x:0", "float32", (None, 2))]
    assert verdict(product(1), product(rounding), inputs).status == "passed"
    assert verdict(product(1), product(wrong), inputs).status == "failed"


def test_integer_outputs_are_compared_exactly(verdict):
    assert verdict(argmax(1), argmax(2), outputs=["z:0"]).status == "passed"
    assert verdict(argmax(1), argmax(-1), outputs=["z:0"]).status == "failed"


def test_constant_outputs_prove_nothing_but_can_still_be_wrong(verdict):
    flat = graph(*scaled(5e-11).node, op("z", "Softmax", "y"))
    assert "same for every input" in verdict(flat, outputs=["z:0"]).reason
    assert verdict(scaled(0)).status == "inconclusive"
    assert verdict(scaled(0), scaled(1)).status == "failed"


def test_an_echoed_input_does_not_vouch_for_a_constant_output(verdict):
    built = graph(*argmax(0).node, op("echo", "Identity", "x"))
    assert verdict(built, outputs=["echo:0", "z:0"]).status == "inconclusive"


def test_nan_proves_nothing(verdict):
    found = verdict(scaled(float("nan")))
    assert found.status == "inconclusive" and "NaN" in found.reason


@pytest.mark.parametrize("seed", [0, 5])
def test_random_outputs_prove_nothing_even_when_seeded(verdict, seed):
    noise = make_node("noise", "RandomUniform", ["size"], T=INT32, dtype=FLOAT, seed=seed)
    built = graph(placeholder(), const("size", [4], INT32), noise, op("y", "Add", "x", "noise"))
    found = verdict(built)
    assert found.status == "inconclusive" and "from run to run" in found.reason


def test_chance_excuses_only_the_outputs_that_it_reaches(verdict):
    def both(factor, other):
        return graph(*scaled(factor).node, const("other", other), op("z", "Mul", "x", "other"))

    given = {"outputs": ["y:0", "z:0"], "drawn": ["y:0"]}
    assert verdict(both(1, 1), both(2, 1), **given).status == "inconclusive"
    found = verdict(both(1, 1), both(2, 2), **given)
    assert found.status == "failed" and "z:0" in found.reason


def test_a_model_without_inputs_is_proved_by_one_run(verdict):
    one, two = (graph(const("y", value)) for value in (1, 2))
    assert verdict(one, inputs=()).status == "passed"
    assert verdict(one, two, inputs=()).status == "failed"


def test_unguessable_inputs_are_inconclusive_until_the_user_helps(verdict, tmp_path):
    shape = (5, 7, 9)
    built = graph(
        placeholder("x", None), const("k", np.ones(shape)), op("y", "AddN", "x", "k", N=2)
    )
    loose = [TensorSpec("x:0", "float32", (None, None, None))]
    assert "--input-shape" in verdict(built, inputs=loose).reason
    assert verdict(built, inputs=loose, input_shapes={"x": shape}).status == "passed"
    np.savez(tmp_path / "x.npz", x=np.ones(shape))
    assert verdict(built, inputs=loose, feed=tmp_path / "x.npz").status == "passed"


def test_the_result_runs_in_every_real_target(verdict):
    found = verdict(scaled(2), targets=["1.4.0", "1.15.5"])
    assert (found.status, found.ran_on, found.also_ran_on) == ("passed", "1.4.0", ("1.15.5",))
    newer = graph(placeholder(), op("y", "AddV2", "x", "x"))
    found = verdict(scaled(2), newer, targets=["1.15.5", "1.4.0"])
    assert (found.status, found.ran_on) == ("failed", "1.4.0") and "AddV2" in found.reason


def test_a_source_that_writes_files_needs_leave(verdict, tmp_path):
    built, mark = scaled(2), tmp_path / "mark"
    built.node[-1].input.append("^write")
    built.node.extend(
        [
            const("path", str(mark), STRING),
            make_node("write", "WriteFile", ["path", "path"]),
        ]
    )
    with pytest.raises(UsageError, match="--allow-host-access"):
        verdict(built)
    assert not mark.exists()
    assert verdict(built, allow_host_access=True).status == "passed" and mark.exists()


@pytest.mark.parametrize("has_saver", [True, False])
@pytest.mark.parametrize(
    ("name", "ema", "weights"),
    [
        ("plain", False, [[1], [2]]),
        ("partitioned", False, [[1], [2]]),
        ("averaged", False, [[3], [6]]),
        ("averaged", True, [[2], [4]]),
    ],
)
def test_a_checkpoint_is_restored_by_tensorflow(verdict, tf1_models, name, ema, weights, has_saver):
    model = load_model(tf1_models / name, weights=True)
    if not has_saver:
        model.meta.ClearField("saver_def")
        next(n for n in model.graph.node if n.name == "save/restore_all").name = "gone"
    source, inputs = Reference(model, ema=ema), [TensorSpec("x:0", "float32", (None, 2))]
    assert verdict(source, times(weights), inputs).status == "passed"
    assert verdict(source, times([[1], [2.1]]), inputs).status == "failed"


def test_the_saver_maps_keys_and_what_is_off_the_path_need_not_import(verdict, tf1_models):
    model = load_model(tf1_models / "renamed", weights=True)
    model.graph.node.append(make_node("private", "HorovodAllreduce", ["y"]))
    for node in model.graph.node:
        node.device = "/job:ps"
        node.attr["_output_shapes"].list.shape.add().dim.add().size = 99
    inputs = [TensorSpec("x:0", "float32", (None, 2))]
    assert verdict(Reference(model), times([[1], [2]]), inputs).status == "passed"


@pytest.mark.parametrize("targets", [(), ("1.4.0",)])
def test_the_weights_of_a_heavy_graph_are_compared_too(verdict, targets):
    def summed(matrix):
        return graph(*times(matrix).node, const("axis", 1, INT32), total)

    total, inputs = op("z", "Max", "y", "axis"), [TensorSpec("x:0", "float32", (1, 2))]
    matrix = np.ones((2, 2**23), np.float32)
    source = summed(matrix)
    same = verdict(source, None, inputs, targets, ["z:0"])
    assert same.status == "passed", same.reason
    matrix[-1, -1] = 9
    assert verdict(source, summed(matrix), inputs, targets, ["z:0"]).status == "failed"
