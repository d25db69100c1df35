"""A loop of known length as one copy of its body for each iteration."""

from __future__ import annotations

from collections.abc import Container

from graphcheck.analysis.constants import EVALUATED, Scalar, evaluate
from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.editing import Beside
from graphcheck.passes.lower.loop_parts import Carried, Copier, Loop, outer_loops, replace_loops
from graphcheck.passes.work import Work
from graphcheck.schema import dtypes

MOST_NODES = 20_000  # in an unrolled graph
_Counters = list[Scalar | None]  # of each variable, its value if that is a known scalar


def unroll_loops(work: Work, but: Container[Node] = ()) -> list[Node]:
    """The outermost ones of the main graph. Returns a node of each loop that was unrolled."""
    facts, plans, room = work.facts, [], MOST_NODES - len(work.graph.main.nodes)
    for loop in outer_loops(work.graph.main):
        body = Copier(loop, (variable.update for variable in loop.variables))
        steps = None if loop.node in but else _steps(loop, facts, room // (len(body.nodes) + 1))
        if steps is not None:
            plans.append((loop, body, steps))
            room -= len(steps) * len(body.nodes)
    replace_loops([(plan[0], _unroll(*plan)) for plan in plans])
    work.prune()
    return [plan[0].node for plan in plans]


def _steps(loop: Loop, facts: Facts, most: int) -> list[_Counters] | None:
    """The counters at the start of each iteration; None if data decides, or there are too many."""

    def scalar(value: Value) -> Scalar | None:
        value = walk.origin(value, traits.COPIES)
        if value.op == "Max" and facts.shape(value.node.input()) == ():  # as Keras has its limit
            value = value.node.input()
        is_scalar = facts.shape(value) == () and value.dtype in (dtypes.INT32, dtypes.INT64)
        found = facts.constant(value) if is_scalar or value.op == "Const" else None
        return found[0] if found and len(found) == 1 and not isinstance(found[0], bytes) else None

    def operands(value: Value) -> list[Value]:
        is_followed = value not in inside and value.op in EVALUATED | traits.COPIES
        return value.node.inputs if is_followed else []

    inside = {value: i for i, variable in enumerate(loop.variables) for value in variable.inside}
    counters = [scalar(variable.start) for variable in loop.variables]
    ends = [
        v.update for v, start in zip(loop.variables, counters, strict=True) if start is not None
    ]
    values = walk.closure([loop.goes_on, *ends], operands)
    fixed = {value: scalar(value) for value in values if not (operands(value) or value in inside)}
    formulas = walk.in_order([value.node for value in values if operands(value)])
    steps: list[_Counters] = []
    while len(steps) <= most:
        known = fixed | {value: counters[i] for value, i in inside.items()}
        for node in formulas:
            given = [known.get(value) for value in node.inputs]
            known[node.out] = given[0] if node.op in traits.COPIES else evaluate(node.proto, given)
        if not known[loop.goes_on]:
            return None if known[loop.goes_on] is None else steps
        steps.append(counters)
        counters = [known.get(variable.update) for variable in loop.variables]
    return None


def _unroll(loop: Loop, body: Copier, steps: list[_Counters]) -> list[Value]:
    """Returns the last value of each variable."""
    beside = Beside(loop.node)
    values = [variable.start for variable in loop.variables]
    for number, counters in enumerate(steps):
        for i, (variable, count) in enumerate(zip(loop.variables, counters, strict=True)):
            if count is not None and values[i] is not variable.start and _is_counter(variable):
                values[i] = beside.const("step", count, variable.start.dtype or 0)
        known = body.paste(loop.node.scope, f"{loop.node.name}/{number}/", values)
        values = [known[variable.update] for variable in loop.variables]
    return values


def _is_counter(variable: Carried) -> bool:
    start = walk.origin(variable.start, traits.COPIES).node
    is_index = variable.start.dtype in (dtypes.INT32, dtypes.INT64)
    return is_index and start.op == "Const" and not start.attr("value").tensor.tensor_shape.dim
