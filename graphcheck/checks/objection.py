"""What a check has against some nodes, and how objections become findings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphcheck.ir.graph import Node
from graphcheck.results.inspection import SEVERITY_RANK, Finding, Severity, Stage


class Objection(NamedTuple):
    """An error is certain to stop the model or to change its results. The others are possible."""

    severity: Severity
    stage: Stage
    message: str
    fix: str
    nodes: Sequence[Node] = ()
    op: str | None = None
    attr: str | None = None
    subject: str | None = None  # what legalisation has to cure in each node, if that is its job
    loader: str | None = None  # the one loader that minds, where the others do not
    has_pass: bool = False  # a warning of kernel-limit that a whole-graph pass cures


def findings_of(rule: str, objections: Iterable[Objection]) -> list[Finding]:
    """Objections that differ only in their nodes become one finding. The order is stable."""
    nodes: dict[Objection, list[str]] = {}
    for objection in objections:
        labels = nodes.setdefault(objection._replace(nodes=(), subject=None), [])
        labels += [node.label for node in objection.nodes]
    findings = [
        Finding(rule, *o[:4], o.op, o.attr, tuple(sorted({*names})), loader=o.loader)
        for o, names in nodes.items()
    ]
    return sorted(findings, key=lambda f: (f.op or "", f.attr or "", f.message, f.fix, f.stage))


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])
