"""Nodes that differ only in their names and inputs. They can share a proto, and all it tells."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from graphcheck.ir.graph import Node, Scope
from graphcheck.schema import NodeDef

_FIRST_TAGS = frozenset(b"\x0a\x12\x1a")  # of a NodeDef's name, op and inputs
_LONGEST = 4096  # bytes; longer nodes hold weights, which seldom repeat
_MOST = 10_000  # that are remembered, so that a graph without twins pays little

_T = TypeVar("_T")
_Proto = TypeVar("_Proto")


class Twins:
    """Makes nodes, and gives each the proto of the first that was like it."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, bytes], Node] = {}

    def node(self, scope: Scope, name: str, proto: NodeDef) -> Node:
        data = proto.SerializeToString(deterministic=True)  # or the order of attrs may vary
        start, end = 0, len(data)
        if end > _LONGEST:
            return Node(scope, name, proto)
        while start < end and data[start] in _FIRST_TAGS:
            size = data[start + 1]
            start += size + 2 if size < 0x80 else size + (data[start + 2] << 7) - 0x80 + 3
        key = proto.op, data[start:]
        first = self._first.get(key)
        if first is None:
            if len(self._first) > _MOST:
                self._first.clear()
            first = self._first[key] = Node(scope, name, proto)
            return first
        return Node(scope, name, first.proto, first)


def per_proto(read: Callable[[_Proto], _T]) -> Callable[[_Proto], _T]:
    """`read`, which then looks into a shared proto once. `functools.cache` cannot hash one."""
    known: dict[int, tuple[_Proto, _T]] = {}  # with what keeps the id taken

    def remembered(proto: _Proto) -> _T:
        if id(proto) not in known:
            if len(known) > _MOST:
                known.clear()
            known[id(proto)] = proto, read(proto)
        return known[id(proto)][1]

    return remembered
