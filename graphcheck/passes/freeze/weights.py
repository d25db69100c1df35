"""Weights stay in the checkpoint while the graph is edited, and go from there into the file.

Until then a tensor has its type and shape, the size of its bytes, and a number in `version_number`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from graphcheck.analysis.shape_rules.facts import agree
from graphcheck.errors import InputError, RefusedError
from graphcheck.formats.model import Checkpoint
from graphcheck.formats.plain_paths import plain_prefix
from graphcheck.formats.wire import LENGTH, varint
from graphcheck.ir.build import data_type, shape_proto
from graphcheck.ir.graph import Graph
from graphcheck.ir.tensors import skipped_bytes
from graphcheck.ir.write import node_defs, without_nodes
from graphcheck.results.inspection import Shape
from graphcheck.schema import AttrValue, GraphDef, NodeDef, TensorProto, dtypes
from graphcheck.text import did_you_mean, shape_text

if TYPE_CHECKING:
    from graphcheck.runtime.client import Worker

_WRONG_PAIR = "Use the checkpoint that was saved with this graph, or choose other --outputs."


@dataclass(frozen=True)
class _Entry:
    key: str
    dtype: int
    slices: tuple[slice, ...]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "slices": [[part.start, part.stop] for part in self.slices]}


class Weights:
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint = checkpoint
        self._entries: list[_Entry] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def tensor(
        self, owner: str, key: str, dtype: int, shape: Shape | None, slices: tuple[slice, ...] = ()
    ) -> TensorProto:
        """A stand-in for a checkpoint's entry, which must fit `dtype` and `shape`."""
        stored = self._checkpoint.tensors if self._checkpoint else {}
        if key not in stored:
            raise RefusedError(
                f"The checkpoint has no entry {key!r}, which {owner} needs.",
                did_you_mean(key, stored) or _WRONG_PAIR,
            )
        entry = stored[key]
        sizes = [size or 0 for size in entry.shape]
        for axis, part in enumerate(slices[: len(sizes)]):
            sizes[axis] = len(range(sizes[axis])[part])
        wanted = sizes if shape is None else shape
        if entry.dtype != dtype or not agree(wanted, sizes):
            raise RefusedError(
                f"{owner} is {dtypes.name(dtype)} {shape_text(wanted)}, but the checkpoint's "
                f"{key!r} is {dtypes.name(entry.dtype)} {shape_text(sizes)}.",
                _WRONG_PAIR,
            )
        item_size = dtypes.item_size(dtype)
        if item_size is None and dtype != dtypes.STRING:
            raise RefusedError(
                f"{owner} holds a {dtypes.name(dtype)}, which no constant can.",
                "Keep the variables with --to saved-model.",
            )
        tensor = TensorProto(dtype=data_type(dtype), tensor_shape=shape_proto(sizes))
        if count := math.prod(sizes):
            self._entries.append(_Entry(key, dtype, slices))
            tensor.version_number = len(self._entries)
            size = count * item_size if item_size else entry.size_bytes or 1
            tensor.graphcheck_skipped_bytes = size  # type: ignore[attr-defined]
        return tensor

    def write(self, graph: Graph, path: Path, worker: Worker | None) -> None:
        """Write `graph` a node at a time, with holes for its weights, which the worker fills."""
        pending = [(node, _pending(node.proto)) for node in graph.all_nodes()] if self else []
        if in_place := [t for n, t in pending if t and (t.dtype == dtypes.STRING or n.scope.name)]:
            assert worker
            self._fill(in_place, worker)
        holes = []
        with open(path, "wb") as file:
            for node in node_defs(graph):
                if tensor := _pending(node):
                    entry = self._entries[tensor.version_number - 1].to_json()
                    holes.append(
                        {**entry, "at": _write_hole(file, node), "size": skipped_bytes(tensor)}
                    )
                else:
                    data = node.SerializeToString(deterministic=True)
                    file.writelines([_header(GraphDef, "node", len(data)), data])
            file.write(without_nodes(graph).SerializeToString(deterministic=True))
            file.truncate(file.tell())
        if holes:
            assert worker
            self._call(worker, holes=holes, path=path.absolute())

    def read_into(self, graph: Graph, worker: Worker) -> None:
        """Put the weights in place of their stand-ins."""
        if pending := [tensor for node in graph.all_nodes() if (tensor := _pending(node.proto))]:
            self.require_whole_checkpoint()
            self._fill(pending, worker)

    def require_whole_checkpoint(self) -> None:
        if self._checkpoint and self._checkpoint.damage:
            hint = "Fetch the checkpoint again, with all of its files."
            raise InputError(self._checkpoint.damage[0], hint)

    def _fill(self, tensors: list[TensorProto], worker: Worker) -> None:
        from graphcheck.ir.arrays import to_tensor
        from graphcheck.runtime.worker.arrays import load_arrays

        path = worker.scratch(".npz")
        wanted = [self._entries[tensor.version_number - 1].to_json() for tensor in tensors]
        self._call(worker, arrays=wanted, path=path)
        for tensor, array in zip(tensors, load_arrays(str(path)).values(), strict=True):
            tensor.CopyFrom(to_tensor(array, tensor.dtype))
        path.unlink()

    def _call(self, worker: Worker, **arguments: Any) -> None:
        from graphcheck.runtime.client import JobError

        assert self._checkpoint
        prefix = self._checkpoint.prefix
        try:
            failure = worker.call("weights", prefix=plain_prefix(self._checkpoint), **arguments)
        except JobError as error:
            raise InputError(
                f"The checkpoint {prefix} is damaged. {error.message}",
                "Fetch it again, with all of its files.",
            ) from error
        if failure:
            raise OSError(failure["errno"], failure["strerror"])


def file_size(graph: Graph) -> int:
    """The size that `graph` has once its weights are in it, to a few bytes a node."""
    protos = [node.proto for node in graph.all_nodes()]
    holes = sum(skipped_bytes(tensor) + 20 for tensor in filter(None, map(_pending, protos)))
    return holes + sum(proto.ByteSize() + 6 for proto in protos)


def _pending(node: NodeDef) -> TensorProto | None:
    value = node.attr.get("value") if node.op == "Const" else None
    return value.tensor if value and skipped_bytes(value.tensor) else None


def _write_hole(file: IO[bytes], const: NodeDef) -> int:
    """Write a node whose last field is its tensor's content, and return where that goes."""
    pending = const.attr["value"].tensor
    size = skipped_bytes(pending)
    bare = NodeDef()
    bare.CopyFrom(const)
    del bare.attr["value"]
    head = TensorProto(dtype=pending.dtype, tensor_shape=pending.tensor_shape).SerializeToString()
    head += _header(TensorProto, "tensor_content", size)
    entry = bare.attr.GetEntryClass()
    for message, field, before in (
        (AttrValue, "tensor", b""),
        (entry, "value", _header(entry, "key", len("value")) + b"value"),
        (NodeDef, "attr", bare.SerializeToString(deterministic=True)),
        (GraphDef, "node", b""),
    ):
        head = before + _header(message, field, len(head) + size) + head
    file.write(head)
    return file.seek(size, 1) - size


def _header(message: Any, field: str, length: int) -> bytes:
    return varint(message.DESCRIPTOR.fields_by_name[field].number << 3 | LENGTH) + varint(length)
