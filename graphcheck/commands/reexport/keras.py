"""--to keras: load the source, restate its layers, build and save them in the target's Keras."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphcheck import progress
from graphcheck.checks.host_access import host_access_findings
from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.commands.keras import problems
from graphcheck.commands.keras.hosts import generation_in, installed_with
from graphcheck.commands.keras.loading import Loaded, loaded
from graphcheck.commands.keras.stock import Proof
from graphcheck.commands.reexport.draft import Contents, Draft
from graphcheck.commands.reexport.job import Job
from graphcheck.errors import RefusedError, TargetError, UsageError
from graphcheck.formats.keras.config import all_layers
from graphcheck.formats.loader import load_model
from graphcheck.passes.keras.dialect import Dialect
from graphcheck.passes.keras.translate import Translator, tensors_in
from graphcheck.results.changes import Blocker, Refusal
from graphcheck.results.export import ExportRefusedError, Port
from graphcheck.results.verification import Verification
from graphcheck.runtime.client import JobError, Worker
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.schema import GraphDef
from graphcheck.targets.keras.live import real_keras
from graphcheck.targets.keras.resolve import release_for
from graphcheck.targets.live import local_interpreter
from graphcheck.targets.target import Target
from graphcheck.text import listing
from graphcheck.verify.proof import across_releases
from graphcheck.versions import KERAS, version_key

Json = dict[str, Any]

_ENDINGS = {".keras": ".keras", ".h5": ".h5", ".hdf5": ".h5"}
_LEFT_OUT = "The optimizer and its state, the losses and the metrics are left out: compile it anew."
_OLDEST_TO_RUN_IN = (1, 13)


class KerasDraft(Draft):
    def __init__(self, job: Job) -> None:
        options = job.options
        self._job, self._dialect = job, dialect_of(job.targets)
        self._ending = _ending(job, self._dialect)
        _check_source(job)
        loading = loaded(job.model, options.keras, job.targets, options.checks, saves=False)
        self._live = live = job.pool.enter_context(loading)
        job.pool.adopt(live.worker)
        if not options.dry_run and (found := next(filter(None, map(_real, job.targets)), None)):
            job.pool.of(found[0])  # it imports TensorFlow meanwhile
        self._described = described = _described(job, live)
        self._plan = plan = _translated(job, live, described, self._dialect)
        self._contents = Contents(
            _ports(described, plan, "inputs"),
            _ports(described, plan, "outputs"),
            changes=live.log.changes,
            warnings=tuple(live.warnings),
            notes=(f"The source was read in TensorFlow {live.worker.version}.", _LEFT_OUT),
            takes_dict="dict" in plan["model"]["network"]["inputs"],
        )

    def write(self, path: Path, skipped: Verification | None) -> Verification:
        job, ports = self._job, (self._contents.inputs, self._contents.outputs)
        proof = skipped or Proof(self._live.worker, self._described, *ports, job.options.checks)
        named = path.with_name(f"model{self._ending}")  # Keras goes by the name
        verification = _write(job, self._dialect, self._plan, proof, named)
        named.replace(path)
        return verification

    def contents(self) -> Contents:
        return self._contents


def dialect_of(targets: Sequence[Target]) -> Dialect:
    releases = []
    for target in targets:
        if (release := release_for(target)) is None:
            raise TargetError(f"{target.title} has no Keras to write for.", problems.OTHER_FORMS)
        releases.append(release)
    if len({release.generation for release in releases}) > 1:
        raise UsageError(
            "Some targets have Keras 2 and some Keras 3, which need a file each.",
            "Export once for each of the two.",
        )
    releases.sort(key=lambda release: version_key(release.keras))
    return Dialect(releases, targets[0].title if len(targets) == 1 else "a target")


def _check_source(job: Job) -> None:
    model = job.model
    if job.options.keras.model_fn is not None:
        return
    if model.graph is not None:
        raise RefusedError(
            f"{model.path} holds a graph, and a Keras file needs layers.",
            f"Give the .keras or .h5 file of the model, or --model-fn. {problems.OTHER_FORMS}",
        )
    graph = GraphDef()
    for number, layer in enumerate(all_layers((model.keras and model.keras.config) or {})):
        if isinstance(node := layer.settings.get("node_def"), dict):  # it can be of any op
            graph.node.add(name=f"layer_{number}", op=str(node.get("op")))
    found = host_access_findings(graph, [node.name for node in graph.node], None)
    if found and not job.options.checks.allow_host_access:
        raise RefusedError(
            f"Running {model.path} would reach outside the model: {found[0].message}",
            "If you trust it, pass --allow-host-access.",
        )


def _ending(job: Job, dialect: Dialect) -> str:
    ending = _ENDINGS.get(job.output.suffix)
    if ending is None or job.output.name.endswith(".weights.h5"):
        raise UsageError(
            f"Keras goes by a file's name, and would not take {job.output.name} for a model.",
            "End it in .keras or .h5.",
        )
    if ending == ".keras" and not dialect.does("archive"):
        raise RefusedError(
            f"The Keras of {dialect.title} reads no .keras file.", "End the output's name in .h5."
        )
    return ending


def _real(target: Target) -> tuple[Interpreter, str] | None:
    is_usable = target.family == KERAS or version_key(target.version) >= _OLDEST_TO_RUN_IN
    return real_keras(target) if is_usable else None


def _described(job: Job, live: Loaded) -> Json:
    if "inputs" not in live.answer:
        raise problems.error_for(job.model, job.options.keras.model_fn, "subclassed", "")
    weights = live.folder / "weights.npz"
    answer = live.worker.call("keras", action="describe", weights=weights)
    if "problem" in answer:
        raise problems.error_for(
            job.model, job.options.keras.model_fn, answer["problem"], answer["detail"]
        )
    return {**answer, "weights": weights}


def _translated(job: Job, live: Loaded, described: Json, dialect: Dialect) -> Json:
    """The arguments of the worker's `write`."""

    def trace(layer: int, attribute: str | None, call: Json) -> Json:
        numbers = list(dict.fromkeys(tensors_in([call["args"], call["kwargs"]])))
        tensors = {number: described["tensors"][number] for number in numbers + call["outputs"]}
        what = {"layer": layer, "attribute": attribute, "tensors": tensors}
        try:
            call = {**call, "layer": None, "input_numbers": numbers}
            return dict(live.worker.call("keras", action="trace", call=call, **what))
        except JobError as error:
            raise Refusal(f"it has no equal, and tracing it raised {error.error_type}") from None

    progress.step(f"Restating the layers for {dialect.title}")
    translator = Translator(described["tensors"], described["generation"], dialect, trace, live.log)
    model = translator.layer(described["model"])
    if live.log.blockers:
        raise _impossible(job, live.log.blockers)
    return {"model": model, "tensors": translator.tensors, "weights": described["weights"]}


