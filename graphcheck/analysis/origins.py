"""Where a handle or a path comes from, across copies, variables and function calls."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import ARGUMENT, MISSING, Graph, Node, Scope, Value
from graphcheck.schema import dtypes


class Origins:
    def __init__(self, graph: Graph, callers: Mapping[Scope, list[Node]]) -> None:
        self._graph = graph
        self._callers = callers

    def of(self, node: Node, position: int, *, stored: bool = False) -> set[Node | None]:
        """The nodes that make an input of `node`; None for a source that cannot be followed.

        With `stored`, a variable stands for the values that the graph assigns to it.
        """
        found: set[Node | None] = set()

        def step(value: Value) -> list[Value]:
            source = value.node
            if source.op in traits.VALUE_OF_VARIABLE:
                return [source.input()]
            if stored and _is_assignable(source) and source in self._assignments:
                return [assign.input(1) for assign in self._assignments[source]]
            if source.op == ARGUMENT and (passed := self._passed_as(value)):
                return passed
            found.add(None if source.op in (ARGUMENT, MISSING) else source)
            return []

        walk.closure([node.input(position)], step)
        return found

    def _passed_as(self, argument: Value) -> list[Value]:
        scope, passed = argument.node.scope, []
        position = scope.arguments.index(argument) if argument in scope.arguments else None
        for caller in self._callers.get(scope, ()):
            is_direct = caller.op == scope.name
            if position is None or not (is_direct or caller.op in traits.RUNS_FUNCTIONS):
                return []
            leading = 0 if is_direct else traits.RUNS_FUNCTIONS[caller.op][1]
            passed.append(caller.input(leading + position))
        return passed

    @cached_property
    def _assignments(self) -> dict[Node, list[Node]]:
        assignments: dict[Node, list[Node]] = {}
        for assign in self._graph.all_nodes():
            for variable in self.of(assign, 0) if assign.op in traits.OVERWRITES else ():
                if variable:
                    assignments.setdefault(variable, []).append(assign)
        return assignments


def _is_assignable(node: Node) -> bool:
    types = node.output_types
    return not types or any(dtypes.is_ref(dtype) or dtype == dtypes.RESOURCE for dtype in types)
