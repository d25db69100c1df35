"""From a log to its diagnoses: one for each cause, the likeliest root first."""

from __future__ import annotations

import os
import re

from graphcheck.checks.messages.ranking import root_causes
from graphcheck.checks.messages.scanner import Clue, scan
from graphcheck.checks.messages.wording import ABOUT_THE_PATH, CHECKPOINT, MODEL, SOURCE
from graphcheck.commands.explain.reading import LogReader
from graphcheck.errors import InputError, UsageError
from graphcheck.results.explanation import Diagnosis, Explanation, NextErrors
from graphcheck.results.inspection import Finding
from graphcheck.targets import catalog
from graphcheck.text import shell_command
from graphcheck.versions import KERAS, RUNTIMES, line_of, runtime_of

_MOST_DIAGNOSES = 20

PathName = str | os.PathLike[str]


def explain(
    log: PathName | None = None,
    *,
    text: str | bytes | None = None,
    model: PathName | None = None,
    target: str | None = None,
    encoding: str | None = None,
) -> Explanation:
    """Diagnose the log in the file `log` ("-" for standard input), or the one given as `text`.

    With `model`, also find the errors that would come next. `target` names the release that
    failed, in place of what the log tells of it.
    """
    if (log is None) == (text is None) or isinstance(log, bytes):
        raise UsageError("explain needs one log.", "Give its path, or its contents as text=.")
    if isinstance(log, str) and "\n" in log:
        raise UsageError("The first argument of explain is a path.", "Give contents as text=.")
    reader = LogReader(encoding)
    found = scan(reader.from_memory(text or "") if log is None else reader.from_path(log))
    clues = root_causes(found.clues)
    notes = list(reader.notes)
    if found.blank:
        notes.append("The log is empty. TensorFlow writes errors to standard error: add 2>&1.")
    if len(clues) > _MOST_DIAGNOSES:
        notes.append(f"Only the first {_MOST_DIAGNOSES} causes are shown.")
        del clues[_MOST_DIAGNOSES:]
    runtime = _runtime(clues)
    if target is None and _is_one_range(runtime):
        target = line_of(runtime[-1])
        if len(runtime) > 1 and any(clue.advice.command for clue in clues):
            notes.append(
                f"Several releases fit the log, and {target} is the newest. If yours is another, "
                "name it with -t."
            )
    if runtime and (family := runtime_of(target or "")):
        notes.append(
            f"The log is TensorFlow's, but -t names {RUNTIMES[family]}, so the commands convert "
            "the model. To stay with TensorFlow, name its release."
        )
    path = None if model is None else os.fspath(model)
    diagnoses = tuple(_diagnosis(clue, path, target) for clue in clues)
    forecast = None if path is None else _forecast(path, target, diagnoses, notes)
    return Explanation(diagnoses, dict(+found.noise), found.unexplained, forecast, tuple(notes))


def _runtime(clues: list[Clue]) -> tuple[str, ...]:
    """The releases that fit every error, or the first if the log mixes several runtimes."""
    told = [clue.advice.runtime for clue in clues if clue.advice.runtime]
    if not told:
        return ()
    return (
        tuple(version for version in told[0] if all(version in other for other in told)) or told[0]
    )


def _is_one_range(runtime: tuple[str, ...]) -> bool:
    """Otherwise its newest release says nothing of the one that ran."""
    return 0 < len(runtime) < len(catalog.versions()) and "," not in catalog.spans_of(runtime)


def _diagnosis(clue: Clue, model: str | None, target: str | None) -> Diagnosis:
    advice = clue.advice
    return Diagnosis(
        cause=advice.cause,
        severity="warning" if advice.warning else "error",
        message=advice.message,
        advice=advice.advice,
        command=_command(advice.command, model, target),
        evidence=clue.evidence,
        op=advice.op,
        attr=advice.attr,
        node=advice.node,
        location=advice.location,
        framework=advice.framework,
        runtime=advice.runtime,
        needs=advice.needs,
    )


