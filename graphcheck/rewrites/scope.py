"""The main graph or a function body, as the source of answers to a rewrite's questions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphcheck.graph.refs import node_of, split_ref
from graphcheck.graph.signature import input_types, output_ranges
from graphcheck.graph.tensors import const_values
from graphcheck.graph.traverse import data_inputs, nodes_by_name
from graphcheck.rewrites.definitions import definition
from graphcheck.rewrites.expression import Input, Node
from graphcheck.rewrites.kernel_limits import has_no_values
from graphcheck.rewrites.needs import Needs, use_of
from graphcheck.rewrites.search import Plan, plan
from graphcheck.schema import FunctionDef, GraphDef, NodeDef

if TYPE_CHECKING:
    from graphcheck.graph.shapes import Shapes

_Question = tuple[str, int]
_PASS_THROUGH = ("Identity", "Enter", "StopGradient", "Snapshot")
_LONGEST_DETOUR = 32  # from an input to its constant


class Scope:
    """Ask before editing: the answers describe the graph as it was."""

    def __init__(
        self,
        graph: GraphDef,
        function: FunctionDef | None,
        fetches: Sequence[str],
        shapes: Callable[[], Shapes],
    ) -> None:
        self.function = function
        self.nodes = graph.node if function is None else function.node_def
        self._fetches = fetches if function is None else ()
        self._shapes = shapes

    def label(self, node: NodeDef) -> str:
        return f"{node.name}@{self.function.signature.name}" if self.function else node.name

    @cached_property
    def by_name(self) -> dict[str, NodeDef]:
        return nodes_by_name(self.nodes)

    def answer(self, node: NodeDef, question: str, position: int) -> Any:
        if question == "used":
            refs = self._readings.get(node.name, ())
            return frozenset(p for ref in refs for p in _positions(node, ref, bool(self.function)))
        if question == "pinned":
            return node.name in self._pinned
        ref = node.input[position]
        if question == "values":
            return self._values(ref)
        shape = self._shapes().of(ref, self.function)
        return shape if question == "shape" or shape is None else len(shape)

    def _values(self, ref: str) -> tuple[Any, ...] | None:
        source = self.by_name.get(node_of(ref))
        for _ in range(_LONGEST_DETOUR):
            if source is None or source.op not in _PASS_THROUGH or not source.input:
                break
            source = self.by_name.get(node_of(source.input[0]))
        # In a function, a bare name is an argument, even if a node has that name too.
        is_argument = self.function is not None and ":" not in ref
        if source is not None and not is_argument and (values := const_values(source)) is not None:
            return tuple(values)
        known = self._shapes().values(ref, self.function)
        return None if known is None or None in known else known

    @cached_property
    def _readings(self) -> dict[str, set[str]]:
        """The references that name an output, by node. A bare name reads only the first."""
        refs = [ref for node in self.nodes for ref in node.input[:] if ":" in ref]
        found: dict[str, set[str]] = {}
        for ref in (*refs, *(self.function.ret.values() if self.function else self._fetches)):
            found.setdefault(node_of(ref), set()).add(ref)
        return found

    @cached_property
    def _pinned(self) -> set[str]:
        return {name for name, position in map(split_ref, self._fetches) if position > 0}


def scopes_of(graph: GraphDef, fetches: Sequence[str]) -> list[Scope]:
    made: list[Shapes] = []

    def shapes() -> Shapes:
        if not made:
            from graphcheck.graph.shapes import Shapes

            made.append(Shapes(graph))
        return made[0]

    return [Scope(graph, function, fetches, shapes) for function in (None, *graph.library.function)]


def _positions(node: NodeDef, ref: str, in_function: bool) -> Iterable[int]:
    if not in_function:
        return [max(split_ref(ref)[1], 0)]
    op_def = definition(node.op)
    ranges = (output_ranges(op_def, node.attr) if op_def else None) or {}
    output, _, index = ref.partition(":")[2].partition(":")
    return [p for i, p in enumerate(ranges.get(output, ())) if index in ("", str(i))]


class _GraphNode(Node):
    """A node of the graph, which remembers what it was asked."""

    def __init__(self, node: NodeDef, scope: Scope) -> None:
        self._source = scope, node
        self.answers: dict[_Question, Any] = {}
        attrs = {name: value for name, value in node.attr.items() if name[:1] != "_"}
        op_def = definition(node.op)
        types = input_types(op_def, attrs) if op_def else None
        self.sound = types is not None and len(types) == len(data_inputs(node))
        inputs = [Input(i, dtype, self._ask) for i, dtype in enumerate(types or ()) if self.sound]
        super().__init__(node.op, inputs, attrs)

    def used(self) -> Collection[int]:
        return self._ask("used", 0)

    def pinned(self) -> bool:
        return self._ask("pinned", 0)

    def _ask(self, question: str, position: int) -> Any:
        if (question, position) not in self.answers:
            scope, node = self._source
            self.answers[question, position] = scope.answer(node, question, position)
        return self.answers[question, position]


class Planner:
    """Plans once for all the nodes that have the same use and give the same answers."""

    def __init__(self, needs: Needs, wanted: int) -> None:
        self._needs = needs
        self._wanted = wanted
        self._plans: dict[Hashable, dict[tuple[_Question, ...], dict[str, Plan]]] = {}

    def plan_for(self, node: NodeDef, scope: Scope) -> Plan:
        known = self._plans.setdefault(_kind_of(node), {})
        for questions, plans in known.items():
            # As text, because 0.0 equals -0.0 and NaN equals nothing.
            answers = repr([scope.answer(node, *question) for question in questions])
            if answers in plans:
                return plans[answers]
        asked = _GraphNode(node, scope)
        result = plan(asked, self._needs, self._wanted)
        known.setdefault(tuple(asked.answers), {})[repr(list(asked.answers.values()))] = result
        return result


def _kind_of(node: NodeDef) -> Hashable:
    attrs = node.attr
    if node.op == "Const" and "value" in attrs and has_no_values(attrs["value"]):
        return use_of(node.op, attrs), attrs["value"].SerializeToString()
    return use_of(node.op, attrs), len(data_inputs(node))
