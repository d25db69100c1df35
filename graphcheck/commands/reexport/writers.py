"""The forms in which a frozen graph is written for TensorFlow itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from graphcheck.commands.reexport.draft import Contents, Draft
from graphcheck.commands.reexport.frozen import contents_of, frozen_for, write_graph
from graphcheck.commands.reexport.job import Job
from graphcheck.commands.reexport.proving import absent_ops, prove
from graphcheck.formats.signatures import signatures_of
from graphcheck.results.export import Form
from graphcheck.results.verification import Verification
from graphcheck.schema import GraphDef
from graphcheck.text import listing

if TYPE_CHECKING:
    from graphcheck.verify.session import Program


class BinaryDraft(Draft):
    def __init__(self, job: Job) -> None:
        self._job, self._frozen = job, frozen_for(job)
        self.assets = self._frozen.work.assets.used.values()
        self.absent_ops = absent_ops(self._frozen.work)

    def write(self, path: Path, skipped: Verification | None) -> Verification:
        self._write(path)
        return skipped or prove(self._job, self._frozen, self._program(path))

    def contents(self) -> Contents:
        return contents_of(self._job, self._frozen)

    def _write(self, path: Path) -> None:
        write_graph(self._job, self._frozen, path)

    def _program(self, path: Path) -> Program:
        from graphcheck.verify.session import Program

        return Program(self._frozen.proto, init=self._frozen.init, file=path.absolute())


class TextDraft(BinaryDraft):
    def write(self, path: Path, skipped: Verification | None) -> Verification:
        from google.protobuf import text_format

        verification = super().write(path, skipped)
        graph = GraphDef.FromString(path.read_bytes())
        with open(path, "w", encoding="ascii", newline="\n") as file:
            text_format.PrintMessage(graph, file, as_utf8=False)
        return verification


class WrappedDraft(BinaryDraft):
    """A SavedModel around the graph. Its loader runs the init ops."""

    def contents(self) -> Contents:
        plain = super().contents()
        warnings = (*plain.warnings, *self._lost_signatures())
        return replace(
            plain, warnings=warnings, init=(), signature="serving_default", tags=("serve",)
        )

    def _lost_signatures(self) -> list[str]:
        """None of a Keras model, whose signatures are made here, nor where the user chose one."""
        job, kept = self._job, self._frozen.work.ends.signature
        if not kept or job.key_order or job.options.reading.signature:
            return []
        lost = listing([key for key in signatures_of(job.model) if key != kept], 20)
        sentence = f"The model was frozen, so its other signatures were left out: {lost}."
        return [sentence] if lost else []

    def _write(self, path: Path) -> None:
        from graphcheck.formats.write.meta_graph import for_frozen
        from graphcheck.formats.write.saved_model import signature_keys, write_proto

        super()._write(path)
        graph = GraphDef.FromString(path.read_bytes())
        path.unlink()
        inputs, outputs = (
            {key: port.spec for key, port in zip(signature_keys(ports), ports, strict=True)}
            for ports in (self._frozen.inputs, self._frozen.outputs)
        )
        (path / "variables").mkdir(parents=True)
        write_proto(path, for_frozen(inputs, outputs, self._frozen.init), graph)

    def _program(self, path: Path) -> Program:
        from graphcheck.verify.session import Program

        return Program(self._frozen.proto, folder=path, tags=("serve",))


GRAPH_DRAFTS: dict[Form, Callable[[Job], Draft]] = {
    "frozen": BinaryDraft,
    "pbtxt": TextDraft,
    "saved-model": WrappedDraft,
}
