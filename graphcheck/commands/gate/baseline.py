"""A record of what the models were like, so that the gate fails only on what got worse."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphcheck.errors import InputError, OutputError
from graphcheck.files import write_whole
from graphcheck.results.gate import ModelResult
from graphcheck.results.inspection import SEVERITY_RANK, Finding, Inspection, TensorSpec
from graphcheck.results.problems import Problem
from graphcheck.text import shape_text
from graphcheck.textfiles import read_text
from graphcheck.versions import line_of, name_key, spans, titled

BASELINE_VERSION = 1
DEFAULT_NAME = "graphcheck-baseline.json"
_VERSION_KEY = "graphcheck_baseline"


@dataclass(frozen=True)
class _Known:
    """An accepted finding. Its message is left out, so that rewording it is not a change."""

    rule: str
    severity: str
    op: str | None
    attr: str | None
    releases: frozenset[str]
    nodes: frozenset[str]
    value: str | None = None  # of `attr` on those nodes; None accepts any

    def is_like(self, finding: Finding) -> bool:
        same = (self.rule, self.op, self.attr) == (finding.rule, finding.op, finding.attr)
        return same and SEVERITY_RANK[finding.severity] <= SEVERITY_RANK[self.severity]


@dataclass(frozen=True)
class Record:
    """One model as it was. Releases are minor lines, so a newer patch is not a change."""

    findings: tuple[_Known, ...]
    runs_on: frozenset[str]
    interface: Mapping[str, str]  # "input image:0" -> "uint8 [?, ?, ?, 3]"


def record_of(model: ModelResult, inspection: Inspection) -> Record:
    findings = tuple(
        _Known(
            problem.finding.rule,
            problem.finding.severity,
            problem.finding.op,
            problem.finding.attr,
            frozenset(map(line_of, problem.versions)),
            frozenset(map(_lasting_name, nodes)),
            value,
        )
        for problem in model.counted
        for value, nodes in _nodes_by_value(model, problem.finding).items()
    )
    return Record(findings, frozenset(map(line_of, inspection.runs_on)), _interface(inspection))


def regressions(record: Record, inspection: Inspection) -> list[Problem]:
    """The releases that the model has lost, and the changes to its inputs and outputs."""
    findings = []
    still = set(inspection.runs_on)
    lost = [r for r in inspection.releases if line_of(r) in record.runs_on and r not in still]
    accept = "If that is intended, accept it with --write-baseline."
    if lost:
        message = f"The model no longer runs on {titled(spans(lost, inspection.releases))}."
        findings.append(Finding("lost-release", "error", "run", message, accept))
    before, now = record.interface, _interface(inspection)
    for name in sorted(before.keys() | now.keys()):
        if name not in now:
            message = f"The {name} is gone."
        elif name not in before:
            message = f"The {name} is new."
        elif before[name] != now[name]:
            message = f"The {name} was {before[name]} and is now {now[name]}."
        else:
            continue
        findings.append(Finding("changed-interface", "error", "load", message, accept))
    return [Problem(finding, ()) for finding in findings]


def without_known(model: ModelResult, record: Record) -> ModelResult:
    """`model` with the findings that `record` holds marked as suppressed."""
    problems = [part for problem in model.counted for part in _split(problem, model, record)]
    return replace(model, problems=(*problems, *model.suppressed))


def has_improved(model: ModelResult, record: Record) -> bool:
    """Whether an accepted finding is gone, so that the baseline would let it back in."""
    verdicts = model.inspection.targets if model.inspection else ()
    checked = {line_of(verdict.name) for verdict in verdicts}
    return any(
        known.releases & checked and not any(known.is_like(p.finding) for p in model.problems)
        for known in record.findings
    )


def lacks_values(model: ModelResult, record: Record) -> bool:
    """Whether an attribute was accepted without its value, as the first baselines did."""
    valued = {(_lasting_name(node), attr) for node, attr in model.attr_values}
    return any(
        known.value is None and any((node, known.attr) in valued for node in known.nodes)
        for known in record.findings
    )


def read_baseline(path: Path) -> dict[str, Record]:
    if not path.exists():
        raise InputError(f"There is no baseline at {path}.", "Make one with --write-baseline.")
    try:
        document = json.loads(read_text(path, InputError))
        version = document[_VERSION_KEY]
        if version != BASELINE_VERSION:
            raise InputError(
                f"{path} is a version {version!r} baseline; this graphcheck reads version "
                f"{BASELINE_VERSION}.",
                "Upgrade graphcheck.",
            )
        return {name: _parsed(stored) for name, stored in document["models"].items()}
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a graphcheck baseline, or is damaged.",
            "Restore it, or delete it and make a new one with --write-baseline.",
        ) from error


def write_baseline(path: Path, records: Mapping[str, Record]) -> None:
    if path.exists() and not _is_replaceable(path):
        raise OutputError(
            f"{path} exists and is not a baseline, so it was left alone.",
            "Give --write-baseline another path.",
        )
    models = {name: _stored(records[name]) for name in sorted(records)}
    text = json.dumps({_VERSION_KEY: BASELINE_VERSION, "models": models}, indent=2)
    write_whole(path, f"{text}\n".encode())


def _is_replaceable(path: Path) -> bool:
    """An empty file or a baseline, even one with merge conflicts."""
    try:
        with path.open("rb") as file:
            start = file.read(200).replace(b"\0", b"")
    except OSError:
        return False
    return path.is_file() and (not start or f'"{_VERSION_KEY}"'.encode() in start)


def _split(problem: Problem, model: ModelResult, record: Record) -> Iterator[Problem]:
    """A finding is known only on the releases and the nodes, and with the value, recorded."""
    alike = [known for known in record.findings if known.is_like(problem.finding)]
    versions_by_cover: dict[tuple[int, ...], list[str]] = {}
    for version in problem.versions:
        line = line_of(version)
        cover = tuple(index for index, known in enumerate(alike) if line in known.releases)
        versions_by_cover.setdefault(cover, []).append(version)
    if not any(versions_by_cover):
        yield problem
        return
    nodes, attr = problem.finding.nodes, problem.finding.attr or ""
    for cover, versions in versions_by_cover.items():
        part = replace(problem, versions=tuple(versions))
        accepted = {(node, alike[index].value) for index in cover for node in alike[index].nodes}
        old: list[str] = []
        new: list[str] = []
        for node in nodes:
            name, value = _lasting_name(node), model.attr_values.get((node, attr))
            (new if accepted.isdisjoint([(name, value), (name, None)]) else old).append(node)
        if new or not cover:
            yield part.on_nodes(new)
        if old or (cover and not nodes):
            yield replace(part.on_nodes(old), suppressed_by="baseline")


def _nodes_by_value(model: ModelResult, finding: Finding) -> dict[str | None, list[str]]:
    groups: dict[str | None, list[str]] = {}
    for node in finding.nodes:
        groups.setdefault(model.attr_values.get((node, finding.attr or "")), []).append(node)
    return groups or {None: []}


def _lasting_name(node: str) -> str:
    """Without the serial number that TensorFlow gives a function afresh in every export."""
    return re.sub(r"(@.*)_\d+$", r"\1", node)


def _interface(inspection: Inspection) -> dict[str, str]:
    """By signature keys where there are any, since callers use those and not tensor names."""
    model = inspection.model
    named = {
        f"{side} {key} of signature {signature.key}": spec
        for signature in model.signatures
        for side, specs in (("input", signature.inputs), ("output", signature.outputs))
        for key, spec in specs.items()
    } or {
        f"{side} {spec.name}": spec
        for side, specs in (("input", model.inputs), ("output", model.outputs))
        for spec in specs
    }
    return {name: _spec_text(named[name]) for name in sorted(named)}


def _spec_text(spec: TensorSpec) -> str:
    return f"{spec.dtype or 'unknown dtype'} {shape_text(spec.shape)}"


def _stored(record: Record) -> dict[str, Any]:
    findings = [
        {**vars(known), "releases": _lines_text(known.releases), "nodes": sorted(known.nodes)}
        for known in record.findings
    ]
    return {
        "runs_on": _lines_text(record.runs_on),
        "interface": dict(record.interface),
        "findings": sorted(findings, key=json.dumps),
    }


def _lines_text(lines: Iterable[str]) -> str:
    """On one line, to keep the file's diffs short."""
    return " ".join(sorted(lines, key=name_key))


def _parsed(stored: dict[str, Any]) -> Record:
    findings = tuple(
        _Known(
            entry["rule"],
            entry["severity"],
            entry["op"],
            entry["attr"],
            frozenset(entry["releases"].split()),
            frozenset(entry["nodes"]),
            entry.get("value"),
        )
        for entry in stored["findings"]
    )
    if any(
        k.severity not in SEVERITY_RANK or not isinstance(k.value, str | None) for k in findings
    ):
        raise ValueError("unknown severity, or a value that is no text")
    return Record(findings, frozenset(stored["runs_on"].split()), dict(stored["interface"]))
