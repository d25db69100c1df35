"""Phrases that several formats share. They hold untrusted text, which each format escapes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from graphcheck.results.inspection import Finding, Inspection, ModelSummary
from graphcheck.results.problems import Problem
from graphcheck.text import count_of, listing, size_text
from graphcheck.versions import (
    KERAS,
    RUNTIMES,
    TENSORFLOW,
    name_of,
    releases_text,
    spans,
    title_of,
    titled,
)

if TYPE_CHECKING:
    from graphcheck.results.gate import GateResult


def targets_text(versions: Iterable[str], inspection: Inspection) -> str:
    return _unmistakable(releases_text(versions, inspection.releases), inspection)


def mixes_families(inspection: Inspection) -> bool:
    """Bare numbers will do only where they can be no other family's than TensorFlow's."""
    families = {verdict.family for verdict in inspection.targets}
    return inspection.model.format == "keras" or not families <= {TENSORFLOW}


def _unmistakable(releases: str, inspection: Inspection) -> str:
    return titled(releases) if mixes_families(inspection) else releases


def node_noun(model: ModelSummary) -> str:
    return "layer" if model.format == "keras" else "node"


def model_facts(model: ModelSummary) -> list[str]:
    counts = {
        node_noun(model): model.node_count,
        "function": model.function_count,
        "variable": model.variable_count,
        "parameter": model.parameters,
    }
    facts = [model.description, *(count_of(n, noun) for noun, n in counts.items() if n)]
    if model.size_bytes:
        facts.append(size_text(model.size_bytes))
    if model.written_by:
        family = KERAS if model.format == "keras" else TENSORFLOW
        facts.append(f"written by {title_of(name_of(family, model.written_by))}")
    return facts


def reach(inspection: Inspection) -> list[tuple[str, str]]:
    """Which releases run the model, with and without a re-export."""
    if not inspection.releases:
        return []
    rows = {"runs as it is": inspection.runs_on}
    if set(inspection.runs_after_reexport) - set(inspection.runs_on):
        rows["after re-export"] = inspection.runs_after_reexport
    return [
        (label, _unmistakable(spans(names, inspection.releases), inspection))
        for label, names in rows.items()
    ]


def next_step(inspection: Inspection) -> str | None:
    """What to do where no re-export is offered."""
    findings = [finding for verdict in inspection.targets for finding in verdict.findings]
    for finding in (f for f in findings if f.rule == "checkpoint-mismatch" and not f.nodes):
        if file := re.match(
            r"(?:.*[/\\])?(.+?) is (missing|truncated|empty|a Git LFS)", finding.message
        ):
            how = "Run `git lfs pull` to fetch" if "LFS" in file[2] else "Fetch"
            return f"{how} {file[1]}, then run this again."
    errors = [finding for finding in findings if finding.severity == "error"]
    if not errors:
        return None
    failed = {verdict.family for verdict in inspection.targets if not verdict.compatible}
    if failed <= RUNTIMES.keys():
        return errors[0].fix or None
    if inspection.runs_on:
        return f"Run it on {titled(spans(inspection.runs_on, inspection.releases))}."
    return f"graphcheck rules {errors[0].rule}"


def advice(finding: Finding) -> str:
    if finding.fixable and "reexport" not in finding.fix.lower().replace("-", ""):
        return f"{finding.fix} A re-export fixes this.".lstrip()
    return finding.fix


def problem_text(problem: Problem, inspection: Inspection) -> list[str]:
    """A problem in full, a sentence a line, for formats that have no layout of their own."""
    finding = problem.finding
    lines = [finding.message]
    if problem.versions:
        lines.append(f"On {titled(releases_text(problem.versions, inspection.releases))}.")
    if finding.nodes:
        count = count_of(len(finding.nodes), node_noun(inspection.model))
        lines.append(f"{count}: {listing(finding.nodes)}")
    if advice(finding):
        lines.append(advice(finding))
    if finding.fixable and inspection.fix:
        lines.append(f"Fix: {inspection.fix}")
    return lines


def suppression_text(problem: Problem) -> str:
    return f"ignored: {problem.reason}" if problem.suppressed_by == "ignore" else "in the baseline"


def tally(result: GateResult) -> str:
    """'3 models: 1 passed, 1 failed, 1 could not be checked; 2 findings ignored'."""
    outcomes = {
        "passed": result.count("passed"),
        "failed": result.count("failed"),
        "could not be checked": result.count("error"),
    }
    text = count_of(len(result.models), "model")
    if result.models:
        text += ": " + ", ".join(f"{n:,} {outcome}" for outcome, n in outcomes.items() if n)
    suppressed = [problem for model in result.models for problem in model.suppressed_causes]
    for kind, words in (("ignore", "ignored"), ("baseline", "in the baseline")):
        count = sum(problem.suppressed_by == kind for problem in suppressed)
        if count:
            text += f"; {count_of(count, 'finding')} {words}"
    return text


def target_notes(inspections: Sequence[Inspection]) -> list[str]:
    """Each note of a verdict once. One that holds for only some of the models names them."""
    paths: dict[str, list[str]] = {}
    for one in inspections:
        for note in dict.fromkeys(note for verdict in one.targets for note in verdict.notes):
            paths.setdefault(note, []).append(one.model.path)
    return [
        note if len(some) == len(inspections) else f"{listing(some)}: {note}"
        for note, some in paths.items()
    ]
