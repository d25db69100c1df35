"""Which part of a model has to run, and through which loader."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphcheck.checks.subject import Subject
from graphcheck.commands.inspect.options import Options
from graphcheck.errors import InputError, UsageError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import init_ops, signatures_of
from graphcheck.ir import walk
from graphcheck.ir.graph import Graph
from graphcheck.ir.read import find_value, node_name, read_graph
from graphcheck.passes.freeze.guess import guess_outputs
from graphcheck.results.inspection import GRAPH_DEF, META_GRAPH, OBJECTS, SESSION, Signature, Use
from graphcheck.targets.facts import op_lookup
from graphcheck.targets.target import Target
from graphcheck.text import count_of, did_you_mean, listing, shell_command

if TYPE_CHECKING:
    from graphcheck.analysis.predictions import Predictions


def subject_of(model: Model, targets: Sequence[Target], options: Options) -> Subject:
    """Named outputs or signatures have to run; else a MetaGraph's prediction, else every node."""
    if model.graph is None:
        raise _no_graph(model)
    graph = read_graph(model.graph, op_lookup(targets), share_protos=True)
    signatures = chosen_signatures(model, options)
    also_run: list[str] = []
    functions: list[str] = []
    fed: set[str] = set()
    guess = None
    if options.outputs:
        keys = {key: spec.name for s in signatures for key, spec in s.outputs.items()}
        outputs = [_existing(graph, name, keys) for name in options.outputs]
    elif signatures:
        outputs = [spec.name for s in signatures for spec in s.outputs.values()]
        # A tensor that one signature feeds may be computed for another.
        fed = set.intersection(*({spec.name for spec in s.inputs.values()} for s in signatures))
    elif model.meta and model.has_objects:
        outputs, functions = [], list(model.meta.object_graph_def.concrete_functions)
    else:
        guess = guess_outputs(model, graph)
        outputs = list(guess.chosen)
        if model.meta and _is_convincing(guess):
            also_run = init_ops(model.meta)
        else:
            also_run = [node.name for node in walk.unconsumed(graph.main)]
    is_saved_model = model.format == "saved-model"
    # A Hub module has no tag serve, and Hub's own loader fills its tables.
    is_served = model.meta is not None and "serve" in model.meta.meta_info_def.tags
    if (is_saved_model or guess) and model.meta and model.checkpoint:
        also_run.append(model.meta.saver_def.restore_op_name)
    return Subject(
        model,
        graph,
        list(dict.fromkeys(outputs)),
        init=init_ops(model.meta, by_loader=is_served) if is_saved_model else (),
        also_run=also_run,
        functions=functions,
        fed=fed,
        guess=guess,
        device=options.device,
        allow_ops=options.allow_ops,
    )


def use_of(subject: Subject, options: Options) -> Use:
    if options.outputs:
        return "outputs"
    if subject.guess is None:
        return "signatures" if subject.outputs else "functions"
    return "prediction" if subject.model.meta and _is_convincing(subject.guess) else "graph"


def loader_of(subject: Subject) -> str:
    if subject.model.saved_model:
        return OBJECTS if subject.model.has_objects and not subject.outputs else SESSION
    return META_GRAPH if subject.model.meta else GRAPH_DEF


def _is_convincing(guess: Predictions) -> bool:
    return bool(guess.chosen) and not guess.doubt


def chosen_signatures(model: Model, options: Options) -> list[Signature]:
    signatures = signatures_of(model)
    if options.signature is None:
        return list(signatures.values())
    if options.signature not in signatures:
        raise UsageError(
            f"{model.path} has no signature {options.signature!r}.",
            f"It has {listing(signatures, 10)}." if signatures else "It has none; use --outputs.",
        )
    return [signatures[options.signature]]


def _existing(graph: Graph, given: str, signature_keys: dict[str, str]) -> str:
    name, value = node_name(given), find_value(graph, given)
    if value is None:
        if given in signature_keys:
            return signature_keys[given]
        raise UsageError(
            f"The graph has no node named {name!r}.",
            did_you_mean(name, graph.main.by_name) or "Leave out --outputs to see the likely ones.",
        )
    types = value.node.output_types
    if types is not None and value.index >= max(len(types), 1):
        raise UsageError(f"{name!r} has {count_of(len(types), 'output')}.", f"Try {name}:0.")
    return value.name


def _no_graph(model: Model) -> InputError:
    export = shell_command("graphcheck", "reexport", model.path)
    keras = model.keras
    if keras and keras.has_architecture:
        writer = f"Keras {keras.keras_version}" if keras.keras_version else "Keras"
        return InputError(
            f"{model.path} is a {writer} model: layers and weights, with no TensorFlow graph yet.",
            f"Make one for your release, which is checked as it is made: {export} -t RELEASE",
        )
    if model.checkpoint:
        what = f"a weights-only checkpoint of {count_of(len(model.checkpoint.tensors), 'tensor')}"
        other_way = "\nIf a graph.pbtxt was written with it, name that with --graph."
    else:
        what, other_way = "a weights-only Keras file", ""
    return InputError(
        f"{model.path} is {what}. It holds no graph, so there is nothing to judge.",
        f"Give it the code that builds the model: {export} --model-fn module:function{other_way}",
    )
