"""What an export produced, or why it was refused."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from graphcheck.errors import RefusedError
from graphcheck.results.changes import Change
from graphcheck.results.inspection import SCHEMA_VERSION, Shape, TensorSpec
from graphcheck.results.verification import Verification

Form = Literal["frozen", "pbtxt", "saved-model", "keras", "onnx", "tflite"]
FORMS: tuple[Form, ...] = get_args(Form)
FORM_BY_ENDING: dict[str, Form] = {
    ".pb": "frozen",
    ".pbtxt": "pbtxt",
    ".keras": "keras",
    ".h5": "keras",
    ".hdf5": "keras",
    ".onnx": "onnx",
    ".tflite": "tflite",
}


@dataclass(frozen=True)
class Port:
    """An input or output of the result."""

    name: str  # the tensor in the result
    source: str  # its signature key or its name in the source
    dtype: str | None = None
    shape: Shape | None = None
    optional: bool = False  # an input that has a default
    state_of: str | None = None  # for an output: the input to feed it to in the next run
    feature: str | None = None  # for an input that an iterator supplied: its name in the data

    @property
    def spec(self) -> TensorSpec:
        return TensorSpec(self.name, self.dtype, self.shape)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), **self.spec.to_json()}


@dataclass(frozen=True)
class Export:
    source: str
    output: str
    form: Form
    written: bool  # False after a dry run
    targets: tuple[str, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    init: tuple[str, ...]
    changes: tuple[Change, ...]
    verification: Verification
    runners_up: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    size_bytes: int = 0
    signature: str | None = None  # of a SavedModel that was written
    tags: tuple[str, ...] = ()
    takes_dict: bool = False  # a Keras model that was written takes its inputs by name

    def to_json(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            **{k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()},
            "inputs": [port.to_json() for port in self.inputs],
            "outputs": [port.to_json() for port in self.outputs],
            "changes": [change.to_json() for change in self.changes],
            "verification": self.verification.to_json(),
        }


class ExportRefusedError(RefusedError):
    """A refusal with facts for scripts, which join its JSON."""

    def __init__(self, message: str, hint: str, facts: Mapping[str, Any] | None = None) -> None:
        super().__init__(message, hint)
        self.facts = facts or {}

    def to_json(self) -> dict[str, object]:
        plain = super().to_json()
        return {**plain, **self.facts, "blockers": self.facts.get("blockers") or plain["blockers"]}


def unverified(verification: Verification, otherwise: str) -> ExportRefusedError:
    if verification.crashed:
        first = "If real inputs would not meet that error, give some with --feed."
    else:
        first = "If that is only rounding, loosen --rtol or --atol."
    return ExportRefusedError(
        f"Verification failed, so nothing was written. {verification.reason}",
        f"{first} {otherwise}",
        {"verification": verification.to_json()},
    )
