"""Findings gathered across targets, as every report lists them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from graphcheck.results.inspection import SEVERITY_RANK, Finding, Inspection
from graphcheck.versions import name_key


@dataclass(frozen=True)
class Problem:
    """A finding, with all the targets that share it."""

    finding: Finding
    versions: tuple[str, ...]  # the targets' names; empty for a comparison with the baseline
    suppressed_by: Literal["ignore", "baseline"] | None = None
    reason: str | None = None

    def fails(self, fail_on: str) -> bool:
        rank = SEVERITY_RANK[self.finding.severity]
        return self.suppressed_by is None and rank >= SEVERITY_RANK[fail_on]

    def on_nodes(self, nodes: Iterable[str]) -> Problem:
        return replace(self, finding=replace(self.finding, nodes=tuple(nodes)))


def problems_of(inspection: Inspection) -> tuple[Problem, ...]:
    """Each distinct finding once."""
    by_finding: dict[Finding, dict[str, None]] = {}
    for verdict in inspection.targets:
        for finding in verdict.findings:
            by_finding.setdefault(finding, {})[verdict.name] = None
    return tuple(Problem(finding, tuple(versions)) for finding, versions in by_finding.items())


def by_cause(problems: Iterable[Problem]) -> list[Problem]:
    """For people: one problem a cause, although releases meet it at other stages or nodes.

    The gravest come first, and of those the ones that rule out the newest releases.
    """
    groups: dict[object, list[Problem]] = {}
    for problem in problems:
        cause = replace(problem.finding, stage="run", nodes=(), fixable=False)
        groups.setdefault((cause, problem.suppressed_by, problem.reason), []).append(problem)
    return sorted(map(_merged, groups.values()), key=_urgency, reverse=True)


def _merged(group: list[Problem]) -> Problem:
    finding = replace(
        group[0].finding,
        nodes=tuple(dict.fromkeys(node for problem in group for node in problem.finding.nodes)),
        fixable=all(problem.finding.fixable for problem in group),
    )
    versions = dict.fromkeys(version for problem in group for version in problem.versions)
    return replace(group[0], finding=finding, versions=tuple(sorted(versions, key=name_key)))


def _urgency(problem: Problem) -> tuple[object, ...]:
    newest = [name_key(version)[:2] for version in problem.versions[-1:]]
    return SEVERITY_RANK[problem.finding.severity], not newest, newest
