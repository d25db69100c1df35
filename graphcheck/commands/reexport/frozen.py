"""The passes and the judge: from a model to a frozen graph for the targets, and its file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from graphcheck import progress
from graphcheck.commands.reexport.draft import Contents
from graphcheck.commands.reexport.job import Job
from graphcheck.errors import WorkerError
from graphcheck.ir import traits
from graphcheck.ir.graph import Value
from graphcheck.ir.read import find_values, read_graph
from graphcheck.ir.write import to_proto
from graphcheck.passes.fitting import fit
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.inputs import shape_for
from graphcheck.passes.freeze.pipelines import feature_of
from graphcheck.passes.freeze.start import begin, check_assets, check_size
from graphcheck.passes.manager import run_passes
from graphcheck.passes.table import passes_of
from graphcheck.results.export import Port
from graphcheck.schema import GraphDef, dtypes
from graphcheck.targets.facts import op_lookup
from graphcheck.text import listing


@dataclass(frozen=True)
class Frozen:
    """Whole but for its weights, which `work.weights` writes."""

    work: Freezing
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @property
    def init(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.work.init)

    @cached_property
    def proto(self) -> GraphDef:
        """A copy of every constant, which only verification needs."""
        return to_proto(self.work.graph)


def frozen_for(job: Job) -> Frozen:
    assert job.model.graph
    graph = read_graph(job.model.graph, op_lookup(job.targets))
    work = begin(job.model, graph, job.options.reading, job.targets)
    run_passes(work, passes_of("freeze"))
    inputs, outputs = _inputs(work), _outputs(work)
    work.kept = find_values(work.graph, (port.name for port in inputs))
    if work.reading.fix_shapes:
        from graphcheck.commands.reexport.shapes import with_fixed_shapes

        inputs, outputs = with_fixed_shapes(work, inputs, outputs, job.options.checks.input_shapes)
    work.worker = job.worker
    if job.releases:  # a converter has passes of its own
        fit(work)
    for node in work.graph.all_nodes() if job.model.meta else ():
        if "_output_shapes" in node.attrs and node.op != "Placeholder":
            node.set_attrs(_output_shapes=None)  # an importer may infer others, and fail
    check_assets(work)
    check_size(work.graph)
    if work.reading.inference and work.converted is None:
        work.warnings.append("--inference changed nothing: no training mode is built in.")
    position = {key: number for number, key in enumerate(job.key_order)}
    inputs.sort(key=lambda port: (position.get(port.source, len(position)), port.optional))
    return Frozen(work, tuple(inputs), tuple(outputs))


def write_graph(job: Job, frozen: Frozen, path: Path) -> None:
    weights = frozen.work.weights
    if weights:
        weights.require_whole_checkpoint()
        if not job.worker:
            raise WorkerError(
                "Reading a checkpoint's weights needs a TensorFlow, and none is at hand.",
                "Run `pip install tensorflow`, or `graphcheck targets install RELEASE`.",
            )
        progress.step("Reading the weights")
    weights.write(frozen.work.graph, path, job.worker)


def contents_of(job: Job, frozen: Frozen) -> Contents:
    work, ends, checkpoint = frozen.work, frozen.work.ends, job.model.checkpoint
    notes = [f"The signature is {ends.signature}."] if ends.signature and not job.key_order else []
    if ends.why:
        notes.append(f"{ends.why} Choose others with --outputs.")
    return Contents(
        frozen.inputs,
        frozen.outputs,
        changes=tuple(work.changes),
        warnings=(*work.warnings, *(checkpoint.damage if checkpoint and work.weights else ())),
        notes=tuple(notes),
        init=frozen.init,
        runners_up=ends.runners_up,
    )


def _inputs(work: Freezing) -> list[Port]:
    ends, named = work.ends, dict.fromkeys(work.kept)
    others = [
        node.out
        for node in work.graph.main.having(traits.PLACEHOLDERS)
        if node in work.state or node.op in traits.REQUIRED_INPUTS or not ends.signature
    ]
    ports = []
    for value in named | dict.fromkeys(others):
        original = work.cut_from.get(value.name, value.name)
        port = _port(work, value, original, ends.declared.get(original, original))
        feature = feature_of(work, original) if value.name in work.cut_from else None
        ports.append(replace(port, optional=value.op == "PlaceholderWithDefault", feature=feature))
    unlisted = [v.name for v in others if v.op in traits.REQUIRED_INPUTS and v not in named]
    if unlisted and ends.signature and not ends.requested:
        work.warnings.append(f"The signature omits inputs that it needs: {listing(unlisted)}.")
    return ports


def _outputs(work: Freezing) -> list[Port]:
    pairs = zip(work.outputs, work.ends.outputs, strict=False)
    return [_port(work, value, *names) for value, names in pairs] + [
        replace(_port(work, value, value.name, value.name), state_of=variable.out.name)
        for variable, value in work.state.items()
    ]


def _port(work: Freezing, value: Value, original: str, source: str) -> Port:
    declared = work.ends.specs.get(original)
    shape = declared.shape if declared and value.op != "Placeholder" else None
    dtype = None if value.dtype is None else dtypes.name(value.dtype)
    return Port(value.name, source, dtype, shape_for(work, value) if shape is None else shape)