def _command(arguments: tuple[str, ...], model: str | None, target: str | None) -> str | None:
    if not arguments:
        return None
    name, path, *flags = arguments
    bare_graph = re.search(r"(?<!saved_model)\.pb(?:txt)?$", model or "")
    if model and (path == MODEL or (path in (SOURCE, CHECKPOINT) and not bare_graph)):
        path = model
    if path.startswith("-"):
        path = os.path.join(os.curdir, path)
    if target and not RUNTIMES.keys() & flags:  # those forms are for no TensorFlow
        flags = _export_flags(flags, target) if name == "reexport" else [*flags, "-t", target]
    return shell_command("graphcheck", name, path, *flags)


def _export_flags(flags: list[str], target: str) -> list[str]:
    """A target that is no TensorFlow takes one form only."""
    from graphcheck.targets.converters import converter_named
    from graphcheck.targets.resolve import family_of

    if named := converter_named(target):
        at = flags.index("--to") if "--to" in flags else len(flags)
        flags = [*flags[:at], "--to", named.family, *flags[at + 2 :]]
        return flags if target in RUNTIMES else [*flags, "-t", target]
    if family_of(target) == KERAS and KERAS not in flags:
        keeps_layers = flags[:1] in (["--allow-code"], ["--custom-objects"])
        return [*flags, "--to", KERAS, "-t", target] if keeps_layers else flags
    return [*flags, "-t", target]


def _forecast(
    path: str, target: str | None, diagnoses: tuple[Diagnosis, ...], notes: list[str]
) -> NextErrors | None:
    # Late: a log alone needs neither the loaders nor the rules.
    from graphcheck.commands.inspect.command import inspect_model
    from graphcheck.formats.loader import load_model
    from graphcheck.targets.keras.resolve import resolve_keras_targets
    from graphcheck.targets.resolve import family_of, resolve_targets

    is_keras = family_of(target or "") == KERAS
    resolve = resolve_keras_targets if is_keras else resolve_targets
    targets = resolve([target]) if target else []
    if len(targets) > 1:
        raise UsageError(f"{target} names several releases.", "Name the one that wrote the log.")
    try:
        model = load_model(path)
    except InputError as error:
        if not any(d.cause in ABOUT_THE_PATH for d in diagnoses):
            raise
        notes.append(str(error))  # which answers the question that the diagnosis leaves open
        return None
    if model.keras:
        command = _command(("inspect", MODEL), path, target)
        notes.append(f"To list all that stands in the way of this Keras model, run `{command}`")
        return None
    if model.graph is None:
        notes.append(f"{path} holds no graph, so no further errors can be predicted from it.")
        return None
    if is_keras:
        notes.append(f"{path} holds a graph. To predict further errors, name a TensorFlow with -t.")
        return None
    verdict = inspect_model(model, targets or resolve([], fall_back_to_catalog=True)).targets[0]
    if target is None:
        notes.append(
            f"The log does not show its release, so {verdict.version} is assumed. Name it with -t."
        )

    def is_diagnosed(finding: Finding) -> bool:
        return any(
            d.cause == finding.rule
            and d.op in (None, finding.op)
            and d.attr in (None, finding.attr)
            for d in diagnoses
        )

    # A converter's verdict is on the export, which may well be rid of the fault.
    for diagnosis in () if verdict.family in RUNTIMES else diagnoses[:1]:
        if diagnosis.cause in ("unknown-op", "unknown-attr") and not any(
            map(is_diagnosed, verdict.findings)
        ):
            notes.append(
                f"{path} does not have this fault on {verdict.version}. Is it the right model?"
            )
    stages = ("load", "import", "run")
    rest = [f for f in verdict.findings if f.severity == "error" and not is_diagnosed(f)]
    rest.sort(key=lambda finding: stages.index(finding.stage))
    return NextErrors(verdict.version, tuple(rest), verdict.family)
