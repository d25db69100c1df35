"""--optimize and --fix-shapes give fewer nodes and the same values, in real releases."""

import numpy as np
import pytest

import graphcheck
from graphcheck.errors import UsageError
from graphcheck.ir.build import shape_attr, types_attr
from graphcheck.schema import GraphDef
from tests.support.graphs import FLOAT, INT32, const, graph, node, op, placeholder, written
from tests.support.paths import FIXTURES

pytestmark = pytest.mark.slow
RANDOM = np.random.RandomState(0)


def weights(name, *shape, low=-1):
    return const(name, RANDOM.uniform(low, 1, shape).astype("float32"))


def conv(name, kind, source, *shape, **attrs):
    made = op(name, kind, source, f"{name}/w", strides=[1, 1, 1, 1], padding="SAME", **attrs)
    return weights(f"{name}/w", *shape), made


def norm(name, source, channels):
    parts = [weights(f"{name}/{part}", channels, low=0.2) for part in "gbmv"]
    inputs = (source, *(part.name for part in parts))
    return *parts, op(name, "FusedBatchNormV3", *inputs, U=FLOAT, is_training=False, epsilon=0.01)


@pytest.fixture
def optimized(real, tmp_path):
    """Exports with verification, which refuses a result that differs. Returns its ops."""
    real("local")

    def export(*nodes, target="local", **options):
        source = written(graph(*nodes, producer=1000), tmp_path / "source.pb")
        options = {"optimize": True, "outputs": "out", "force": True, **options}
        result = graphcheck.reexport(source, tmp_path / "out.pb", targets=target, **options)
        assert result.verification.status == "passed"
        export.result, export.graph = (
            result,
            GraphDef.FromString((tmp_path / "out.pb").read_bytes()),
        )
        return sorted(each.op for each in export.graph.node if each.op != "Placeholder")

    return export


IMAGE = placeholder("x", (None, 5, 5, 3))


@pytest.mark.parametrize(
    ("kind", "shape", "channels"),
    [("Conv2D", (3, 3, 3, 4), 4), ("DepthwiseConv2dNative", (3, 3, 3, 2), 6)],
)
@pytest.mark.parametrize("target", ["local", "1.4.0"])
def test_normalisation_and_scales_go_into_the_weights(
    optimized, real, kind, shape, channels, target
):
    real(target)
    ops = optimized(
        IMAGE,
        const("k", 0.5),
        op("scaled", "Mul", "k", "x"),
        *conv("conv", kind, "scaled", *shape),
        weights("b", channels),
        op("biased", "BiasAdd", "conv", "b"),
        *norm("norm", "biased", channels),
        weights("c", 1, 1, channels),
        op("out", "Sub", "c", "norm"),
        target=target,
    )
    assert ops == sorted(["BiasAdd", "Const", "Const", kind])


def test_a_transposed_kernel_is_scaled_along_its_rows(optimized):
    ops = optimized(
        placeholder("x", (None, 3)),
        weights("w", 3, 3),
        op("product", "MatMul", "x", "w", transpose_b=True),
        weights("s", 3, low=0.2),
        op("out", "RealDiv", "product", "s"),
    )
    assert ops == ["Const", "MatMul"]


def test_what_varies_within_a_channel_or_is_read_twice_is_not_folded(optimized):
    ops = optimized(
        IMAGE,
        *conv("a", "Conv2D", "x", 1, 1, 3, 5),
        weights("by_column", 5, 1),
        op("spread", "Mul", "a", "by_column"),
        *conv("b", "Conv2D", "spread", 1, 1, 5, 5),
        weights("s", 5),
        op("scaled", "Mul", "b", "s"),
        op("out", "AddV2", "scaled", "b"),
    )
    assert ops.count("Mul") == 2


def test_constants_are_folded_up_to_a_size(optimized):
    ops = optimized(
        placeholder("x", (200, 200)),
        const("sizes", [200, 200], INT32),
        const("two", 2.0),
        op("root", "Sqrt", "two"),
        op("large", "Fill", "sizes", "root"),
        op("out", "Maximum", "x", "large"),
    )
    assert ops == ["Const", "Const", "Fill", "Maximum"]


@pytest.mark.parametrize("source", ["keras3/model.keras", "keras3/saved_model", "classifier"])
def test_a_source_that_is_not_frozen_yet(real, tmp_path, source):
    real("local")
    export = graphcheck.reexport(FIXTURES / source, tmp_path / "out.pb", optimize=True)
    assert export.verification.status == "passed"


