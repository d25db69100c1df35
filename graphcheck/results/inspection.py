"""Plain results: what rules find, and what an inspection says."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from graphcheck.versions import TENSORFLOW, name_of, title_of

SCHEMA_VERSION = 1

Severity = Literal["error", "warning", "note"]
Stage = Literal["load", "import", "run"]
Shape = tuple[int | None, ...]

# TensorFlow's loaders. Serving, Java, C and `tf.compat.v1.saved_model.load` share the first.
SESSION, OBJECTS = "session", "tf.saved_model.load"
META_GRAPH, GRAPH_DEF = "import_meta_graph", "import_graph_def"
Use = Literal["outputs", "signatures", "functions", "prediction", "graph"]  # what has to run

SEVERITY_RANK: dict[str, int] = {"note": 0, "warning": 1, "error": 2, "never": 3}


@dataclass(frozen=True)
class Finding:
    """One cause, with every node that it affects."""

    rule: str
    severity: Severity
    stage: Stage
    message: str
    fix: str = ""
    op: str | None = None
    attr: str | None = None
    nodes: tuple[str, ...] = ()  # a node in a function body is "node@function"
    fixable: bool = False  # `reexport` removes it
    loader: str | None = None  # the one loader that minds, where the others do not

    def to_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "severity": self.severity,
            "stage": self.stage,
            "op": self.op,
            "attr": self.attr,
            "count": len(self.nodes),
            "nodes": list(self.nodes),
            "message": self.message,
            "fix": self.fix,
            "fixable": self.fixable,
            "loader": self.loader,
        }


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output."""

    name: str  # with its ":0"
    dtype: str | None = None
    shape: Shape | None = None  # None: even the rank is unknown

    def to_json(self) -> dict[str, Any]:
        shape = None if self.shape is None else list(self.shape)
        return {"name": self.name, "dtype": self.dtype, "shape": shape}


@dataclass(frozen=True)
class Signature:
    """One way to call a SavedModel."""

    key: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    missing_inputs: tuple[str, ...] = ()  # required by the outputs, yet not listed

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "inputs": {key: spec.to_json() for key, spec in self.inputs.items()},
            "outputs": {key: spec.to_json() for key, spec in self.outputs.items()},
            "missing_inputs": list(self.missing_inputs),
        }


@dataclass(frozen=True)
class ModelSummary:
    """What a model is, whatever the target."""

    path: str
    format: str  # a `formats.model.Format`
    description: str  # for people: "frozen graph", "checkpoint"
    size_bytes: int = 0
    node_count: int = 0
    function_count: int = 0
    parameters: int = 0
    variable_count: int = 0
    producer: int = 0  # the GraphDef version in the file
    written_by: str | None = None  # "1.5 or later", "2.4.1"
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    tags: tuple[tuple[str, ...], ...] = ()
    signatures: tuple[Signature, ...] = ()
    ops: dict[str, int] = field(default_factory=dict)  # commonest first
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "inputs": [spec.to_json() for spec in self.inputs],
            "outputs": [spec.to_json() for spec in self.outputs],
            "tags": [list(tags) for tags in self.tags],
            "signatures": [signature.to_json() for signature in self.signatures],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Verdict:
    """What one target makes of one model."""

    version: str
    findings: tuple[Finding, ...]
    executed: bool = False  # run in the real release, not predicted
    notes: tuple[str, ...] = ()
    family: str = TENSORFLOW
    loader: str | None = None
    use: Use | None = None

    @property
    def name(self) -> str:
        """Unlike the version, it tells releases of two families apart: "keras:2.3.1"."""
        return name_of(self.family, self.version)

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def compatible(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {
            "family": self.family,
            "version": self.version,
            "compatible": self.compatible,
            "basis": "executed" if self.executed else "predicted",
            "loader": self.loader,
            "use": self.use,
            "findings": [finding.to_json() for finding in self.findings],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Neighbourhood:
    """An offending node among its neighbours, as (name, op) pairs, for drawing."""

    node: tuple[str, str]
    inputs: tuple[tuple[str, str], ...]
    consumers: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found."""

    model: ModelSummary
    targets: tuple[Verdict, ...]
    releases: tuple[str, ...] = ()  # the name of every catalog release, oldest first
    runs_on: tuple[str, ...] = ()
    runs_after_reexport: tuple[str, ...] = ()
    fix: str | None = None  # a shell command, quoted
    neighbourhoods: dict[str, Neighbourhood] = field(default_factory=dict)  # by finding node

    @property
    def compatible(self) -> bool:
        return all(verdict.compatible for verdict in self.targets)

    def fails(self, fail_on: str = "error") -> bool:
        """Whether any finding is at or above `fail_on`."""
        return any(
            SEVERITY_RANK[finding.severity] >= SEVERITY_RANK[fail_on]
            for verdict in self.targets
            for finding in verdict.findings
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "model": self.model.to_json(),
            "targets": [verdict.to_json() for verdict in self.targets],
            "runs_on": list(self.runs_on),
            "runs_after_reexport": list(self.runs_after_reexport),
            "fix": self.fix,
        }
