"""Judging a Keras file against some targets, and against every Keras release."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.commands.inspect.advice import reexport_command, specs_of, with_loading_note
from graphcheck.commands.inspect.keras_outlook import Outlook
from graphcheck.commands.inspect.keras_summary import summary_of
from graphcheck.commands.inspect.options import Options
from graphcheck.errors import UsageError
from graphcheck.formats.model import Model
from graphcheck.results.inspection import Finding, Inspection, Verdict
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Release
from graphcheck.targets.keras.resolve import release_for
from graphcheck.targets.target import Target
from graphcheck.text import shell_command
from graphcheck.versions import KERAS, RUNTIMES, line_of, releases_text, titled, version_key

_GRAPH_FORMS = ("saved-model", "frozen")
_NO_OP_LAYERS = (
    "{} has no layers for this model's operations, so it needs a frozen graph, not a Keras file."
)


def inspect_keras(model: Model, targets: Sequence[Target], options: Options) -> Inspection:
    assert model.keras
    if options.outputs or options.signature:
        raise UsageError(
            f"{model.path} is a Keras model, which loads whole or not at all.",
            "Leave out --outputs and --signature.",
        )
    if any(target.family in RUNTIMES for target in targets):
        from graphcheck.commands.inspect.conversion import with_conversions

        return with_conversions(inspect_keras, model, targets, options)
    judge = KerasJudge(KerasSubject(model.keras, options.device))
    outlook = Outlook(judge)

    def findings(release: Release | None) -> tuple[Finding, ...]:
        found = (f for f in judge.findings(release) if not _is_supplied(f, options.allow_ops))
        return tuple(replace(f, fixable=outlook.fixes(f, release)) for f in found)

    verdicts = [
        Verdict(
            target.version,
            findings(release_for(target)),
            notes=target.notes,
            family=target.family,
            loader="load_model",
            use="prediction",
        )
        for target in targets
    ]
    if options.confirm:
        from graphcheck.commands.inspect.keras_confirm import confirmed

        verdicts = [
            confirmed(model, *pair, options) for pair in zip(targets, verdicts, strict=True)
        ]
    has_code = bool(judge.functions)
    judged = {
        target: with_loading_note(model, options, target, verdict, has_code)
        for target, verdict in zip(targets, verdicts, strict=True)
    }
    everywhere = {entry.name: Verdict("", findings(entry)) for entry in catalog.releases()}
    is_readable = any(map(_is_reached, everywhere.values()))
    fix = None
    for form, served in _by_export(judged, outlook, is_readable):
        if form in _GRAPH_FORMS:
            command = reexport_command(model, options, served, has_code)
        else:
            command = _keras_command(model, list(served), has_code)
        fix = fix or command
        failing = [target for target, verdict in served.items() if not verdict.compatible]
        title = titled(releases_text((target.name for target in failing), catalog.names()))
        notes = [_NO_OP_LAYERS.format(title)] * (form == "frozen")
        if command != fix and form != "saved-model":  # whose note has its command
            notes.append(f"{title} needs an export of its own: `{command}`")
        for target in failing:
            judged[target] = replace(judged[target], notes=(*judged[target].notes, *notes))
    verdicts = list(judged.values())
    for target, verdict in zip(targets, verdicts, strict=True):
        if target.origin == "catalog" and target.name in everywhere:
            everywhere[target.name] = verdict
    return Inspection(
        model=summary_of(model, judge.subject),
        targets=tuple(verdicts),
        releases=catalog.names(),
        runs_on=tuple(name for name, verdict in everywhere.items() if verdict.compatible),
        runs_after_reexport=tuple(name for name, v in everywhere.items() if _is_reached(v)),
        fix=fix,
    )


def _is_supplied(finding: Finding, allowed: Sequence[str]) -> bool:
    """By the user's program. A registered class is named "package>Class" in a file."""
    names = {finding.op or "", (finding.op or "").rpartition(">")[2]}
    return finding.rule == "custom-object" and any(
        fnmatchcase(n, a) for n in names for a in allowed
    )


def _is_reached(verdict: Verdict) -> bool:
    return all(finding.fixable for finding in verdict.findings if finding.severity == "error")


def _by_export(
    verdicts: dict[Target, Verdict], outlook: Outlook, is_readable: bool
) -> list[tuple[str, dict[Target, Verdict]]]:
    """Each export that would help, with its targets. A file serves one generation of Keras."""
    forms: dict[str, dict[Target, Verdict]] = {f: {} for f in ("keras3", "keras2", *_GRAPH_FORMS)}
    for target, verdict in verdicts.items():
        release = release_for(target)
        if target.cannot_load("keras"):
            if is_readable:
                forms["saved-model"][target] = verdict
        elif release and _is_reached(verdict):
            forms[f"keras{release.generation}"][target] = verdict
        elif release and not outlook.can_write(release) and is_readable and target.family != KERAS:
            forms["frozen"][target] = verdict
    return [(f, each) for f, each in forms.items() if not all(v.compatible for v in each.values())]


def _keras_command(model: Model, chosen: Sequence[Target], has_code: bool) -> str:
    releases = {target: release for target in chosen if (release := release_for(target))}
    path = re.sub(r"^-", "./-", model.path)
    words = ["graphcheck", "reexport", path, "--to", "keras", *["--allow-code"] * has_code]
    for spec in specs_of(chosen, catalog.names()):
        words += ["-t", spec]
    oldest = min(chosen, key=lambda target: version_key(releases[target].keras))
    generation = releases[oldest].generation
    label = (
        line_of(oldest.name).replace(":", "")
        if oldest.family == KERAS
        else f"tf{line_of(oldest.name)}"
    )
    stem = Path(path).resolve().name.partition(".")[0].lstrip("-") or "model"
    return shell_command(*words, "-o", f"{stem}.{label}.{'keras' if generation == 3 else 'h5'}")
