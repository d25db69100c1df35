"""The dtype, shape and value of each value, worked out on demand: right, or "unknown".

Each step of the work is a generator that yields the steps that it needs, so that one loop with a
stack runs them all and no graph is too deep.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import cached_property, reduce
from typing import Any, TypeVar

from graphcheck import limits
from graphcheck.analysis.shape_rules.facts import RULES, SCALAR, UNKNOWN, Call, Fact, either
from graphcheck.analysis.shape_rules.table import apply_rule
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import ARGUMENT, Graph, Node, Scope, Value
from graphcheck.ir.tensors import const_values, recorded_shape
from graphcheck.ir.twins import per_proto
from graphcheck.results.inspection import Shape
from graphcheck.schema import NodeDef, dtypes

_T = TypeVar("_T")
_Step = Generator[Any, Any, _T]
_Facts = Sequence[Fact]


class _Context:
    """The main graph, or a function body with some facts about its arguments."""

    def __init__(self, scope: Scope, inputs: _Facts = ()) -> None:
        self.known: dict[Node, _Facts] = {}
        if len(inputs) == len(scope.arguments) and not _has_lists(scope.signature.input_arg):
            self.known = {v.node: [fact] for v, fact in zip(scope.arguments, inputs, strict=True)}
        self.frames: list[bytes] = []  # the loops about whose variables something is assumed
        self.trail: list[Node] = []  # what became known on those assumptions
        self.active: set[Node] = set()
        self.widened: dict[Node, Fact] = {}  # the last assumption about each loop variable


class Facts:
    """Answers are kept, so make a new one after an edit that changes what a value holds.

    Where nothing else gives a rank, the one in `_output_shapes` is taken, unless `recorded` is
    false. Recorded sizes go stale whenever an input is changed, so they are taken only with
    `shallow`, which looks no further back than a float tensor of the main graph that has them.
    """

    def __init__(self, graph: Graph, *, recorded: bool = True, shallow: bool = False) -> None:
        self._graph = graph
        self._recorded, self._shallow = recorded, shallow
        self._producer = graph.producer
        self._general: dict[Scope, _Context] = {graph.main: _Context(graph.main)}
        self._results: dict[tuple[Scope, tuple[Fact, ...]], _Facts] = {}
        self._ruled: dict[tuple[object, ...], _Facts] = {}
        self._of_source = per_proto(self._without_inputs)
        self._running: set[Scope] = set()
        self._budget = limits.INLINED_NODES  # of nodes in the calls that are followed

    def of(self, value: Value) -> Fact:
        """In a function, what holds for all of its calls."""
        return self._inferred(value)._replace(dtype=value.dtype)

    def shape(self, value: Value) -> Shape | None:
        return self._inferred(value).shape

    def ints(self, value: Value) -> tuple[int | None, ...] | None:
        """The flat elements of a small integer tensor, with None for each that is unknown."""
        return self._inferred(value).values

    def constant(self, value: Value) -> tuple[Any, ...] | None:
        """The flat elements of a small tensor of any dtype, if all of them are known."""
        if (stored := const_values(walk.origin(value).node.proto)) is not None:
            return tuple(stored)
        known = self.ints(value)
        return None if known is None or None in known else known

    def _inferred(self, value: Value) -> Fact:
        scope = value.node.scope
        context = self._general.get(scope) or _run(self._general_context(scope))
        self._settle(context, value.node)
        return _run(self._fact(context, value))

    def _settle(self, context: _Context, root: Node) -> None:
        """A short cut: most nodes need only their inputs' facts, and so no generator."""
        known, pending = context.known, [root]
        waiting: set[Node] = set()

        def settled(node: Node) -> _Facts:
            return self._of_source(node.proto) if node.op == "Const" else known.get(node, ())

        while pending:
            node = pending[-1]
            if node in known:
                pending.pop()
            elif node in waiting:
                inputs = [self._known(settled(value.node), value) for value in node.inputs]
                known[pending.pop()] = self._by_rule(node, inputs)
                waiting.remove(node)
            elif self._shallow or node.op not in RULES or node.op in traits.FRAME_OPS:
                _run(self._fact(context, pending.pop().out))
            else:
                waiting.add(node)
                pending += [
                    v.node for v in node.inputs if v.op != "Const" and v.node not in waiting
                ]

    def _by_rule(self, node: Node, inputs: list[Fact]) -> _Facts:
        if not inputs:
            return self._of_source(node.proto)
        key = (node.kind, *inputs)  # layers repeat
        facts = self._ruled.get(key)
        if facts is None:
            facts = self._ruled[key] = apply_rule(Call(node.proto, inputs, self._producer))
        return facts

    def _without_inputs(self, proto: NodeDef) -> _Facts:
        facts = tuple(apply_rule(Call(proto, [], self._producer)))
        return self._ruled.setdefault(facts, facts)

    @cached_property
    def _callers(self) -> dict[Scope, list[Node]]:
        return walk.callers(self._graph)

    def _general_context(self, scope: Scope) -> _Step[_Context]:
        if scope in self._general:
            return self._general[scope]
        self._general[scope] = _Context(scope)  # what a recursive call finds
        calls = []
        for node in self._callers.get(scope, ()):
            inputs = yield self._facts((yield self._general_context(node.scope)), node.inputs)
            if node.op in traits.LOOPS:
                inputs = yield self._loop(node, inputs)
            elif node.op in traits.RUNS_FUNCTIONS:
                inputs = inputs[traits.RUNS_FUNCTIONS[node.op][1] :]
            elif node.op != scope.name:
                inputs = []
            calls.append(inputs)
        self._general[scope] = _Context(scope, _either_of(calls))
        return self._general[scope]

    def _facts(self, context: _Context, values: Sequence[Value]) -> _Step[list[Fact]]:
        facts = []
        for value in values:
            facts.append((yield from self._fact(context, value)))
        return facts

    def _fact(self, context: _Context, value: Value) -> _Step[Fact]:
        node = value.node
        facts = context.known.get(node)
        if facts is None:
            if node in context.active or node.op == ARGUMENT:
                return UNKNOWN  # a cycle that is no loop, or nothing is known of the calls
            context.active.add(node)
            facts = context.known[node] = yield self._outputs(context, node)
            context.active.discard(node)
            if context.frames:
                context.trail.append(node)
        return self._known(facts, value)

    def _known(self, facts: _Facts, value: Value) -> Fact:
        fact = facts[value.index] if 0 <= value.index < len(facts) else UNKNOWN
        if fact.shape is None and self._recorded:
            recorded = recorded_shape(value.node.proto, value.index)
            return fact._replace(shape=(None,) * len(recorded)) if recorded else fact
        return fact

    def _outputs(self, context: _Context, node: Node) -> _Step[_Facts]:
        op, functions = node.op, self._graph.functions
        if self._shallow and (taken := _as_recorded(node)):
            return taken
        if op in traits.MERGES:
            return (yield from self._merge(context, node))
        if not (op in RULES or op in traits.RUNS_FUNCTIONS or op in functions):
            return ()
        if op in traits.ENTERS and set(context.frames) == {node.attr("frame_name").s}:
            # What enters a loop is known for good, whatever is assumed inside it.
            frames, context.frames = context.frames, []
            inputs = yield from self._facts(context, node.inputs)
            context.frames = frames
            return inputs
        inputs = yield from self._facts(context, node.inputs)
        if op in functions:
            return (yield self._call(op, inputs))
        if op in RULES:
            return self._by_rule(node, inputs)
        if op in traits.LOOPS:
            return (yield self._loop(node, inputs))
        attrs, skipped = traits.RUNS_FUNCTIONS[op]
        results = []
        for value in map(node.attr, attrs):
            for function in value.list.func or [value.func]:
                results.append((yield self._call(function.name, inputs[skipped:])))
        return _either_of(results)

    def _merge(self, context: _Context, node: Node) -> _Step[_Facts]:
        """Assume that a loop variable stays as it enters; assume less until the body agrees."""
        back = [value for value in node.inputs if value.op in traits.BACK_EDGES]
        forward = [value for value in node.inputs if value.op not in traits.BACK_EDGES]
        if not forward:
            return ()
        assumed = reduce(either, (yield from self._facts(context, forward)))
        if not back:
            return assumed, SCALAR
        assumed = either(assumed, context.widened.get(node, assumed))
        context.frames.append(forward[0].node.attr("frame_name").s)
        # The nodes that wait for this one are on the way round, and must be entered again.
        waiting, context.active, mark = context.active, set(), len(context.trail)
        while True:
            context.known[node] = assumed, SCALAR
            widened = reduce(either, (yield from self._facts(context, back)), assumed)
            if widened == assumed:
                context.active = waiting
                context.frames.pop()
                if not context.frames:
                    del context.trail[mark:]
                return assumed, SCALAR
            assumed = context.widened[node] = widened
            while len(context.trail) > mark:
                context.known.pop(context.trail.pop(), None)

    def _loop(self, node: Node, inputs: _Facts) -> _Step[_Facts]:
        """What holds of the variables of a While in every iteration, and so after it."""
        body = node.attr("body").func.name
        while len(results := (yield self._call(body, inputs))) == len(inputs):
            widened = _either_of([inputs, results])
            if widened == list(inputs):
                return inputs
            inputs = widened
        return ()

    def _call(self, name: str, inputs: _Facts) -> _Step[_Facts]:
        scope = self._graph.functions.get(name)
        if scope is None or _has_lists(scope.signature.output_arg):
            return ()
        key = scope, tuple(inputs)
        if key not in self._results:
            if scope in self._running or self._budget < 0:
                return ()
            self._budget -= len(scope.nodes) + len(inputs) + 1
            self._running.add(scope)
            results = scope.returns.inputs
            self._results[key] = yield from self._facts(_Context(scope, inputs), results)
            self._running.discard(scope)
        return self._results[key]


def _run(step: _Step[_T]) -> _T:
    stack: list[_Step[Any]] = [step]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result


def _as_recorded(node: Node) -> _Facts:
    if node.kind.recorded_outputs != 1 or node.scope.name or node.out.dtype not in dtypes.FLOATS:
        return ()
    shape = recorded_shape(node.proto, 0)
    return [Fact(shape)] if shape else ()


def _either_of(alternatives: Sequence[_Facts]) -> list[Fact]:
    return [reduce(either, facts) for facts in zip(*alternatives, strict=False)]


def _has_lists(args: Sequence[Any]) -> bool:
    return any(arg.number_attr or arg.type_list_attr for arg in args)