def _impossible(job: Job, blockers: Sequence[Blocker]) -> ExportRefusedError:
    titles = listing([target.title for target in job.targets])
    headline = f"No Keras file for {titles} can compute what {job.model.path} does."
    return problems.blocked(headline, blockers, problems.OTHER_FORMS)


def _ports(described: Json, plan: Json, key: str) -> tuple[Port, ...]:
    old, new = (
        _names(side["model"]["network"][key], side["tensors"]) for side in (described, plan)
    )
    facts = (described["tensors"][n] for n in tensors_in(described["model"]["network"][key]))
    return tuple(
        Port(name, source, tensor["dtype"], tensor["shape"] and tuple(tensor["shape"]))
        for name, source, tensor in zip(new, old, facts, strict=False)
    )


def _names(structure: Any, tensors: Sequence[Json]) -> list[str]:
    """A dict's keys, or else the layers' names, with a number where a layer gives several."""
    names = [tensors[number]["name"] for number in tensors_in(structure)]
    if isinstance(structure, dict) and len(structure.get("dict", ())) == len(names):
        return sorted(structure["dict"])
    repeats = (names[:place].count(name) for place, name in enumerate(names))
    return [
        f"{name}_{count}" if count else name for name, count in zip(names, repeats, strict=True)
    ]


