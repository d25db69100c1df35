"""`compare`: two models, or one model in two releases, on the same inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphcheck.commands.compare.converted import (
    ConvertedFile,
    FileContender,
    FileSide,
    converted_in_archive,
    is_converted,
)
from graphcheck.commands.compare.matching import match
from graphcheck.commands.compare.options import CompareOptions
from graphcheck.commands.compare.running import Contender, first_difference, shared_inputs
from graphcheck.commands.compare.sides import Side
from graphcheck.commands.keras.options import KerasOptions
from graphcheck.commands.keras.source import built
from graphcheck.errors import InputError, TargetError, UsageError
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.results.comparison import Compared, Comparison, InputPair, OutputPair
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.runtime.pool import Workers
from graphcheck.targets.converters import host_of
from graphcheck.targets.hosts import hosts_for
from graphcheck.targets.resolve import family_of, resolve_targets
from graphcheck.verify.agreement import replay
from graphcheck.verify.trials import gather
from graphcheck.versions import KERAS, RUNTIMES


def compare(options: CompareOptions) -> Comparison:
    checks, paths = options.checks, (options.a, options.a if options.b is None else options.b)
    models = {path: _read(path) for path in dict.fromkeys(paths)}
    interpreters = _interpreters(options.targets, is_one_model=options.b is None)
    with Workers() as pool:
        makers = {path: _side_maker(model, options, pool) for path, model in models.items()}
        a, b = (makers[path]() for path in paths)
        matching = match(a, b, options.reading)
        inputs = shared_inputs(a, b, matching, checks)
        first, second = (
            FileContender(side, column, matching)
            if isinstance(side, FileSide)
            else Contender(side, column, matching, checks, pool.of(interpreters[column]))
            for column, side in enumerate((a, b))
        )
        with first.session() as session:
            evidence = gather(session, inputs, first.fetches, checks, first.next_state)
        ran_a = Compared(a.model.path, evidence.version, session.runtime)
        first.require_running(evidence.failure)
        if matching.takes_state:
            evidence = replace(evidence.without_carried_state(), stateful=True)
        with second.session() as session:
            agreement = replay(session, evidence, second.fetches)
        second.require_running(agreement.failure, or_rejecting=True)

        doubt = " ".join(filter(None, [evidence.doubt, *matching.doubts])) or None
        fed = {name: array.shape for t in evidence.trials[::-1] for name, array in t.feeds.items()}
        result = Comparison(
            ran_a,
            Compared(b.model.path, session.version, session.runtime),
            "inconclusive" if doubt else "passed",
            tuple(
                InputPair(replace(a.spec(ours), shape=fed[ours]), theirs)
                for ours, theirs in matching.inputs + matching.optional
                if ours in fed
            ),
            tuple(OutputPair(x, y, agreement.worst.get(x)) for x, y in matching.outputs),
            doubt,
            notes=(*matching.notes, *agreement.left_out),
        )
        if agreement.failure:
            reason = f"{b.model.path} rejects inputs that {a.model.path} takes: {agreement.error}."
            return replace(result, status="failed", reason=reason)
        if found := agreement.disagreements:
            parting = None
            if isinstance(first, Contender) and isinstance(second, Contender):
                parting = first_difference(first, second, found, evidence.tolerance)
            reason = f"{found[0].describe()}."
            return replace(result, status="failed", reason=reason, first_difference=parting)
        return result


def _read(path: str) -> Model | ConvertedFile:
    if is_converted(Path(path)):
        return ConvertedFile(path, Path(path))
    try:
        model = load_model(path, weights=True)
    except InputError:
        if found := converted_in_archive(Path(path)):
            return found
        raise
    if model.checkpoint and model.checkpoint.damage:
        raise InputError(model.checkpoint.damage[0], "Fetch the whole checkpoint.")
    return model


def _side_maker(
    model: Model | ConvertedFile, options: CompareOptions, pool: Workers
) -> Callable[[], Side]:
    """One model may stand on both sides, and is built only once."""
    if isinstance(model, ConvertedFile):
        return lambda: FileSide(model, pool.of(host_of(model.form, converts=False)))
    if model.graph is not None:
        return partial(Side, model, options.reading.signature)
    made = built(model, KerasOptions(allow_code=options.allow_code), (), options.checks, pool)
    return partial(Side, made.model, options.reading.signature, made.inputs + made.outputs)


def _interpreters(specs: Sequence[str], is_one_model: bool) -> list[Interpreter]:
    if not specs and not is_one_model:
        if hosts := hosts_for().for_source:
            return [hosts[0], hosts[0]]  # its registry is not needed, so it is not captured
        raise TargetError(
            "compare runs the models, and no TensorFlow is at hand.",
            "Get one with `graphcheck targets install RELEASE`, or name its Python with -t.",
        )
    for spec in (spec for spec in specs if family_of(spec) == KERAS):
        raise TargetError(
            f"For compare, -t names a TensorFlow, and {spec} is a release of Keras.",
            "Name a TensorFlow, as in -t 2.16. To try a Keras, use `inspect --confirm`, or"
            " `reexport --to keras`, which compares the outputs.",
        )
    targets = resolve_targets(specs)
    if any(target.family in RUNTIMES for target in targets):
        hint = "Leave out -t, and give the .onnx or .tflite file as one of the two models."
        raise UsageError("For compare, -t names a TensorFlow.", hint)
    if len(targets) > 2 or (is_one_model and len(targets) != 2):
        raise UsageError(
            "compare takes two models and up to two targets, or one model and two targets.",
            "For example: graphcheck compare model.pb -t 1.15 -t local.",
        )
    at_hand = hosts_for(targets)
    for version in at_hand.absent:
        raise TargetError(
            f"compare runs the models, and TensorFlow {version} is not installed.",
            f"Get it with `graphcheck targets install {version}`.",
        )
    return [at_hand.targets[0], at_hand.targets[-1]]
