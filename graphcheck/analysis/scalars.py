"""Constant propagation for the scalars that steer a graph, and the branches that they rule out."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from graphcheck.analysis.constants import EVALUATED, Scalar, evaluate
from graphcheck.ir import traits
from graphcheck.ir.graph import Node, Scope, Value
from graphcheck.ir.tensors import const_values
from graphcheck.ir.twins import per_proto

# A scalar here stands for every element of its tensor, so rearranging elements keeps it.
_KEEP_VALUE = traits.VALUE_OF_VARIABLE | traits.ops("Squeeze Reshape StridedSlice Unpack")
STEERING_OPS = _KEEP_VALUE | traits.MERGES | EVALUATED


def predicate_of(decision: Node) -> Value:
    return decision.input(1 if decision.op in traits.SWITCHES else 0)


class Scalars:
    """What follows from a scope's scalar constants, but for `unknown` ones, and from `given`."""

    def __init__(
        self,
        scope: Scope,
        given: Mapping[Node, Scalar] | None = None,
        unknown: Container[Node] = (),
    ) -> None:
        self.dead: dict[Node | Value, None] = {}  # in branches that are never taken
        self._values: dict[Node, Scalar] = {}
        stored = per_proto(partial(const_values, most=1))
        for node in scope.having({"Const"}):
            values = None if node in unknown else stored(node.proto)
            if values and not isinstance(values[0], bytes):
                self._values[node] = values[0]
        self._values.update(given or {})
        self._spread(self._values)

    def value(self, value: Value) -> Scalar | None:
        return None if value.index and value.op in traits.MERGES else self._values.get(value.node)

    def taken(self, decision: Node) -> bool | None:
        """Which way a Switch, a Select or an If always goes."""
        value = self.value(predicate_of(decision))
        return None if value is None else bool(value)

    def is_dead(self, value: Value) -> bool:
        return value in self.dead or value.node in self.dead

    def assume(self, node: Node, value: Scalar) -> list[Node]:
        """Give an unknown node a value. Returns the nodes that learn something of their inputs."""
        self._values[node] = value
        return self._spread([node])

    @contextmanager
    def assuming(self, node: Node, value: Scalar) -> Iterator[list[Node]]:
        """As `assume`, for a while. It costs as much as the value changes, not as the graph."""
        values, dead = len(self._values), len(self.dead)
        yield self.assume(node, value)
        while len(self._values) > values:
            self._values.popitem()
        while len(self.dead) > dead:
            self.dead.popitem()

    def _spread(self, changed: Iterable[Node]) -> list[Node]:
        pending = [user for node in changed for user in node.consumers]
        for node in pending:
            if node in self.dead:
                continue
            if self._dies(node):
                self.dead[node] = None
                pending += node.consumers + node.followers
                continue
            before = len(self._values), len(self.dead)
            if node.op in traits.SWITCHES and (way := self.taken(node)) is not None:
                self.dead[node.output(int(not way))] = None
            if node not in self._values and (value := self._compute(node)) is not None:
                self._values[node] = value
            if before != (len(self._values), len(self.dead)):
                pending += node.consumers
        return list(dict.fromkeys(pending))

    def _dies(self, node: Node) -> bool:
        if not self.dead:
            return False
        if node.op in traits.MERGES:
            return all(self.is_dead(v) or v.op in traits.BACK_EDGES for v in node.inputs)
        return any(map(self.is_dead, node.inputs)) or any(n in self.dead for n in node.controls)

    def _compute(self, node: Node) -> Scalar | None:
        if node.op in _KEEP_VALUE:
            return self.value(node.input())
        if node.op in traits.MERGES:
            live = [value for value in node.inputs if not self.is_dead(value)]
            return self.value(live[0]) if len(live) == 1 else None
        if node.op in EVALUATED:
            return evaluate(node.proto, [self.value(value) for value in node.inputs])
        return None
