"""Replacing nodes that run functions by copies of those functions, throughout a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from graphcheck import limits
from graphcheck.errors import LimitError
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node, Scope
from graphcheck.ir.read import BodyError, instantiate
from graphcheck.ir.signature import input_types, output_types
from graphcheck.passes.lower.pasting import Body, Caller
from graphcheck.results.changes import Refusal
from graphcheck.schema import AttrValue

DIRECT_CALL = "function call"  # stands for the op of a node whose op is a function's name

Expander = Callable[[Caller], None]  # raises `Refusal`, if at all, before any edit


class Expansion:
    """Expands the main graph, then each function that it still uses. The library keeps them all."""

    def __init__(self, graph: Graph, expanders: Mapping[str, Expander]) -> None:
        self.expanded: dict[str, list[Node]] = {}  # by the op that they had
        self.refused: dict[tuple[str, str], list[Node]] = {}  # by op and reason
        self._library = dict(graph.functions)
        self._expanders = expanders
        self._bodies: dict[str, Body] = {}
        self._nodes = self._bytes = 0

        def expand_in(scope: Scope) -> list[Scope]:
            # In a function with attrs, the types of a call are not known until it is called.
            if not scope.signature.attr:
                self._expand_in(scope)
            return [callee for node in scope.nodes for callee in graph.callees(node)]

        walk.closure([graph.main], expand_in)

    def _op_of(self, node: Node) -> str:
        return DIRECT_CALL if node.op in self._library else node.op

    def _callees(self, node: Node) -> list[tuple[str, Mapping[str, AttrValue]]]:
        if self._op_of(node) not in self._expanders:
            return []
        if node.op in self._library:
            return [(node.op, node.attrs)]
        values = [node.attrs[key] for key in traits.RUNS_FUNCTIONS[node.op][0] if key in node.attrs]
        return [(f.name, f.attr) for value in values for f in value.list.func or [value.func]]

    def _expand_in(self, scope: Scope) -> None:
        pending: list[tuple[Node, bool]] = []

        def defer(node: Node, framed: bool) -> bool:
            if expands := self._op_of(node) in self._expanders:
                pending.append((node, framed))
            return expands

        framing = scope.having(traits.FRAME_OPS)
        for node in reversed(scope.nodes):
            defer(node, bool(framing))
        if not pending:
            return
        self._charge(node for node, _ in pending)
        if scope.function:  # its body is about to change, so calls of it use a copy
            self._library[scope.name] = scope.copy_into(scope.graph)
        scope.reserve(node.attr("frame_name").s.decode(errors="replace") for node in framing)
        bypassed = set()
        while pending:
            node, framed = pending.pop()
            op = self._op_of(node)
            try:
                bodies = [self._body(*callee) for callee in self._callees(node)]
                self._expanders[op](Caller(node, bodies, framed, defer))
            except Refusal as refusal:
                self.refused.setdefault((node.op, refusal.reason), []).append(node)
            else:
                self.expanded.setdefault(op, []).append(node)
                if node.op == "IdentityN":
                    bypassed.add(node)
        if scope.function:  # nobody can fetch them from there
            scope.keep(set(scope.nodes) - bypassed)

    def _body(self, name: str, attrs: Mapping[str, AttrValue]) -> Body:
        if name not in self._library:
            raise Refusal(f"its function '{name}' is not in the graph's library")
        if name not in self._sizes:
            raise Refusal(f"its function '{name}' is recursive")
        if name in self._bodies:
            return self._bodies[name]
        try:
            scope = instantiate(self._library[name], attrs)
        except BodyError as error:
            raise Refusal(f"its function '{name}' cannot be copied: {error}") from None
        types = (read(scope.signature, attrs) or [] for read in (input_types, output_types))
        body = Body(scope, next(types), next(types), bool(scope.having(traits.FRAME_OPS)))
        if not scope.signature.attr:
            self._bodies[name] = body
        return body

    def _charge(self, callers: Iterable[Node]) -> None:
        """Refuse, before copying anything, a library whose calls multiply past the limits."""
        for node in callers:
            for name, _ in self._callees(node):
                nodes, size = self._sizes.get(name, (0, 0))
                self._nodes += nodes
                self._bytes += size
        hint = "Keep its function calls, by choosing a release that has them."
        if self._nodes > limits.INLINED_NODES:
            limit = f"{limits.INLINED_NODES:,} nodes"
        elif self._bytes > limits.MESSAGE_BYTES:
            limit = f"{limits.MESSAGE_BYTES:,} bytes"
        else:
            return
        raise LimitError(f"Inlining this graph's functions would add more than {limit}.", hint)

    @cached_property
    def _sizes(self) -> dict[str, tuple[int, int]]:
        """The nodes and bytes that each function expands to, unless it never ends."""
        library, sizes = self._library, dict[str, tuple[int, int]]()
        calls = {
            name: [f for node in scope.nodes for f, _ in self._callees(node) if f in library]
            for name, scope in library.items()
        }
        order = TopologicalSorter(calls)
        with suppress(CycleError):  # it still gives those that lead to no cycle
            order.prepare()
        while ready := order.get_ready():
            for name in ready:
                scope, parts = library[name], [sizes[callee] for callee in calls[name]]
                assert scope.function
                # Each result may cost a node too.
                nodes = len(scope.nodes) + len(scope.returns.inputs) + sum(p[0] for p in parts)
                size = scope.function.ByteSize() + sum(part[1] for part in parts)
                sizes[name] = min(nodes, 2**62), min(size, 2**62)
            order.done(*ready)
        return sizes
