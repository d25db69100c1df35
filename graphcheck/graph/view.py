"""A graph reduced for judging: its nodes grouped by their distinct uses of an op."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import Enum
from functools import cached_property
from typing import Any

from graphcheck.graph.refs import tensor_name
from graphcheck.graph.traverse import functions_by_name, functions_in
from graphcheck.schema import AttrValue, FunctionDef, GraphDef, NodeDef

CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
LOWERING_ATTR = "_lower_using_switch_merge"


class Place(Enum):
    """Where a node is, which decides how much of it TensorFlow checks. Strictest first."""

    PATH = 0  # needed by the outputs; in the main graph, or in a body that is lowered into it
    BODY = 1  # needed by the outputs; in a function
    IDLE = 2  # in the main graph, not needed
    LOWERED = 3  # not needed, yet lowered into the main graph and placed on a device
    DEAD = 4  # not needed, in a function that runs
    IDLE_CALL = 5  # in a function that a node which is not needed calls
    UNCALLED = 6

    @property
    def runs(self) -> bool:
        return self in (Place.PATH, Place.BODY)


class Use:
    """An op with one set of attrs. A Const's tensor is left out, as are `_` attrs but `_kernel`."""

    __slots__ = ("attrs", "functions", "nodes", "op")

    def __init__(self, node: NodeDef) -> None:
        self.op: str = node.op
        self.attrs: dict[str, AttrValue] = {
            key: node.attr[key] for key in sorted(node.attr) if key[:1] != "_" or key == "_kernel"
        }
        self.functions = [name for value in self.attrs.values() for name in functions_in(value)]
        self.nodes: list[Node] = []


class Node:
    __slots__ = ("function", "inputs", "name", "place", "proto", "use")

    def __init__(self, proto: NodeDef, use: Use, function: str) -> None:
        self.proto = proto
        self.name: str = proto.name
        self.inputs: list[str] = proto.input[:]
        self.use = use
        self.function = function  # "" in the main graph
        self.place = Place.UNCALLED if function else Place.IDLE

    @property
    def label(self) -> str:
        return f"{self.name}@{self.function}" if self.function else self.name

    def attr(self, name: str) -> AttrValue:
        """Empty if the node lacks it."""
        return self.use.attrs.get(name) or AttrValue()

    @property
    def data_inputs(self) -> list[str]:
        return [ref for ref in self.inputs if ref[:1] != "^"]


class Scope:
    """The main graph, or one function's body."""

    def __init__(self, nodes: list[Node], function: FunctionDef | None = None) -> None:
        self.nodes = nodes
        self.function = function
        self.by_name = {node.name: node for node in nodes}

    def producer(self, ref: str) -> Node | None:
        return self.by_name.get(ref.partition(":")[0].removeprefix("^"))

    def needed_by(self, fetches: Iterable[str], fed: Collection[str] = ()) -> set[Node]:
        by_name = self.by_name
        seen: set[Node] = set()
        pending = list(fetches)
        while pending:
            ref = pending.pop()
            node = by_name.get(ref) or self.producer(ref)
            if node is not None and node not in seen and not (fed and tensor_name(ref) in fed):
                seen.add(node)
                pending += node.inputs
        return seen


class View:
    def __init__(self, graph: GraphDef) -> None:
        self.graph = graph
        self.library = functions_by_name(graph)
        self._uses: dict[tuple[Any, ...], Use] = {}
        self.main = Scope(self._nodes(graph.node, ""))
        self.scopes = {"": self.main}
        for name, function in self.library.items():
            if name:
                self.scopes[name] = Scope(self._nodes(function.node_def, name), function)
        self.uses: dict[str, list[Use]] = {}
        for use in self._uses.values():
            self.uses.setdefault(use.op, []).append(use)

    def nodes_of(self, ops: Iterable[str]) -> list[Node]:
        uses = (use for op in sorted(self.uses.keys() & ops) for use in self.uses[op])
        return [node for use in uses for node in use.nodes]

    def called_by(self, node: Node) -> list[str]:
        return [
            name for name in (node.use.op, *node.use.functions) if name and name in self.library
        ]

    @cached_property
    def callers(self) -> dict[str, list[Node]]:
        callers: dict[str, list[Node]] = {}
        for use in self._uses.values():
            for name in self.called_by(use.nodes[0]):
                callers.setdefault(name, []).extend(use.nodes)
        return callers

    @cached_property
    def unconsumed(self) -> list[Node]:
        refs = {ref for node in self.main.nodes for ref in node.inputs}
        read = {ref.partition(":")[0].removeprefix("^") for ref in refs}
        return [node for node in self.main.nodes if node.name not in read]

    def _nodes(self, protos: Iterable[NodeDef], function: str) -> list[Node]:
        uses = self._uses
        nodes = []
        for proto in protos:
            op, attrs = proto.op, proto.attr
            parts: list[Any] = [op]
            for key in attrs:
                if key == "value" and op == "Const":
                    parts.append(attrs[key].WhichOneof("value"))
                elif key[:1] != "_" or key == "_kernel":
                    parts += (key, attrs[key].SerializeToString())
            identity = tuple(parts)
            use = uses.get(identity)
            if use is None:
                use = uses[identity] = Use(proto)
            node = Node(proto, use, function)
            use.nodes.append(node)
            nodes.append(node)
        return nodes
