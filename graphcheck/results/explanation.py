"""What `explain` returns."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from graphcheck.results.inspection import SCHEMA_VERSION, Finding
from graphcheck.versions import TENSORFLOW, name_of, title_of


@dataclass(frozen=True)
class Location:
    """A line of the user's own code: it raised the error, defined the node, or made the call."""

    file: str
    line: int
    role: Literal["raised", "defined", "called"]
    function: str | None = None
    code: str | None = None

    def __str__(self) -> str:
        return f"{self.file} line {self.line}"


@dataclass(frozen=True)
class Diagnosis:
    cause: str  # a rule id
    severity: Literal["error", "warning"]  # a warning did not stop the program by itself
    message: str
    advice: str
    command: str | None  # quoted for the shell
    evidence: str  # the log's own words
    op: str | None = None
    attr: str | None = None
    node: str | None = None
    location: Location | None = None
    framework: str = "TensorFlow"
    runtime: tuple[str, ...] = ()  # the catalog releases that could have written this
    needs: str | None = None  # the oldest release that has what is missing

    @property
    def fix(self) -> str:
        return f"{self.advice} Run: {self.command}" if self.command else self.advice

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "runtime": list(self.runtime), "fix": self.fix}


@dataclass(frozen=True)
class NextErrors:
    """What else the model would meet in the release that seems to be running."""

    version: str
    findings: tuple[Finding, ...]
    family: str = TENSORFLOW

    @property
    def title(self) -> str:
        return title_of(name_of(self.family, self.version))


@dataclass(frozen=True)
class Explanation:
    diagnoses: tuple[Diagnosis, ...]  # likeliest root cause first
    noise: dict[str, int] = field(default_factory=dict)  # harmless messages, counted by kind
    unexplained: str | None = None  # the log's last error, if no diagnosis covers it
    forecast: NextErrors | None = None  # only with a model
    notes: tuple[str, ...] = ()

    @property
    def recognised(self) -> bool:
        return bool(self.diagnoses)

    def to_json(self) -> dict[str, Any]:
        forecast = self.forecast
        return {
            "schema_version": SCHEMA_VERSION,
            "recognised": self.recognised,
            "diagnoses": [diagnosis.to_json() for diagnosis in self.diagnoses],
            "unexplained": self.unexplained,
            "next_on": forecast.version if forecast else None,
            "next_family": forecast.family if forecast else None,
            "next": [finding.to_json() for finding in forecast.findings] if forecast else [],
            "noise": dict(self.noise),
            "notes": list(self.notes),
        }