def test_constants_with_recorded_shapes_are_folded(optimized):
    root = op("root", "Sqrt", "two")
    root.attr["_output_shapes"].list.shape.add()
    ops = optimized(placeholder(), const("two", 2.0), root, op("out", "Maximum", "x", "root"))
    assert ops == ["Const", "Maximum"]


def test_random_draws_stay_apart_while_equal_work_is_merged(optimized, tmp_path):
    draws = [node(n, "RandomUniform", "size", T=INT32, dtype=FLOAT) for n in ("u", "v")]
    twice = [op(name, "Exp", "x") for name in ("a", "b")]
    total = op("out", "AddN", "u", "v", "a", "b", N=4)
    source = graph(placeholder("x", (4,)), const("size", [4], INT32), *draws, *twice, total)
    output = tmp_path / "out.pb"
    graphcheck.reexport(written(source, tmp_path / "in.pb"), output, optimize=True, verify=False)
    ops = [each.op for each in GraphDef.FromString(output.read_bytes()).node]
    assert (ops.count("RandomUniform"), ops.count("Exp")) == (2, 1)


def test_a_dead_branch_goes_with_the_constant_that_fails_in_it(optimized):
    ops = optimized(
        placeholder("x", (None, 3)),
        const("one", 1, INT32),
        const("zero", 0, INT32),
        node("test", "Less", "zero", "one", T=INT32),
        op("switch", "Switch", "x", "test"),
        op("pivot", "Identity", "switch"),
        node("bad", "FloorDiv", "one", "zero", "^pivot", T=INT32),
        node("dead", "Cast", "bad", SrcT=INT32, DstT=FLOAT),
        op("live", "Neg", "switch:1"),
        op("merge", "Merge", "dead", "live", N=2),
        op("out", "Identity", "merge"),
    )
    assert ops == ["Neg"]


def test_an_assertion_is_still_waited_for(optimized):
    optimized(
        placeholder("x", (3,)),
        op("finite", "IsFinite", "x"),
        const("axis", 0, INT32),
        node("all", "All", "finite", "axis"),
        node("check", "Assert", "all", "x", T=types_attr([FLOAT.type])),
        op("copy", "Identity", "x", "^check", "^axis"),
        op("out", "Neg", "copy"),
    )
    (out,) = (each for each in optimized.graph.node if each.name == "out")
    assert out.input == ["x", "^check"]


FLATTEN = (
    placeholder("x", (None, None, 3)),
    op("shape", "Shape", "x"),
    *(const(name, [value], INT32) for name, value in (("from", 0), ("to", 1), ("rest", -1))),
    node("rows", "StridedSlice", "shape", "from", "to", "to", T=INT32, Index=INT32),
    const("axis", 0, INT32),
    node("sizes", "ConcatV2", "rows", "rest", "axis", T=INT32, N=2),
    op("out", "Reshape", "x", "sizes"),
)


def test_fixed_shapes_are_written_in_and_propagated(optimized):
    assert "Shape" in optimized(*FLATTEN, input_shapes={"x": (2, 5, 3)})
    assert optimized.result.inputs[0].shape == (None, None, 3)

    ops = optimized(*FLATTEN, input_shapes={"x": (2, 5, 3)}, fix_shapes=True, optimize=False)

    assert ops == ["Const", "Reshape"]
    assert optimized.graph.node[0].attr["shape"] == shape_attr((2, 5, 3))
    assert [port.shape for port in optimized.result.outputs] == [(2, 15)]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({}, "no shapes to fix"), ({"y": (1,)}, "not an input"), ({"x": (2, 5, 4)}, "model takes")],
)
def test_shapes_that_cannot_be_fixed(optimized, shapes, message):
    with pytest.raises(UsageError, match=message):
        optimized(*FLATTEN, input_shapes=shapes, fix_shapes=True)


@pytest.mark.parametrize("form", ["frozen", "saved-model"])
def test_a_checkpoint_with_loops_keeps_its_names(real, tmp_path, form):
    real("1.4.0")
    source, options = FIXTURES / "detector" / "model.ckpt", {"targets": "1.4.0", "to": form}
    plain = graphcheck.reexport(source, tmp_path / "plain", dry_run=True, **options)
    small = graphcheck.reexport(source, tmp_path / "small", optimize=True, **options)
    assert small.verification.status == "passed"
    assert (small.inputs, small.outputs) == (plain.inputs, plain.outputs)
    assert "identities" in {change.rewrite for change in small.changes}
