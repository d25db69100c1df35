"""Applying the configuration's levels and ignores to a model's problems."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from graphcheck.commands.gate.config import Config, Ignore
from graphcheck.commands.gate.patterns import matches
from graphcheck.results.gate import ModelResult
from graphcheck.results.problems import Problem


class Policy:
    """Remembers which ignores it has used."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._used: set[Ignore] = set()

    def apply(self, model: ModelResult) -> ModelResult:
        if not model.problems:
            return model
        ignores = [ignore for ignore in self._config.ignores if self._covers(ignore, model)]
        problems = [
            part
            for problem in model.problems
            for part in self._ignored(self._levelled(problem), ignores)
        ]
        return replace(model, problems=tuple(problems))

    def unused_ignores(self) -> tuple[str, ...]:
        return tuple(str(ignore) for ignore in self._config.ignores if ignore not in self._used)

    def _covers(self, ignore: Ignore, model: ModelResult) -> bool:
        paths = (Path(model.path), *model.files)
        return ignore.path is None or any(matches(ignore.path, p, self._config.root) for p in paths)

    def _levelled(self, problem: Problem) -> Problem:
        level = self._config.levels.get(problem.finding.rule)
        if level is None:
            return problem
        return replace(problem, finding=replace(problem.finding, severity=level))

    def _ignored(self, problem: Problem, ignores: list[Ignore]) -> Iterator[Problem]:
        """`problem` in parts, since an ignore of some nodes leaves the finding on the others."""
        for ignore in ignores:
            finding = problem.finding
            if not (
                ignore.rule == finding.rule
                and _in_scope(finding.op, ignore.op)
                and _in_scope(finding.attr, ignore.attr)
            ):
                continue
            covered = [node for node in finding.nodes if _in_scope(node, ignore.node)]
            if ignore.node is not None and not covered:
                continue
            self._used.add(ignore)
            yield replace(problem.on_nodes(covered), suppressed_by="ignore", reason=ignore.reason)
            if len(covered) == len(finding.nodes):
                return
            problem = problem.on_nodes(n for n in finding.nodes if not _in_scope(n, ignore.node))
        yield problem


def _in_scope(name: str | None, pattern: str | None) -> bool:
    return pattern is None or (name is not None and (name == pattern or fnmatchcase(name, pattern)))
