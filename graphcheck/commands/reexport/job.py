"""Getting ready: the source is loaded, the destination is free, and TensorFlow is starting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphcheck.commands.reexport.destination import (
    check_destination,
    check_not_an_input,
    check_outside_source,
    default_name,
    misleading_ending,
)
from graphcheck.commands.reexport.options import ExportOptions
from graphcheck.errors import RefusedError, UsageError
from graphcheck.formats.checkpoint_paths import prefix_of, same_run
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.formats.root_function import root_function, with_signature
from graphcheck.results.changes import Change
from graphcheck.runtime.client import Worker
from graphcheck.runtime.pool import Workers
from graphcheck.targets.hosts import hosts_for
from graphcheck.targets.keras.resolve import resolve_keras_targets
from graphcheck.targets.resolve import resolve_targets
from graphcheck.targets.target import Target
from graphcheck.text import listing
from graphcheck.versions import RUNTIMES


@dataclass(frozen=True)
class Job:
    options: ExportOptions
    model: Model
    targets: Sequence[Target]
    output: Path
    notes: Sequence[str]
    pool: Workers  # it also closes whatever else must last as long as the export
    key_order: Sequence[str] = ()  # Keras' own order of its signature's inputs
    changes: Sequence[Change] = ()  # made in reading a Keras model
    warnings: Sequence[str] = ()

    @property
    def releases(self) -> list[Target]:
        """The targets that TensorFlow itself runs."""
        return [target for target in self.targets if target.family not in RUNTIMES]

    @property
    def worker(self) -> Worker | None:
        """The one that reads the weights."""
        return next(iter(self.pool.running), None)

    @property
    def stays_saved_model(self) -> bool:
        """Never one that was built, as its outputs are then named."""
        is_unchanged = not self.options.reading.changes_the_model
        return self.model.format == self.options.form == "saved-model" and is_unchanged


def prepare(options: ExportOptions, pool: Workers) -> Job:
    if options.form == "keras":
        targets = resolve_keras_targets(options.targets)
    elif options.form in RUNTIMES:
        targets = [_converter(options)]
    else:
        targets = resolve_targets(
            options.targets, op_libraries=options.op_libraries, imports=options.imports
        )
    for target in targets:
        if target.family in RUNTIMES and target.family != options.form:
            raise UsageError(f"{target.spec} is another format.", f"Use --to {target.family}.")
    model = load_model(options.source, weights=True, tags=options.tags or None, graph=options.graph)
    if model.dropped_fields:
        raise RefusedError(
            f"{model.path} has fields that graphcheck does not know, and would lose: "
            f"{listing(model.dropped_fields)}.",
            "Save the model in binary form, where they are kept.",
        )
    keras = options.keras
    if model.graph and not keras.model_fn and (keras.float32 or keras.custom_objects):
        flag = "--float32" if keras.float32 else "--custom-objects"
        raise UsageError(
            f"{flag} is for a Keras model, and {model.path} holds a graph.",
            "Give the model's .keras or .h5 file, or leave the flag out.",
        )
    if options.form != "saved-model" and (function := root_function(model)):
        model = with_signature(model, function)
    given = options.output
    output = default_name(model, targets, options.form) if given is None else Path(given)
    inputs = [*model.members, *options.files]
    if options.dry_run:
        check_not_an_input(output, inputs)
    else:
        check_destination(output, options.form, inputs, options.force)
    if options.form == "saved-model":
        check_outside_source(output, model)
    notes = [*model.notes, *_step_note(model), *(note for t in targets for note in t.notes)]
    reasons = dict.fromkeys(filter(None, (target.cannot_load(options.form) for target in targets)))
    warnings = [f"{reason}. For it, export with --to saved-model." for reason in reasons]
    return Job(
        options,
        model,
        targets,
        output,
        notes,
        pool,
        warnings=warnings + misleading_ending(output, options.form),
    )


def _converter(options: ExportOptions) -> Target:
    from graphcheck.targets.converters import converter, converter_named, host_of

    named = [converter_named(spec) for spec in options.targets]
    target = converter(options.form, options.opset)
    if named and named[0] and named[0].family == options.form and options.opset is None:
        target = named[0]
    if any(each not in (target, converter(options.form)) for each in named):
        raise UsageError(f"--to {options.form} has one target, {target.title}.", "Leave out -t.")
    if not options.dry_run:
        host_of(options.form)  # a missing extra is told before any work is done
    return target


def with_graph(job: Job) -> Job:
    """The job with a model that has a graph, and workers that import TensorFlow meanwhile."""
    options = job.options
    if job.model.graph is None or options.keras.model_fn is not None:
        job = _built(job)
    if not options.dry_run and (options.verify or job.model.checkpoint or options.reading.optimize):
        hosts = hosts_for(job.releases)
        for interpreter in hosts.first_needed if options.verify else hosts.for_source[:1]:
            job.pool.of(interpreter)
    return job


def _built(job: Job) -> Job:
    from graphcheck.commands.keras.source import built

    options = job.options
    verify = options.verify and not options.dry_run
    made = built(job.model, options.keras, job.releases, options.checks, job.pool, verify)
    reading = replace(options.reading, outputs=options.reading.outputs or made.outputs)
    return replace(
        job,
        options=replace(options, reading=reading),
        model=made.model,
        notes=[*job.notes, f"The model was built in TensorFlow {made.version}."],
        key_order=made.inputs,
        changes=made.changes,
        warnings=[*job.warnings, *made.warnings],
    )


def _step_note(model: Model) -> list[str]:
    """Which of several steps was read, unless the path or another note says so."""
    if model.checkpoint is None or model.format == "saved-model":
        return []
    prefix = model.checkpoint.prefix
    if any(prefix.name in text for text in (Path(model.path).name, *model.notes)):
        return []
    steps = [prefix_of(file) for file in same_run(prefix, ".index")]
    if len(steps) < 2:
        return []
    later = "" if steps[-1].name == prefix.name else f", though {steps[-1].name} is beside it"
    return [f"The weights are those of {prefix.name}{later}."]
