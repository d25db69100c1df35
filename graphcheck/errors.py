"""The errors that graphcheck reports to a person, each with its exit status."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol


class GraphcheckError(Exception):
    """A command could not finish. `message` names the cause and `hint` the next step."""

    exit_status = 2
    kind = "error"

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message

    def to_json(self) -> dict[str, object]:
        return {"kind": self.kind, "message": self.message, "hint": self.hint}


class UsageError(GraphcheckError):
    """An argument or a setting is wrong."""

    kind = "usage"


class InputError(GraphcheckError):
    """A file is missing, unreadable, damaged or of a kind that graphcheck does not read."""

    kind = "input"


class LimitError(InputError):
    """A file is past one of the limits in `graphcheck.limits`."""

    kind = "limit"


class TargetError(GraphcheckError):
    """A target is unknown, or could not be installed or captured."""

    kind = "target"


class WorkerError(GraphcheckError):
    """The process that hosts TensorFlow could not start, crashed or hung."""

    kind = "worker"


class OutputError(GraphcheckError):
    """A result could not be written."""

    kind = "output"


class _Blamed(Protocol):
    op: str

    @property
    def label(self) -> str: ...


class RefusedError(GraphcheckError):
    """The export would be wrong or would not run, so nothing was written."""

    exit_status = 1
    kind = "refused"
    _nodes_by_op: dict[str | None, list[str]] | None = None

    def at(self, nodes: Iterable[_Blamed]) -> RefusedError:
        """Names the nodes that its JSON lists as blockers. Otherwise the whole model is one."""
        self._nodes_by_op = {}
        for node in nodes:
            self._nodes_by_op.setdefault(node.op, []).append(node.label)
        return self

    def to_json(self) -> dict[str, object]:
        blockers = [
            {"op": op, "reason": self.message, "count": len(nodes), "nodes": nodes}
            for op, nodes in (self._nodes_by_op or {None: []}).items()
        ]
        return {**super().to_json(), "blockers": blockers}
