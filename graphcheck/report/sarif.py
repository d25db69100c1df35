"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from pathlib import Path
from textwrap import shorten
from typing import Any
from urllib.parse import quote

from graphcheck import __version__
from graphcheck.checks.keras.rules import KERAS_RULES
from graphcheck.checks.registry import RULES
from graphcheck.report.locations import file_of
from graphcheck.report.wording import problem_text, suppression_text
from graphcheck.results.gate import BASELINE_RULES, GateResult
from graphcheck.results.inspection import SEVERITY_RANK, Inspection
from graphcheck.results.problems import Problem, by_cause
from graphcheck.text import printable

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_NODES_LISTED = 20
# GitHub shows no more results of a run than this, and takes no longer description.
_MOST_RESULTS = 5_000
_MOST_CHARACTERS = 1_000


def render(result: GateResult) -> str:
    rule_ids = sorted({p.finding.rule for model in result.models for p in model.problems})
    results: list[dict[str, Any]] = []
    suppressed: list[dict[str, Any]] = []
    failures = []
    for model in result.models:
        if not model.problems and not model.error:
            continue
        uri = _uri(file_of(model.path))
        member = _within_archive(Path(model.path))
        if model.error:
            failures.append(_notification("error", str(model.error), uri))
        seen: Counter[str] = Counter()
        for problem in by_cause(model.problems):
            assert model.inspection is not None
            entry = _result(problem, model.inspection, uri, member)
            fingerprint = _fingerprint(problem, uri + member)
            seen[fingerprint] += 1
            identity = f"{fingerprint}:{seen[fingerprint]}"
            entry["ruleIndex"] = rule_ids.index(problem.finding.rule)
            entry["partialFingerprints"] = {
                "primaryLocationLineHash": identity,  # the only one that GitHub reads
                "graphcheck/v1": identity,
            }
            # GitHub does not read `suppressions`, and would open an alert.
            (suppressed if problem.suppressed_by else results).append(entry)
    remarks = [_notification("note", remark) for remark in result.remarks]
    if len(results) > _MOST_RESULTS:
        text = f"Only the gravest {_MOST_RESULTS:,} of {len(results):,} results are listed."
        remarks.append(_notification("warning", text))
        results = sorted(results, key=lambda entry: -SEVERITY_RANK[entry["level"]])[:_MOST_RESULTS]
    driver = {"name": "graphcheck", "version": __version__, "rules": list(map(_rule, rule_ids))}
    invocation = {
        "executionSuccessful": not failures,
        "toolExecutionNotifications": failures + remarks,
    }
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    if suppressed:
        run["properties"] = {"suppressedResults": suppressed}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule_id: str) -> dict[str, Any]:
    rule = RULES.get(rule_id) or KERAS_RULES.get(rule_id)
    summary = rule.summary if rule else BASELINE_RULES[rule_id]
    explanation = rule.explanation if rule else summary
    return {
        "id": rule_id,
        "name": rule_id.title().replace("-", ""),
        "shortDescription": {"text": summary},
        "fullDescription": {"text": shorten(explanation, _MOST_CHARACTERS, placeholder=" …")},
        "help": {"text": explanation},
    }


def _within_archive(path: Path) -> str:
    archive = next(filter(Path.is_file, path.parents), None)
    return f"/{path.relative_to(archive).as_posix()}" if archive else ""


def _result(problem: Problem, inspection: Inspection, uri: str, member: str) -> dict[str, Any]:
    finding = problem.finding
    where = [f"In {member[1:]} of the archive."] if member else []
    location = _location(uri)
    if finding.nodes:
        nodes = finding.nodes[:_NODES_LISTED]
        location["logicalLocations"] = [{"fullyQualifiedName": printable(n)} for n in nodes]
    entry: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(*problem_text(problem, inspection), *where),
        "locations": [location],
        "properties": {"releases": list(problem.versions), "op": finding.op, "attr": finding.attr},
    }
    if problem.suppressed_by:
        entry["suppressions"] = [{"kind": "external", "justification": suppression_text(problem)}]
    return entry


def _fingerprint(problem: Problem, uri: str) -> str:
    """The same after retraining, a change of targets or a reworded message."""
    finding = problem.finding
    identity = json.dumps([uri, finding.rule, finding.op, finding.attr])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _notification(level: str, text: str, uri: str | None = None) -> dict[str, Any]:
    where = {"locations": [_location(uri)]} if uri else {}
    return {"level": level, "message": _message(text), **where}


def _message(*lines: str) -> dict[str, str]:
    text = "\n".join(map(printable, lines))
    # SARIF reads [text](target) as a link.
    return {"text": text.replace("](", "]\\(")}


def _location(uri: str) -> dict[str, Any]:
    # A model has no lines, but GitHub wants one.
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}


def _uri(path: str) -> str:
    return (
        Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="surrogateescape")
    )
