"""Inputs that must fit each other or a parser are guessed well enough to prove something."""

import re
from pathlib import Path

import pytest

from graphcheck.formats.loader import load_model
from graphcheck.ir.tensors import placeholder_shape
from graphcheck.results.inspection import TensorSpec
from graphcheck.schema import dtypes
from graphcheck.verify.inputs import Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.session import Program, open_session
from graphcheck.verify.trials import gather

SCRIPT = Path(__file__).parents[1] / "support" / "scripts" / "odd_inputs.py"
CASES = re.findall(r"^def (\w+)\(\):", SCRIPT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def graphs(made_in):
    return made_in("local", SCRIPT.name)


@pytest.mark.parametrize("case", CASES)
def test_the_outputs_are_seen_to_follow_the_inputs(real, graphs, case):
    graph = load_model(graphs / f"{case}.pb", weights=True).graph
    specs = [
        TensorSpec(f"{n.name}:0", dtypes.name(n.attr["dtype"].type), placeholder_shape(n, 24))
        for n in graph.node
        if n.op == "Placeholder"
    ]
    with open_session(real("local"), Program(graph)) as session:
        evidence = gather(session, Inputs(graph, specs), ["out:0"], VerifyOptions())
    assert (evidence.failure, evidence.doubt) == (None, None)
    assert all(trial.outputs["out:0"].size for trial in evidence.trials)
    assert bool(evidence.left_out) == (case == "baked_batch_size"), evidence.left_out
