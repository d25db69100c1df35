"""Putting a copy of a function's body in the place of a node that runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphcheck.ir import traits
from graphcheck.ir.build import types_attr
from graphcheck.ir.graph import ARGUMENT, Node, Scope, Value
from graphcheck.ir.read import colocated_with
from graphcheck.ir.write import colocation
from graphcheck.passes.editing import Beside, redirect_waits


class Pasted(NamedTuple):
    results: list[Value]
    effects: list[Node]  # those that must run


class Body(NamedTuple):
    """A function as one call runs it."""

    scope: Scope
    argument_types: list[int]
    result_types: list[int]
    framed: bool  # it has branches or loops of Switch and Merge


class Caller(Beside):
    """A node to expand, and the bodies that it runs. `framed`: its inputs may be dead or looping.

    `defer` takes each pasted node with its `framed`, and says whether that will be expanded too.
    """

    def __init__(
        self, node: Node, bodies: list[Body], framed: bool, defer: Callable[[Node, bool], bool]
    ) -> None:
        super().__init__(node)
        self.bodies, self.framed, self._defer = bodies, framed, defer

    def gate(self, types: Sequence[int]) -> tuple[list[Value], list[Node]]:
        """Its inputs, and a node to wait for that is live just when it would have run."""
        inputs, controls = self.node.inputs, list(self.node.controls)
        if self.framed:
            pairs = enumerate(zip(inputs, types, strict=True))
            inputs = [self.copy(f"input_{i}", value, dtype) for i, (value, dtype) in pairs]
            controls += [value.node for value in inputs]
        return inputs, self.joined("start", controls)

    def paste(
        self, body: Body, label: str, arguments: Sequence[Value], gate: Sequence[Node]
    ) -> Pasted:
        """Copy `body` in. None of it runs before the nodes in `gate`, or if one of them is dead.

        A result may be one of `arguments`, and is then not behind the gate.
        """
        scope, prefix = self.node.scope, f"{self.node.name}/{label}"
        if body.framed:
            # A control input on the body's own Merge would not keep it from running.
            pairs = enumerate(zip(arguments, body.argument_types, strict=True))
            arguments = [self.copy(f"{label}input_{i}", v, dtype, *gate) for i, (v, dtype) in pairs]
        given = {old.node: new for old, new in zip(body.scope.arguments, arguments, strict=True)}
        twins = {node: scope.adopt(prefix + node.name, node.proto) for node in body.scope.nodes}
        frames: dict[bytes, str] = {}

        def value_twin(value: Value) -> Value:
            return given.get(value.node) or twins[value.node].output(value.index)

        def twin(node: Node) -> Node:
            return twins.get(node) or given[node].node

        effects = dict.fromkeys(body.scope.returns.controls)
        for original, node in twins.items():
            sources = original.producers
            is_entry = all(source.op == ARGUMENT for source in sources)
            waits = self._defer(node, body.framed) or (is_entry and not (body.framed and sources))
            controls = [*map(twin, original.controls), *(gate if waits else ())]
            node.set_inputs(map(value_twin, original.inputs), controls)
            _follow_renaming(node, original, twins)
            if self.node.proto.device and not node.proto.device:
                node.set_attrs(device=self.node.proto.device)
            if "frame_name" in node.attrs:
                frame = node.attrs["frame_name"].s
                frames[frame] = frames.get(frame) or scope.free_name(f"{prefix}frame")
                node.set_attrs(frame_name=frames[frame])
            # Waiting for a node in a branch not taken would never end.
            if not body.framed and (definition := node.definition) and definition.is_stateful:
                effects[original] = None
        return Pasted([*map(value_twin, body.scope.returns.inputs)], [*map(twin, effects)])

    def replace(
        self,
        results: Sequence[Value],
        types: Sequence[int],
        after: Sequence[Node],
        done: Sequence[Node] = (),
    ) -> None:
        """Make the node yield `results`, under its own name and positions.

        Each output waits for `after`; whatever waits for the node waits for `done` too.
        """
        node = self.node
        if len(results) < 2:
            op, dtype = ("Identity", types[0]) if results else ("NoOp", None)
            node.become(op, results, T=dtype)
            node.set_inputs(controls=after if results else [*after, *done])
            return
        # Consumers bypass the IdentityN, so that an output nobody uses can be pruned.
        pairs = enumerate(zip(results, types, strict=True))
        outputs = [self.copy(f"output_{i}", value, dtype, *after) for i, (value, dtype) in pairs]
        finished = self.add("done", "NoOp", after=[*after, *done]).node
        for i, output in enumerate(outputs):
            node.output(i).replace_uses(output)
        redirect_waits(node, finished)
        node.become("IdentityN", outputs, T=types_attr(types))
        node.set_inputs(controls=[finished])


def _follow_renaming(node: Node, original: Node, twins: dict[Node, Node]) -> None:
    """Keep what depends on names: colocation, and resources that a node's name identifies."""
    attrs = node.attrs
    if "_class" in attrs:
        peers = filter(None, map(original.scope.by_name.get, colocated_with(node.proto)))
        node.set_attrs(_class=colocation([twins[peer].name for peer in peers]))
    by_name = "use_node_name_sharing" in attrs and attrs["use_node_name_sharing"].b
    if (by_name or node.op in traits.VARIABLES) and not node.attr("shared_name").s:
        node.set_attrs(shared_name=original.name)
