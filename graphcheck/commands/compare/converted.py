"""An .onnx or .tflite file as one side of a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from graphcheck import progress
from graphcheck.commands.compare.matching import Matching
from graphcheck.commands.compare.sides import Side
from graphcheck.errors import InputError, WorkerError
from graphcheck.formats import archives, discovery
from graphcheck.formats.model import Model
from graphcheck.formats.scratch import scratch
from graphcheck.ir.build import make_node, shape_attr, type_attr
from graphcheck.ir.read import short_name, tensor_name
from graphcheck.results.inspection import TensorSpec
from graphcheck.runtime.client import Worker
from graphcheck.runtime.running import Outcome
from graphcheck.schema import GraphDef, dtypes
from graphcheck.text import listing
from graphcheck.verify.runtimes import open_file
from graphcheck.verify.session import Program, Session, error_line
from graphcheck.versions import RUNTIMES


class ConvertedFile(NamedTuple):
    path: str  # as a person knows it
    file: Path

    @property
    def form(self) -> str:
        return self.file.suffix.lower()[1:]


def is_converted(file: Path) -> bool:
    return file.suffix.lower()[1:] in RUNTIMES and file.is_file()


def converted_in_archive(path: Path) -> ConvertedFile | None:
    """The member that `path` names, or the only one below it if no other model is there."""
    inside = archives.split(path)
    if inside is None or ".." in inside[1].parts:
        return None
    with scratch() as place:
        named = archives.unpacked(inside[0], place) / inside[1]
    files = [named]
    if named.is_dir():
        files = [] if discovery.search(named).models else sorted(named.rglob("[!.]*"))
    found = [
        ConvertedFile((path / file.relative_to(named)).as_posix(), file)
        for file in filter(is_converted, files)
    ]
    if len(found) > 1:
        names = listing(each.path for each in found)
        raise InputError(f"{path} holds {len(found)} models.", f"Pass one of them: {names}.")
    return found[0] if found else None


class FileSide(Side):
    """Its graph holds only the file's inputs and outputs, so that they are matched as any are."""

    def __init__(self, file: ConvertedFile, worker: Worker) -> None:
        self.file, self.worker = file, worker
        with open_file(worker, file.form, file.file) as session:
            if session.failure:
                raise InputError(
                    f"{session.runtime} cannot load {file.path}: {error_line(session.failure)}.",
                    "Convert it again, as with `graphcheck reexport`.",
                )
            inputs, outputs = session.ports()
        self.own_names: dict[str, str] = {}
        graph = GraphDef()
        fed = [self._add(graph, spec, ()) for spec in inputs]
        self._outputs = [self._add(graph, spec, fed) for spec in outputs]
        self._inputs = fed
        super().__init__(Model(file.path, "graphdef", graph), None)

    def _add(self, graph: GraphDef, spec: TensorSpec, sources: Sequence[str]) -> str:
        name = short_name(spec.name).replace(":", "_")
        while (tensor := tensor_name(name)) in self.own_names:
            name += "_"
        self.own_names[tensor] = spec.name
        dtype = type_attr(dtypes.BY_NAME.get(spec.dtype or "", dtypes.FLOAT32))
        # The runtimes show an unknown rank as they do a scalar.
        attrs = {"dtype": dtype, "shape": shape_attr(spec.shape or None)}
        graph.node.append(make_node(name, "Result" if sources else "Placeholder", sources, **attrs))
        return tensor

    def choose(self, wanted: Sequence[str]) -> None:
        self.outputs = self._outputs
        self.keys = {own: tensor for tensor, own in self.own_names.items() if own != tensor}
        self.key_of = {tensor: short_name(own) for own, tensor in self.keys.items()}

    def has(self, tensors: Iterable[str]) -> bool:
        return all(tensor in self.own_names for tensor in tensors)

    def inputs(self, outputs: Sequence[str], cut: Sequence[str] = ()) -> list[str]:
        return [tensor for tensor in self._inputs if tensor not in self.fixed]


class FileContender:
    """As `running.Contender`."""

    def __init__(self, side: FileSide, column: int, matching: Matching) -> None:
        self._side = side
        self.fetches = [pair[0] for pair in matching.outputs]
        self.next_state: dict[str, str] = {}
        self._inputs, self._outputs = (
            {pair[0]: side.own_names[pair[column]] for pair in pairs}
            for pairs in (matching.inputs + matching.optional, matching.outputs)
        )

    @contextmanager
    def session(self) -> Iterator[Session]:
        side = self._side
        progress.step(f"Running {side.model.path} in {RUNTIMES[side.file.form]}")
        fixed = {side.own_names[tensor]: value for tensor, value in side.fixed.items()}
        given = side.file.file, self._inputs, self._outputs
        with open_file(
            side.worker, side.file.form, *given, Program(GraphDef(), constants=fixed)
        ) as session:
            yield session

    def require_running(self, failure: Outcome | None, or_rejecting: bool = False) -> None:
        if failure and not or_rejecting:
            file = self._side.file
            raise WorkerError(
                f"{file.path} does not run in {RUNTIMES[file.form]}: {error_line(failure)}.",
                "Give its inputs with --feed, or their shapes with --input-shape.",
            )
