"""Ops that change nothing, and pairs that are one op."""

from __future__ import annotations

import numpy as np

from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.optimize.purity import anchors, new_constant, stored
from graphcheck.passes.work import Work
from graphcheck.schema import dtypes

# The operand that changes nothing, and the positions in which it may stand.
_NEUTRAL = {
    **dict.fromkeys(traits.ADDS, (0, (0, 1))),
    **dict.fromkeys(("Sub", "BiasAdd"), (0, (1,))),
    "Mul": (1, (0, 1)),
    "RealDiv": (1, (1,)),
}
_TAME = (1e-20, 1e20)


def simplify(work: Work) -> None:
    facts, changed = Facts(work.graph, recorded=False), []
    for node in list(work.graph.all_nodes()):
        if (same := _unchanged_input(facts, node)) is not None:
            others = [value for value in node.inputs if value is not same]
            node.wait_for(*anchors(others), *(v.node for v in others if v.op != "Const"))
            node.become("Identity", [same], T=node.out.dtype)
        elif not _absorb_source(node):
            continue
        changed.append(node)
    work.record("simplify", "Ops that change nothing, or undo each other, were removed.", changed)


def _unchanged_input(facts: Facts, node: Node) -> Value | None:
    op, first = node.op, node.input()
    if op in _NEUTRAL:
        neutral, positions = _NEUTRAL[op]
        for at in positions:
            array, other = stored(node.input(at)), node.input(1 - at)
            if array is not None and np.all(array == neutral) and _spans(facts, other, array.shape):
                return other
        return None
    if op == "Reshape":
        shape = facts.shape(first)
        is_same = shape is not None and shape.count(None) < 2 and 0 not in shape
        return first if is_same and shape == facts.shape(node.out) and _is_const(node, 1) else None
    operand = stored(node.input(1)) if op in ("Transpose", "Tile", "Pad") else None
    if operand is not None:
        idle = np.arange(operand.size) if op == "Transpose" else int(op == "Tile")
        return first if np.all(operand == idle) else None
    is_idle_cast = op == "Cast" and node.attr("SrcT").type == node.attr("DstT").type
    return first if is_idle_cast or (op == "AddN" and len(node.inputs) == 1) else None


def _is_const(node: Node, position: int) -> bool:
    return node.input(position).op == "Const"


def _spans(facts: Facts, value: Value, sizes: tuple[int, ...]) -> bool:
    """Whether broadcasting `value` against `sizes` leaves its shape as it is."""
    shape = facts.shape(value) if sizes else ()
    if shape is None or len(shape) < len(sizes):
        return False
    return all(size in (1, own) for size, own in zip(sizes[::-1], shape[::-1], strict=False))


def _absorb_source(node: Node) -> bool:
    if node.op == "Mul" or node.op in traits.ADDS:
        return _combine_constants(node)
    source = node.input().node
    if source.controls or source.consumers != [node]:
        return False
    if node.op == "Reshape" and source.op in traits.RESHAPES:
        if source.op == "Squeeze" or _is_const(source, 1):
            node.set_input(0, source.input())
            return True
    elif node.op == source.op == "Transpose":
        outer, inner = stored(node.input(1)), stored(source.input(1))
        if outer is not None and inner is not None and outer.shape == inner.shape:
            after, dtype = anchors([node.input(1)]), node.attr("Tperm").type or dtypes.INT32
            order = new_constant(node, "perm", inner[outer], dtype, after)
            node.set_inputs([source.input(), order])
            return True
    return False


def _combine_constants(node: Node) -> bool:
    """`(x * a) * b` is `x * (a * b)` but for rounding, and likewise for sums."""
    outer = _data_and_constant(node)
    source = outer[0].node if outer else node
    inner = _data_and_constant(source) if source.op == node.op else None
    dtype = node.attr("T").type
    if not (outer and inner) or source.controls or len(source.out.uses) > 1:
        return False
    a, b = stored(inner[1]), stored(outer[1])
    if a is None or b is None or dtype not in (dtypes.FLOAT32, dtypes.FLOAT64):
        return False
    if a.shape != b.shape and min(a.size, b.size) > 1:
        return False  # the two together could be far larger
    with np.errstate(all="ignore"):
        both = a * b if node.op == "Mul" else a + b
    # An order may be chosen to keep clear of overflow, or to round: `(x + 2**23) - 2**23`.
    largest = np.abs(both).max(initial=0)
    loses = (
        node.op != "Mul" and max(np.abs(a).max(initial=0), np.abs(b).max(initial=0)) > 4 * largest
    )
    if loses or not _TAME[0] < largest < _TAME[1]:
        return False
    after = anchors([inner[1], outer[1]])
    node.set_inputs([inner[0], new_constant(node, "constant", both, dtype, after)])
    return True


def _data_and_constant(node: Node) -> tuple[Value, Value] | None:
    for data, constant in (node.inputs, node.inputs[::-1]) if len(node.inputs) == 2 else ():
        if constant.op == "Const" and data.op != "Const":
            return data, constant
    return None
