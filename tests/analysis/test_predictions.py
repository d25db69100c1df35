"""The guess at a graph's outputs, on training graphs that real 1.15 built and on frozen ones."""

import json
import random
import re
import shlex
from pathlib import Path

import pytest

from graphcheck.analysis.predictions import find_predictions
from graphcheck.formats.loader import load_model
from graphcheck.ir.graph import Graph
from graphcheck.ir.read import node_name, read_graph
from graphcheck.passes.freeze.guess import guess_outputs
from graphcheck.schema import GraphDef
from graphcheck.targets.facts import newest_definition

SCRIPT = Path(__file__).parents[1] / "support" / "scripts" / "training_graphs.py"
KINDS = re.findall(r"@kind\ndef (\w+)", SCRIPT.read_text())


@pytest.fixture(scope="module")
def graphs(made_in):
    return made_in("1.15.5", SCRIPT.name)


def guess(folder, kind):
    model = load_model(folder / f"{kind}.meta")
    return guess_outputs(model, read_graph(model.graph, newest_definition))


@pytest.mark.parametrize("kind", KINDS)
def test_the_prediction_and_little_else_is_found(graphs, kind):
    wanted, allowed = json.loads((graphs / "answers.json").read_text())[kind]
    found = guess(graphs, kind)
    assert {*wanted} <= {*found.chosen} <= {*wanted, *allowed}
    assert bool(found.doubt) == kind.startswith("doubt_")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("copies_of_a_generator", "one/b/Tanh (scored by a second network)"),
        ("copies_of_a_generator", "one_1/b/Tanh and 6 more (the same weights again)"),
        ("saved_in_part", "two/b/BiasAdd (not in the checkpoint)"),
        ("saved_after_running_a_cell_again", "one/b/BiasAdd and 1 more (never trained)"),
    ],
)
def test_the_guess_says_why_and_what_it_left_out(graphs, kind, words):
    assert words in guess(graphs, kind).why


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("doubt_")])
def test_a_refusal_shows_the_candidates_and_a_command_that_works(cli, graphs, kind, tmp_path):
    flags = ["-t", "1.15.5", "-o", tmp_path / "out.pb", "--no-verify", "--format", "json"]
    refused = cli("reexport", graphs / f"{kind}.meta", *flags)
    assert refused.exit_code == 1
    assert not list(tmp_path.iterdir())
    first = guess(graphs, kind).chosen[0]
    assert re.search(rf"{first} +float32 +\[.+\]", refused.stderr)

    inspected = cli("inspect", graphs / f"{kind}.meta", "-t", "1.15.5", "--format", "json").json
    assert inspected["fix"] is None
    assert refused.json["error"]["hint"].partition(": ")[2] in inspected["model"]["notes"][-1]

    command = shlex.split(refused.json["error"]["hint"].partition("graphcheck ")[2])
    report = cli(*command, *flags).json
    assert [port["source"] for port in report["outputs"]] == [first]
    assert len(report["inputs"]) == 1


@pytest.mark.parametrize("kind", ["keras_in_a_session", "gradient_penalty", "bare_recurrence"])
def test_a_damaged_graph_still_gets_a_guess(graphs, kind):
    rng, meta = random.Random(0), load_model(graphs / f"{kind}.meta").meta
    names = [node.name for node in meta.graph_def.node]
    for _ in range(8):
        node = rng.choice([node for node in meta.graph_def.node if node.input])
        node.input[rng.randrange(len(node.input))] = rng.choice([*names, "absent"])
        del rng.choice(meta.graph_def.node).input[rng.randrange(2) :]
        found = find_predictions(read_graph(meta.graph_def, newest_definition), meta)
        assert {node_name(tensor) for tensor in found.chosen} <= {*names}


def frozen(*ends):
    """A network of two layers, and `ends`: each a name, an op and what it reads."""
    graph = Graph(GraphDef(), newest_definition)
    main = graph.main
    weights = main.add("w", "Const").out
    hidden = main.add("MatMul", "MatMul", [main.add("x", "Placeholder").out, weights])
    main.add("MatMul_1", "MatMul", [hidden.out, weights])
    for name, op, source in ends:
        main.add(name, op, [main.by_name[source].out])
    return graph


@pytest.mark.parametrize(
    ("end", "is_kept"),
    [
        (("Squeeze", "Squeeze", "MatMul"), False),
        (("Shape", "Shape", "MatMul_1"), False),
        (("bottleneck", "Squeeze", "MatMul"), True),
        (("Squeeze", "Squeeze", "MatMul_1"), True),
        (("MatMul_2", "MatMul", "MatMul"), True),
    ],
)
def test_a_frozen_graph_loses_only_nameless_stubs(end, is_kept):
    graph = frozen(("Softmax", "Softmax", "MatMul_1"), end)
    found, other = find_predictions(graph), (f"{end[0]}:0",)
    assert found.chosen == ("Softmax:0", *other * is_kept)
    assert found.runners_up == other * (not is_kept)


def test_what_is_left_unread_in_a_branch_is_no_result():
    graph = frozen(("Softmax", "Softmax", "MatMul_1"))
    main = graph.main
    switch = main.add(
        "Switch", "Switch", [main.by_name["MatMul_1"].out, main.add("p", "Const").out]
    )
    main.add("logging", "Abs", [switch.output(1)])
    assert find_predictions(graph).chosen == ("Softmax:0",)


def test_one_result_of_a_frozen_graph_is_found_without_linking_uses():
    graph = frozen(("Softmax", "Softmax", "MatMul_1"))
    assert find_predictions(graph).chosen == ("Softmax:0",)
    assert not graph.main.is_linked
