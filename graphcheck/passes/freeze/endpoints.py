"""Choosing an export's outputs and inputs, and resolving the names that a user gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphcheck.analysis.predictions import Predictions
from graphcheck.errors import RefusedError, UsageError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import USUAL_SIGNATURES, signatures_of
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph
from graphcheck.ir.read import find_values, split_name, tensor_name
from graphcheck.passes.freeze.guess import command_for_a_candidate, guess_outputs
from graphcheck.passes.freeze.options import Reading
from graphcheck.results.inspection import Signature, TensorSpec
from graphcheck.schema import dtypes
from graphcheck.text import did_you_mean, listing, shape_text

_FED = traits.PLACEHOLDERS | traits.PIPELINE_READS


@dataclass
class Endpoints:
    """Tensors of the source. Each dict maps a tensor to what the user knows it as."""

    outputs: list[tuple[str, str]]
    declared: dict[str, str] = field(default_factory=dict)  # the signature's inputs
    specs: dict[str, TensorSpec] = field(default_factory=dict)  # as the signature has them
    requested: list[str] = field(default_factory=list)  # --inputs
    values: dict[str, object] = field(default_factory=dict)  # --set
    signature: str | None = None
    runners_up: tuple[str, ...] = ()
    why: str = ""  # of outputs that were guessed


def choose_endpoints(
    model: Model, graph: Graph, reading: Reading, *, must_convince: bool = True
) -> Endpoints:
    signature = _signature(model, reading)
    known = signature or Signature("", {}, {})
    names = _Names(graph)
    if reading.outputs:
        pairs = [(names.tensor(n, known.outputs, "--outputs"), n) for n in reading.outputs]
        outputs = [(t, name if name in known.outputs else t) for t, name in pairs]
        ends = Endpoints(list(dict.fromkeys(outputs)))
    elif signature:
        where = f"the signature {signature.key!r}"
        ends = Endpoints([(names.tensor(s.name, {}, where), k) for k, s in known.outputs.items()])
    elif model.has_objects:
        raise _no_signatures(model)
    else:
        found = guess_outputs(model, graph)
        if found.doubt and found.chosen and must_convince:
            raise _unconvinced(model, graph, found)
        outputs = [(tensor, tensor) for tensor in found.chosen]
        ends = Endpoints(outputs, runners_up=found.runners_up, why=found.why)
    if not ends.outputs:
        raise UsageError(f"No outputs were found in {model.path}.", "Name them with --outputs.")
    ends.signature = signature.key if signature else None
    for key, spec in known.inputs.items():
        ends.declared[names.tensor(spec.name, {}, f"the signature {known.key!r}")] = key
    ends.declared = _past_aliases(graph, ends)
    ends.specs = {spec.name: spec for spec in (*known.outputs.values(), *known.inputs.values())}
    ends.requested = [names.tensor(name, known.inputs, "--inputs") for name in reading.inputs]
    ends.values = {names.tensor(n, known.inputs, "--set"): v for n, v in reading.values.items()}
    if both := [tensor for tensor in ends.requested if tensor in ends.values]:
        raise UsageError(f"{listing(both)} is given to both --inputs and --set.", "Choose one.")
    return ends


def _past_aliases(graph: Graph, ends: Endpoints) -> dict[str, str]:
    """`tf.identity(x, name="input")` names a copy that nothing reads. It is `x` that is meant."""
    declared = {value.name: value for value in find_values(graph, ends.declared)}
    copies = [value for value in declared.values() if value.op == "Identity"]
    outputs = find_values(graph, (tensor for tensor, _ in ends.outputs))
    needed = walk.needed(outputs, {*declared.values()}) if copies else set()
    read = {*outputs, *(value for node in needed for value in node.inputs)}
    meant: dict[str, str] = {}
    for copy in copies:
        source = walk.origin(copy, ["Identity"])
        is_free = source.name not in declared and source.name not in meant.values()
        if copy not in read and source in read and source.op in _FED and is_free:
            meant[copy.name] = source.name
    return {meant.get(tensor, tensor): key for tensor, key in ends.declared.items()}


def _unconvinced(model: Model, graph: Graph, found: Predictions) -> RefusedError:
    from graphcheck.analysis.facts import Facts

    facts, rows = Facts(graph), []
    for value in find_values(graph, found.chosen):
        dtype = dtypes.name(value.dtype) if value.dtype else "unknown type"
        rows.append(f"\n  {value.name}  {dtype}  {shape_text(facts.shape(value))}")
    return RefusedError(
        f"No output of {model.path} is convincing: {found.doubt}. The candidates:{''.join(rows)}",
        f"Name what you want: {command_for_a_candidate(model, found)}",
    )


def _no_signatures(model: Model) -> RefusedError:
    from graphcheck.formats.root_function import functions_of

    labels = sorted(functions_of(model), key=lambda label: label != "model.__call__")
    function = f"tf.function(lambda x: {next(iter(labels), 'model')}(x))"
    which = f": {listing(labels)}" if labels else ""
    return RefusedError(
        f"{model.path} has no signatures, so only Python can call its functions{which}.",
        "Load it, and save it again with one: tf.saved_model.save(model, path, "
        f"signatures={function}.get_concrete_function(tf.TensorSpec(shape, dtype)))",
    )


def _signature(model: Model, reading: Reading) -> Signature | None:
    signatures = signatures_of(model)
    useful = [key for key, signature in signatures.items() if signature.outputs]
    choices = f"Choose one with --signature: {listing(useful, 20)}."
    if reading.signature is not None:
        if reading.signature not in signatures:
            raise UsageError(
                f"{model.path} has no signature {reading.signature!r}.",
                choices if signatures else "It has no signatures; name tensors with --outputs.",
            )
        return signatures[reading.signature]
    usual = [key for key in USUAL_SIGNATURES if key in signatures]
    for key in [*usual, *signatures] if reading.outputs else ():
        outputs = signatures[key].outputs
        tensors = {spec.name for spec in outputs.values()}
        if any(name in outputs or tensor_name(name) in tensors for name in reading.outputs):
            return signatures[key]
    if usual or len(signatures) == 1:
        return signatures[(usual or list(signatures))[0]]
    if signatures and not reading.outputs:
        raise UsageError(f"{model.path} has several signatures and no default one.", choices)
    return None


class _Names:
    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.main.by_name

    def tensor(self, name: str, keys: Mapping[str, TensorSpec], where: str) -> str:
        node_name, port = split_name(keys[name].name if name in keys else name)
        node = self._nodes.get(node_name)
        if node is None or port < 0:
            raise UsageError(
                f"The graph has no node {name!r}, which {where} names.",
                did_you_mean(node_name, [*keys, *self._nodes])
                or "`graphcheck inspect` lists its inputs and outputs.",
            )
        types = node.output_types
        if types is not None and port >= len(types):
            has = f"only outputs 0 to {len(types) - 1}" if types else "no output"
            raise UsageError(
                f"{where} names {name!r}, but that {node.op} node has {has}.", "Name a tensor."
            )
        return f"{node_name}:{port}"
