"""Which nodes are mere functions of their inputs, and so may be moved, merged or dropped."""

from __future__ import annotations

from collections.abc import Iterable

from graphcheck.checks.host_access import host_effect
from graphcheck.ir import traits, walk
from graphcheck.ir.arrays import Array, to_array, to_tensor
from graphcheck.ir.graph import Node, Scope, Value
from graphcheck.ir.tensors import skipped_bytes
from graphcheck.passes.editing import Beside
from graphcheck.schema import dtypes

_STEERING = traits.SCAFFOLDING | traits.MERGES | traits.EXITS | {"ControlTrigger"}
_INTEGERS = {dtypes.BY_NAME[name] for name in traits.ops("int uint", "8", "16", "32", "64")}
_REAL = _INTEGERS | dtypes.FLOATS - {dtypes.BFLOAT16}


def has_effect(node: Node) -> bool:
    definition = node.definition
    if definition is None or definition.is_stateful or node.kind.functions:
        return True
    is_opaque = node.op in traits.CALLBACKS or node.op in node.scope.graph.functions
    return is_opaque or bool(host_effect(node.op)) or any(a.is_ref for a in definition.input_arg)


def is_pure(node: Node) -> bool:
    return node.op not in _STEERING and node.op not in traits.PLACEHOLDERS and not has_effect(node)


def worth_waiting_for(scope: Scope) -> set[Node]:
    """The nodes that come after an effect, may be dead, or are in a loop of Enter and Exit."""
    starts = (
        node
        for node in scope.nodes
        if has_effect(node) or (node.op in traits.SWITCHES and node.input(1).op != "LoopCond")
    )
    return walk.in_loops(scope).union(walk.closure(starts, lambda n: n.consumers + n.followers))


def stored(value: Value) -> Array | None:
    """The numbers of a Const, unless they are yet to be read."""
    tensor = value.node.attr("value").tensor
    if value.op != "Const" or tensor.dtype not in _REAL or skipped_bytes(tensor):
        return None
    return to_array(tensor)


def new_constant(near: Node, label: str, array: object, dtype: int, after: Iterable[Node]) -> Value:
    return Beside(near).tensor(label, to_tensor(array, dtype), *after)


def anchors(values: Iterable[Value]) -> list[Node]:
    """What constants wait for, which is what places them in a loop or a branch."""
    return [node for value in values for node in value.node.controls]
