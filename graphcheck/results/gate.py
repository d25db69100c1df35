"""What the gate found. Every format for CI is fed a `GateResult`, for `inspect` too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from graphcheck.errors import GraphcheckError
from graphcheck.results.inspection import SCHEMA_VERSION, Inspection, Verdict
from graphcheck.results.problems import Problem, by_cause, problems_of

Status = Literal["passed", "failed", "error"]

# Findings of the gate itself, made by comparing a model with its baseline.
BASELINE_RULES = {
    "lost-release": "The model no longer runs on a release that it ran on in the baseline.",
    "changed-interface": "An input or output differs from the baseline.",
}


@dataclass(frozen=True)
class ModelResult:
    path: str
    inspection: Inspection | None = None  # untouched by levels, ignores and the baseline
    problems: tuple[Problem, ...] = ()
    error: GraphcheckError | None = None  # why there is no inspection
    files: tuple[Path, ...] = ()
    attr_values: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by node and attr

    @property
    def counted(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.suppressed_by is None]

    @property
    def suppressed(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.suppressed_by is not None]

    @property
    def causes(self) -> list[Problem]:
        return by_cause(self.counted)

    @property
    def suppressed_causes(self) -> list[Problem]:
        return by_cause(self.suppressed)

    def status(self, fail_on: str) -> Status:
        if self.error is not None:
            return "error"
        return "failed" if any(problem.fails(fail_on) for problem in self.problems) else "passed"

    def to_json(self, fail_on: str) -> dict[str, Any]:
        inspection = self.inspection
        verdicts = inspection.targets if inspection else ()
        return {
            "path": self.path,
            "status": self.status(fail_on),
            "error": self.error.to_json() if self.error else None,
            "model": inspection.model.to_json() if inspection else None,
            "targets": [self._verdict_json(verdict, fail_on) for verdict in verdicts],
            "regressions": [p.finding.to_json() for p in self.counted if not p.versions],
            "runs_on": list(inspection.runs_on) if inspection else [],
            "runs_after_reexport": list(inspection.runs_after_reexport) if inspection else [],
            "fix": inspection.fix if inspection else None,
        }

    def _verdict_json(self, verdict: Verdict, fail_on: str) -> dict[str, Any]:
        problems = [problem for problem in self.problems if verdict.name in problem.versions]
        return {
            **verdict.to_json(),
            "passed": not any(problem.fails(fail_on) for problem in problems),
            "findings": [p.finding.to_json() for p in problems if not p.suppressed_by],
            "suppressed": [
                {**p.finding.to_json(), "by": p.suppressed_by, "reason": p.reason}
                for p in problems
                if p.suppressed_by
            ],
        }


def passed_over_notes(reasons: Mapping[str, str]) -> list[str]:
    """A note for each reason, with every path: one that is left out would go unchecked unseen."""
    paths: dict[str, list[str]] = {}
    for path, reason in sorted(reasons.items()):
        paths.setdefault(reason, []).append(path)
    return [f"Not checked ({reason}): {', '.join(names)}." for reason, names in paths.items()]


@dataclass(frozen=True)
class GateResult:
    models: tuple[ModelResult, ...]
    fail_on: str = "error"
    unused_ignores: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    settings_files: tuple[Path, ...] = ()  # the configuration, the baseline and the pins
    passed_over: Mapping[str, str] = field(default_factory=dict)  # why, by path

    @classmethod
    def of(cls, inspection: Inspection, fail_on: str = "error") -> GateResult:
        model = ModelResult(inspection.model.path, inspection, problems_of(inspection))
        return cls((model,), fail_on)

    @property
    def exit_status(self) -> int:
        return 2 if self.count("error") else 1 if self.count("failed") else 0

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    @property
    def remarks(self) -> list[str]:
        """What concerns the settings and not one model."""
        return [*(f"Unused ignore: {ignore}" for ignore in self.unused_ignores), *self.notes]

    def count(self, status: Status) -> int:
        return sum(model.status(self.fail_on) == status for model in self.models)

    def to_json(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "passed": self.passed,
            "fail_on": self.fail_on,
            "models": [model.to_json(self.fail_on) for model in self.models],
            "unused_ignores": list(self.unused_ignores),
            "notes": list(self.notes),
            "passed_over": [{"path": p, "reason": why} for p, why in self.passed_over.items()],
        }
