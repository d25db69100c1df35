"""What a model is: its inputs, outputs, size and age."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from graphcheck.checks.places import Place
from graphcheck.checks.subject import Subject
from graphcheck.formats.model import Model
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.read import find_value, find_values
from graphcheck.ir.tensors import placeholder_shape, shape_of
from graphcheck.passes.freeze.guess import command_for_a_candidate
from graphcheck.results.inspection import ModelSummary, Signature, TensorSpec
from graphcheck.schema import dtypes
from graphcheck.targets import catalog
from graphcheck.targets.facts import releases_with, releases_with_attr
from graphcheck.versions import RELEASE_PATTERN, line_of, version_key

_DESCRIPTIONS = {"metagraph": "MetaGraph", "checkpoint": "checkpoint", "saved-model": "SavedModel"}
_NO_SIGNATURES = (
    "It has no signatures, so only Python can call it, and those functions were judged. To serve "
    "it, save it again with `signatures=`."
)


def summary_of(subject: Subject, signatures: Sequence[Signature]) -> ModelSummary:
    model = subject.model
    counts = {op: sum(len(site.nodes) for site in sites) for op, sites in subject.ops.items()}
    variables = [node for node in subject.nodes_of(traits.VARIABLES) if not node.scope.name]
    metas = model.saved_model.meta_graphs if model.saved_model else ()
    declared = {spec.name: spec for s in signatures for spec in s.outputs.values()}
    return ModelSummary(
        path=model.path,
        format=model.format,
        description=_DESCRIPTIONS.get(model.format) or _graph_description(subject, variables),
        size_bytes=model.size_bytes,
        node_count=sum(counts.values()),
        function_count=len(subject.graph.functions),
        parameters=_parameters(subject, variables),
        variable_count=len(variables),
        producer=subject.graph.producer,
        written_by=_written_by(subject),
        inputs=inputs_of(subject, signatures),
        outputs=tuple(declared.get(name) or _named(subject, name) for name in subject.outputs),
        tags=tuple(tuple(meta.meta_info_def.tags) for meta in metas),
        signatures=tuple(_with_missing_inputs(subject, signature) for signature in signatures),
        ops=dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        notes=(
            *model.notes,
            *_guess_notes(subject),
            *(_without_signatures(model) if metas and not subject.outputs else []),
        ),
    )


def _without_signatures(model: Model) -> list[str]:
    from graphcheck.formats.root_function import root_function

    if function := root_function(model):
        return [f"{_NO_SIGNATURES} `graphcheck reexport` freezes {function.label}(...)."]
    return [_NO_SIGNATURES]


def _guess_notes(subject: Subject) -> list[str]:
    guess = subject.guess
    if guess and guess.doubt and guess.chosen:
        command = command_for_a_candidate(subject.model, guess)
        return [f"These outputs are only candidates: {guess.doubt}. Name one, as in: {command}"]
    return [guess.why] if guess and guess.why else []


def inputs_of(subject: Subject, signatures: Sequence[Signature]) -> tuple[TensorSpec, ...]:
    """The placeholders that the outputs need, and the tensors that they take from a pipeline."""
    needed, graph = subject.needed_by_outputs, subject.graph
    declared = (spec for signature in signatures for spec in signature.inputs.values())
    specs = {v: s for s in declared if (v := find_value(graph, s.name)) and v.node in needed}
    sources = needed.intersection(subject.nodes_of(traits.PLACEHOLDERS))
    pipelines = [node for node in subject.nodes_of(traits.PIPELINE_READS) if node in needed]
    cuts = [node.output(at) for node in pipelines for at in range(len(node.output_types or ()))]
    if specs or cuts:
        sources &= walk.needed(subject.output_values, {*specs, *cuts})
    values = [node.out for node in graph.main.nodes if node in sources] if sources else []
    if cuts:
        read = {v for node in walk.needed(subject.output_values, {*cuts}) for v in node.inputs}
        values += [value for value in cuts if value in read]
    return (*specs.values(), *(_spec(subject, value) for value in values if value not in specs))


def _named(subject: Subject, tensor: str) -> TensorSpec:
    value = find_value(subject.graph, tensor)
    return _spec(subject, value) if value else TensorSpec(tensor)


def _spec(subject: Subject, value: Value) -> TensorSpec:
    node, shape = value.node, None
    recorded = node.attr("_output_shapes").list.shape
    if node.op in traits.PLACEHOLDERS:
        shape = placeholder_shape(node.proto, subject.graph.producer)
    if shape is None:
        is_recorded = value.index < len(recorded)
        shape = shape_of(recorded[value.index]) if is_recorded else subject.facts.shape(value)
    return TensorSpec(value.name, dtypes.name(value.dtype) if value.dtype else None, shape)


def _with_missing_inputs(subject: Subject, signature: Signature) -> Signature:
    fed, outputs = (
        find_values(subject.graph, (spec.name for spec in specs.values()))
        for specs in (signature.inputs, signature.outputs)
    )
    needed = walk.needed(outputs, {*fed})
    missing = sorted(node.out.name for node in needed if node.op in traits.REQUIRED_INPUTS)
    return replace(signature, missing_inputs=tuple(missing))


def _graph_description(subject: Subject, variables: Sequence[Node]) -> str:
    kind = "graph with variables" if variables else "frozen graph"
    return f"{kind} in text form" if subject.model.format == "graphdef-text" else kind


def _parameters(subject: Subject, variables: Iterable[Node]) -> int:
    """The float elements, scalar constants aside, of the weights that the outputs need."""
    needed = subject.needed_by_outputs
    total = 0
    for node in variables:
        if node in needed and "shape" in node.attrs and _holds_floats(node):
            total += math.prod(size or 0 for size in shape_of(node.attr("shape").shape) or ())
    for nodes, stored in subject.constants:
        if stored.sizes and _holds_floats(nodes[0]):
            count = sum(node in needed or subject.place(node) is Place.BODY for node in nodes)
            total += count * max(stored.elements, 0)
    return total


def _holds_floats(node: Node) -> bool:
    dtype = node.kind.attrs.get("dtype")
    return dtype is not None and dtype.type in dtypes.FLOATS


def _written_by(subject: Subject) -> str | None:
    """What the file states, else the first release that has all of its ops and attrs."""
    meta = subject.model.meta
    if meta is not None and RELEASE_PATTERN.fullmatch(meta.meta_info_def.tensorflow_version):
        return meta.meta_info_def.tensorflow_version
    producer = subject.graph.producer
    releases = catalog.releases()
    firsts = [next((r.version for r in releases if r.graph_def_version >= producer), None)]
    for op in subject.registry_ops:
        attrs = {attr for site in subject.ops[op] for attr in site.kind.attrs}
        for having in (releases_with(op), *(releases_with_attr(op, attr) for attr in attrs)):
            firsts += having[:1]
    first = max(filter(None, firsts), key=version_key, default=releases[-1].version)
    return f"{line_of(first)} or later" if first != releases[0].version else None
