import inspect
import json
import subprocess
import sys
import typing
from importlib.util import find_spec

import pytest

import graphcheck
from graphcheck import api
from graphcheck.commands.explain import command as explainer
from tests.support.graphs import GOOD, NEEDS_1_5
from tests.support.json_schema import validate
from tests.support.paths import FIXTURES, ROOT

DETECTOR = FIXTURES / "detector/frozen.pb"
LOG = "InvalidArgumentError: NodeDef mentions attr 'T' not in Op<name=Where; signature=input:bool>"
RESULTS = {
    "inspect": "Inspection",
    "reexport": "Export",
    "compare": "Comparison",
    "explain": "Explanation",
    "gate": "GateResult",
}

BESIDE_TENSORFLOW = """
import json, sys
import tensorflow as tf
import graphcheck

model, output, log = sys.argv[1:]
results = {
    "inspect": graphcheck.inspect(model, "1.4"),
    "reexport": graphcheck.reexport(model, output, targets=["1.4"]),
    "compare": graphcheck.compare(model, output),
    "explain": graphcheck.explain(text=log, model=model),
}
with open(output, "rb") as file, tf.Graph().as_default():
    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()))
print(json.dumps({name: result.to_json() for name, result in results.items()}))
"""


def python(*arguments):
    ran = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)
    return ran.returncode, ran.stdout, ran.stderr


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs `pip install tensorflow`")
def test_works_in_a_process_that_has_tensorflow(tmp_path):
    status, output, errors = python("-c", BESIDE_TENSORFLOW, DETECTOR, tmp_path / "out.pb", LOG)
    assert status == 0, errors
    documents = json.loads(output)
    for kind, document in documents.items():
        validate(document, kind)
    assert documents["inspect"]["targets"][0]["findings"][0]["attr"] == "T"
    assert documents["reexport"]["verification"]["status"] == "passed"
    assert documents["compare"]["status"] == "passed"
    assert documents["explain"]["diagnoses"][0]["cause"] == "unknown-attr"


def test_importing_it_loads_no_other_package():
    script = "from graphcheck import *; import sys; print(*sys.modules)"
    loaded = {name.partition(".")[0] for name in python("-c", script)[1].split()}
    assert "graphcheck" in loaded
    assert not loaded & {"click", "numpy", "tensorflow"}


@pytest.mark.parametrize("name", RESULTS)
def test_each_command_calls_its_function(cli, monkeypatch, name):
    def refuse(*_, **__):
        raise graphcheck.GraphcheckError("The public function was called.")

    monkeypatch.setattr(api, name, refuse)
    assert "The public function was called." in cli(name, DETECTOR).stderr


def test_every_option_of_explain_is_public():
    public, inner = map(inspect.signature, (graphcheck.explain, explainer.explain))
    assert set(public.parameters) == set(inner.parameters)


def test_takes_one_name_or_several_but_no_number():
    one = graphcheck.inspect(DETECTOR, "1.4", outputs="detection_boxes")
    assert one == graphcheck.inspect(str(DETECTOR), ["1.4"], outputs=["detection_boxes"])
    assert not one.compatible
    with pytest.raises(graphcheck.GraphcheckError, match="quotes"):
        graphcheck.inspect(DETECTOR, 2.10)


@pytest.mark.parametrize("name", RESULTS)
def test_annotations_resolve_down_to_the_last_field(name):
    result = getattr(graphcheck, RESULTS[name])
    assert typing.get_type_hints(getattr(graphcheck, name))["return"] is result
    seen, pending = set(), [result]
    while pending:
        hint = pending.pop()
        pending += typing.get_args(hint)
        if getattr(hint, "__module__", "").startswith("graphcheck") and hint not in seen:
            seen.add(hint)
            members = [getattr(member, "fget", member) for member in vars(hint).values()]
            for annotated in (hint, *filter(inspect.isfunction, members)):
                pending += typing.get_type_hints(annotated).values()
    assert len(seen) > 1


def test_a_bare_import_is_bare_yet_reaches_the_errors():
    script = (
        "import sys, graphcheck; print(*(m for m in sys.modules if 'graphcheck.' in m)); "
        "print(graphcheck.errors.RefusedError.exit_status)"
    )
    assert python("-c", script)[1] == "\n1\n"


def test_the_gate_as_a_function(project, cli):
    root = project({"a.pb": GOOD, "b.pb": NEEDS_1_5})
    assert graphcheck.gate(root / "a.pb", targets="1.4").passed
    result = graphcheck.gate(["a.pb", "b.pb"], targets=["1.4"])
    assert not result.passed
    assert result.to_json() == cli("gate", "a.pb", "b.pb", "-t", "1.4", "--format", "json").json
    assert not graphcheck.gate("absent.pb", "1.4").passed
    assert graphcheck.gate(".", "1.4", write_baseline=root / "known.json").passed
    assert graphcheck.gate(".", "1.4", baseline="known.json").passed
    for wrong in ({"fail_on": "errors"}, {"device": "tpu"}):
        with pytest.raises(graphcheck.errors.UsageError):
            graphcheck.gate("a.pb", "1.4", **wrong)
