"""Applying every rule."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphcheck.findings import Finding
from graphcheck.formats.model import Model
from graphcheck.graph.view import View
from graphcheck.rules.grouping import findings_of, worst_first
from graphcheck.rules.registry import RULES
from graphcheck.rules.subject import Subject
from graphcheck.schema import GraphDef
from graphcheck.targets.target import Target


def check_subject(subject: Subject, target: Target) -> list[Finding]:
    problems = ((rule.id, list(rule.check(subject, target))) for rule in RULES.values())
    return worst_first(f for rule, found in problems if found for f in findings_of(rule, found))


def is_compatible(subject: Subject, target: Target) -> bool:
    """The verdict alone, which is quicker than the findings."""
    problems = (problem for rule in RULES.values() for problem in rule.check(subject, target))
    return all(problem.severity != "error" for problem in problems)


def graph_subject(
    graph: GraphDef,
    outputs: Sequence[str],
    *,
    init: Sequence[str] = (),
    device: str = "cpu",
    allow_ops: Collection[str] = (),
) -> Subject:
    """A graph that stands alone, as a frozen one does. Reuse it to judge many targets quickly."""
    model = Model("", "graphdef", graph)
    return Subject(model, View(graph), outputs, init=init, device=device, allow_ops=allow_ops)


def check_graph(
    graph: GraphDef,
    target: Target,
    outputs: Sequence[str],
    *,
    init: Sequence[str] = (),
    device: str = "cpu",
    allow_ops: Collection[str] = (),
) -> list[Finding]:
    subject = graph_subject(graph, outputs, init=init, device=device, allow_ops=allow_ops)
    return check_subject(subject, target)
