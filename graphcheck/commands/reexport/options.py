"""What a user asks of an export."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphcheck.commands.keras.options import KerasOptions
from graphcheck.errors import UsageError
from graphcheck.passes.freeze.options import Reading
from graphcheck.results.export import FORMS, Form
from graphcheck.text import listing
from graphcheck.verify.options import VerifyOptions


@dataclass(frozen=True)
class ExportOptions:
    """The arguments of `graphcheck.reexport`, which alone makes one."""

    source: str
    tags: Sequence[str]
    graph: str | None
    keras: KerasOptions
    reading: Reading

    targets: Sequence[str]
    op_libraries: Sequence[str]
    imports: Sequence[str]

    output: str | None
    form: Form
    dry_run: bool
    force: bool

    verify: bool
    checks: VerifyOptions
    opset: int | None = None

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            hint = f"Choose from {listing(FORMS, len(FORMS))}."
            raise UsageError(f"{self.form!r} is not a form to export to.", hint)
        if self.form == "keras" and (self.reading.changes_the_model or self.reading.signature):
            raise UsageError(
                "--to keras keeps the model's layers, so it takes no flag that edits a graph.",
                "Leave out --outputs, --set, --optimize and the like, or export --to frozen.",
            )
        if self.opset is not None and self.form != "onnx":
            raise UsageError("--opset is for ONNX.", "Add --to onnx, or leave it out.")
        if self.reading.fix_shapes and not self.checks.input_shapes:
            raise UsageError("--fix-shapes has no shapes to fix.", "Give them with --input-shape.")
        if self.reading.fix_shapes and any(0 in s for s in self.checks.input_shapes.values()):
            raise UsageError("--fix-shapes would leave an input empty.", "Give sizes of 1 or more.")
        if self.keras.custom_objects and self.keras.model_fn:
            raise UsageError("--model-fn builds the whole model.", "Leave out --custom-objects.")
        if self.reading.inference and self.reading.keep_training:
            raise UsageError("--inference and --keep-training ask for opposites.", "Choose one.")

    @property
    def files(self) -> list[Path]:
        """Those that the options name, beside the model's own."""
        code = (self.keras.model_fn or "").rpartition(":")[0]
        modules = [name.replace(".", "/") for name in (code, *self.imports) if name]
        names = [
            *(self.checks.feed, self.graph, self.keras.custom_objects, code),
            *(*self.op_libraries, *self.targets),
            *(module + ending for module in modules for ending in (".py", "/__init__.py")),
        ]
        paths = (Path(os.path.expanduser(name)) for name in names if name)
        return [path for path in paths if os.path.isfile(path)]
