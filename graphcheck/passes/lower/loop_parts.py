"""A loop in either form as its variables and its condition, and copying what they compute."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Scope, Value
from graphcheck.passes.editing import redirect_waits


class Carried(NamedTuple):
    """A variable of a loop."""

    start: Value
    inside: Sequence[Value]  # what the condition and the body know it as
    update: Value
    ends: Sequence[Value]  # after the loop


class Loop(NamedTuple):
    node: Node  # the While, or the LoopCond
    variables: list[Carried]
    goes_on: Value


def outer_loops(main: Scope) -> Iterator[Loop]:
    looping, functions = walk.in_loops(main), main.graph.functions
    for node in main.having(traits.LOOPS):
        cond, body = (functions.get(node.attr(key).func.name) for key in ("cond", "body"))
        if cond and body and node not in looping and not body.signature.attr:
            lists = node.inputs, cond.arguments, body.arguments, body.returns.inputs
            if len(set(map(len, lists))) == 1:
                variables = [
                    Carried(start, inside, update, [node.output(position)])
                    for position, (start, *inside, update) in enumerate(zip(*lists, strict=True))
                ]
                yield Loop(node, variables, cond.returns.input())
    constants: dict[bytes, list[Carried]] = {}
    for enter in main.having({"Enter"}):
        if enter.attr("is_constant").b:
            constant = Carried(enter.input(), [enter.out], enter.out, [])
            constants.setdefault(enter.attr("frame_name").s, []).append(constant)
    for node in main.having({"LoopCond"}):
        variables, frame = [], b""
        for switch in node.consumers:
            merge = walk.origin(switch.input(), traits.COPIES).node
            sources = {value.op: value.node for value in merge.inputs}
            if (
                sources.keys() != {"Enter", "NextIteration"}
                or sources["Enter"].input().node in looping
            ):
                break
            frame = sources["Enter"].attr("frame_name").s
            exits = [other.out for other in switch.out.consumers if other.op == "Exit"]
            start, update = sources["Enter"].input(), sources["NextIteration"].input()
            variables.append(Carried(start, [merge.out, switch.output(1)], update, exits))
        else:
            yield Loop(node, variables + constants.get(frame, []), node.input())


class Copier:
    """Copies the nodes of a loop that compute `results`. What never changes is made once."""

    def __init__(self, loop: Loop, results: Iterable[Value]) -> None:
        own = {value.node for variable in loop.variables for value in variable.inside}
        ends = (value.node for value in results if value.node not in own)
        found = walk.closure(ends, lambda node: (n for n in node.producers if n not in own))
        self.nodes = walk.in_order(list(found))
        # In an inner branch or loop, a node's control inputs are what places it there.
        framing = (node for node in self.nodes if node.op in traits.FRAME_OPS)
        later = walk.closure(
            framing, lambda n: filter(found.__contains__, n.consumers + n.followers)
        )
        self._placed = {*later}
        self._variables = loop.variables
        self._made: dict[tuple[object, ...], Node] = {}

    def paste(self, scope: Scope, prefix: str, values: Sequence[Value]) -> Mapping[Value, Value]:
        """With `values` for the variables. Returns the copy of each of the loop's values."""
        pairs = zip(self._variables, values, strict=True)
        known = {inside: value for variable, value in pairs for inside in variable.inside}
        twins = {}
        for node in self.nodes:
            is_placed = node in self._placed
            inputs = [] if is_placed else [known[value] for value in node.inputs]
            if node.op == "Identity" and inputs:
                known[node.out] = inputs[0]
                continue
            key = scope, node, *inputs
            is_pure = not is_placed and node.definition and not node.definition.is_stateful
            if not is_pure or key not in self._made:
                twin = self._made[key] = scope.adopt(prefix + node.name, node.proto, inputs)
                twin.set_attrs(_class=None)
                if "frame_name" in node.attrs:
                    twin.set_attrs(frame_name=prefix.encode() + node.attr("frame_name").s)
            twins[node] = self._made[key]
            known |= {value: twins[node].output(value.index) for value in node.outputs}
        for node in filter(self._placed.__contains__, self.nodes):
            controls = (twins[other] for other in node.controls if other in self._placed)
            twins[node].set_inputs([known[value] for value in node.inputs], controls)
        return known


def replace_loops(results: Iterable[tuple[Loop, Sequence[Value]]]) -> None:
    """Put values in place of each loop's results. Nothing reads or waits for it afterwards."""
    replaced = {
        end: value
        for loop, values in results
        for variable, value in zip(loop.variables, values, strict=True)
        for end in variable.ends
    }
    for end, value in replaced.items():
        while value in replaced:  # one loop may hand on the result of another
            value = replaced[value]
        end.replace_uses(value)
        redirect_waits(end.node)