def _write(
    job: Job, dialect: Dialect, plan: Json, proof: Proof | Verification, path: Path
) -> Verification:
    """`proof` is the verdict itself if the result is not to be run."""
    real = {target.name: _real(target) for target in job.targets}
    at_hand = list(dict.fromkeys(filter(None, real.values())))
    absent = tuple(name for name, found in real.items() if not found)
    writer, saved = _saved(job, dialect, plan, path)
    # A stand-in may need what the fit removes, so it judges the file as it saved it.
    verdicts = []
    if isinstance(proof, Proof) and not at_hand:
        verdicts.append(proof.verdict(writer, saved["module"], path))
    if absent or [interpreter for interpreter, _ in at_hand] != [writer.interpreter]:
        if path.suffix == ".keras" and not dialect.does("weights_under_layers"):
            raise RefusedError(
                f"Only the Keras of {dialect.title} itself writes a .keras file that it reads.",
                "End the output's name in .h5, or install it with `graphcheck targets install`.",
            )
        dialect.fit(saved["config"])
        fitted = {"config": saved["config"], "version": dialect.releases[0].keras}
        writer.call("keras", action="replace_config", path=path, **fitted)
        _judge(job, path, [target for target in job.targets if target.name in absent])
    if isinstance(proof, Verification):
        return proof
    for interpreter, module in at_hand:
        with job.pool.briefly(interpreter) as worker:
            verdicts.append(proof.verdict(worker, module, path))
    verification = across_releases(verdicts, absent)
    if not at_hand:
        note = (
            f"No target is installed here, so the Keras {dialect.generation} of TensorFlow "
            f"{writer.version} stood in for it."
        )
        verification = replace(verification, notes=(*verification.notes, note))
    if verification.status == "failed":
        is_old_format = path.suffix == ".h5" and dialect.generation == 3
        advice = "Keras 3 reads more from a .keras file than from .h5. " * is_old_format
        raise ExportRefusedError(
            f"Verification failed, so nothing was written. {verification.reason}",
            advice + problems.OTHER_FORMS,
            {"verification": verification.to_json()},
        )
    return verification


def _judge(job: Job, path: Path, targets: Sequence[Target]) -> None:
    """As `inspect` would, for the targets that cannot be asked."""
    file = load_model(path).keras
    assert file
    judge = KerasJudge(KerasSubject(file, "cpu"))
    found = (finding for target in targets for finding in judge.findings(release_for(target)))
    errors = [finding for finding in found if finding.severity == "error"]
    if errors:
        raise _impossible(job, [Blocker(f.rule, f.message.rstrip("."), f.nodes) for f in errors])


def _saved(job: Job, dialect: Dialect, plan: Json, path: Path) -> tuple[Worker, Json]:
    for interpreter in _writers(job, dialect):
        worker = job.pool.of(interpreter)
        progress.step(f"Writing the model in TensorFlow {worker.version}")
        answer = worker.call(
            "keras", action="write", generation=dialect.generation, path=path, **plan
        )
        if "problem" not in answer:
            return worker, answer
        if answer["problem"] != "no-keras":
            kind, name, cause = answer["detail"]
            reason = f"the Keras of TensorFlow {worker.version} {' '.join(cause.split())[:300]}"
            raise _impossible(job, [Blocker(kind, reason.rstrip("."), (name,))])
    raise problems.keras_absent(f"Writing a file for {dialect.title}", dialect.generation)


def _writers(job: Job, dialect: Dialect) -> Iterator[Interpreter]:
    """The oldest target if it is at hand, or else any Keras of its generation."""
    oldest = min(
        job.targets, key=lambda target: version_key(dialect_of([target]).releases[0].keras)
    )
    found = _real(oldest)
    if found and (oldest.family == KERAS or generation_in(oldest.version)):
        yield found[0]
    yield from filter(None, [local_interpreter(), *installed_with(dialect.generation).values()])
