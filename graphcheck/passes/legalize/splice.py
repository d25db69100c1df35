"""Putting a planned replacement into the graph, in the place of its node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphcheck.checks.rule import Remedy
from graphcheck.ir import traits, walk
from graphcheck.ir.build import make_node, type_attr
from graphcheck.ir.graph import ARGUMENT, Node
from graphcheck.passes.editing import Beside
from graphcheck.passes.legalize.expression import Tensor
from graphcheck.passes.legalize.needs import Needs
from graphcheck.passes.legalize.search import Plan
from graphcheck.schema import AttrValue, NodeDef
from graphcheck.targets.facts import first_defaults

_INPUT = -1


class _Slot(NamedTuple):
    step: int  # or _INPUT, for an input of the replaced node
    position: int


class Template:
    """A plan as a flat list of nameless nodes."""

    def __init__(self, plan: Plan, needs: Needs) -> None:
        self._needs = needs
        self._slots: dict[Tensor, _Slot] = {
            value: _Slot(_INPUT, value.position) for value in plan.node.inputs
        }
        self._outputs: dict[object, list[_Slot | None]] = {}
        self._constants: dict[bytes, int] = {}
        self.steps: list[tuple[NodeDef, list[_Slot]]] = []
        self._add(plan)
        self.outputs = self._outputs[plan.node]
        first = self.outputs[0]
        assert first
        if first.step == _INPUT or first.position:
            dtype = type_attr(plan.node.outputs()[0].dtype)
            self.steps.append((make_node("", "Identity", T=dtype), [first]))
            first = self.outputs[0] = _Slot(len(self.steps) - 1, 0)
        self.heir = first.step  # takes the name
        self.steps_needed = self._needed(slot for slot in self.outputs if slot)
        read = {slot for step in self._needed([first]) for slot in self.steps[step][1]}
        self.unread = [i for i in range(len(plan.node.inputs)) if _Slot(_INPUT, i) not in read]
        self.output_count = len(self._outputs.get(self.heir, [first]))

    def _add(self, plan: Plan) -> None:
        node = plan.node
        if plan.replacement:
            for inner in plan.replacement.plans:
                self._add(inner)
            self._outputs[node] = [
                self._slot(value) if value else None for value in plan.replacement.outputs
            ]
            return
        attrs = {**node.attrs, **edited_attrs(node.op, self._needs.attr_edits(node))}
        proto = make_node("", node.op, **{k: v for k, v in attrs.items() if v is not None})
        step = len(self.steps)
        if node.op == "Const":
            step = self._constants.setdefault(proto.SerializeToString(deterministic=True), step)
        if step == len(self.steps):
            self.steps.append((proto, [self._slot(value) for value in node.inputs]))
        self._outputs[node] = [_Slot(step, i) for i in range(len(node.outputs()))]
        self._outputs[step] = list(self._outputs[node])

    def _slot(self, value: Tensor) -> _Slot:
        slot = self._outputs[value.node][value.position] if value.node else self._slots[value]
        assert slot
        return slot

    def _needed(self, slots: Iterable[_Slot]) -> list[int]:
        def made_by(read: Iterable[_Slot]) -> set[int]:
            return {slot.step for slot in read} - {_INPUT}

        return sorted(walk.closure(made_by(slots), lambda step: made_by(self.steps[step][1])))

    def splice(self, node: Node, is_in_loop: bool) -> None:
        """Replace `node`, which keeps its name and its uses."""
        inputs, controls, device = node.inputs, node.controls, node.proto.device
        made: dict[int, Node] = {self.heir: node}
        moved = [
            (node.output(at).uses, slot) for at, slot in enumerate(self.outputs) if at and slot
        ]
        for step in self.steps_needed:
            proto, slots = self.steps[step]
            values = [
                inputs[at] if source == _INPUT else made[source].output(at) for source, at in slots
            ]
            after = [*controls] if not slots or any(s.step == _INPUT for s in slots) else []
            if not slots and inputs and is_in_loop:
                after.append(inputs[0].node)  # or it would lie outside the loop's frame
            if step != self.heir:
                made[step] = node.scope.adopt(
                    f"{node.name}/{proto.op}_{step}", proto, values, after
                )
                made[step].set_attrs(device=device or None)
                continue
            for unread in (inputs[position] for position in self.unread):
                if unread.op in traits.SWITCHES:  # which runs whichever of its outputs is dead
                    unread = Beside(node).copy("branch", unread, unread.node.attr("T").type)
                after += [unread.node] if unread.op != ARGUMENT else []
            self._inherit(node, proto)
            node.set_inputs(values, after)
        for uses, slot in moved:
            for user, position in uses:
                user.set_input(position, made[slot.step].output(slot.position))

    def _inherit(self, node: Node, proto: NodeDef) -> None:
        """Of its own attrs, the node keeps the hidden ones that are still true."""
        kept = {key: value for key, value in node.attrs.items() if key[:1] == "_"}
        kept.pop("_kernel", None)
        is_single = len(node.attr("_output_shapes").list.shape) == self.output_count == 1
        shapes = kept.pop("_output_shapes", None)
        node.become(proto.op, **kept, **proto.attr, _output_shapes=shapes if is_single else None)


def edited_attrs(op: str, edits: Mapping[str, Remedy]) -> dict[str, AttrValue | None]:
    filled = first_defaults(op)
    return {name: filled[name] if how == "required-attr" else None for name, how in edits.items()}
