"""Lowered loops that fill an array at a counter: finding their parts, and reading the result."""

from __future__ import annotations

from typing import NamedTuple

from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.lower.lists import ListEditor
from graphcheck.results.changes import Refusal
from graphcheck.results.inspection import Shape
from graphcheck.schema.dtypes import INT32


class LoopVariable(NamedTuple):
    enter: Node
    merge: Node
    switch: Node
    next_iteration: Node
    update: Node  # makes the value that the body hands back


class FilledArray(NamedTuple):
    handle: Value
    flow: Value  # after the loop
    counter: LoopVariable
    size: Value
    dtype: int
    item_shape: Shape | None
    start: Value | None = None  # of the counter, unless that is zero


def require(condition: object) -> None:
    if not condition:
        raise Refusal("its list is not filled in order by one loop")


def uncopied(value: Value) -> Value:
    return walk.origin(value, ("Identity",))


def loop_variable(value: Value) -> LoopVariable:
    """The loop variable that has `value` in the loop's body."""
    value = uncopied(value)
    switch, merged = value.node, value.node.input()
    require(value.index == 1 and switch.op == "Switch" and switch.input(1).op == "LoopCond")
    require(merged.index == 0 and merged.op == "Merge")
    sources = sorted((source.node for source in merged.node.inputs), key=lambda node: node.op)
    require([node.op for node in sources] == ["Enter", "NextIteration"])
    enter, back_edge = sources
    return LoopVariable(enter, merged.node, switch, back_edge, uncopied(back_edge.input()).node)


def counts_from_zero(facts: Facts, counter: LoopVariable) -> bool:
    return counts(facts, counter) and facts.ints(counter.enter.out) == (0,)


def counts(facts: Facts, counter: LoopVariable) -> bool:
    if counter.update.op not in traits.ADDS:
        return False
    terms = counter.update.inputs
    others = [term for term in terms if uncopied(term) is not counter.switch.output(1)]
    return len(terms) == 2 and [facts.ints(term) for term in others] == [(1,)]


def gather_with_zeros(editor: ListEditor, array: FilledArray) -> Value:
    """The items that the loop wrote, among zeros for those that it did not reach."""
    dtype, ended, after = array.dtype, array.counter.switch.out, array.flow.node
    exits = [node.out for node in ended.consumers if node.op == "Exit"]
    count = exits[0] if exits else editor.add("count", "Exit", ended, T=INT32)

    def number(label: str, value: int | list[int]) -> Value:
        return editor.const(label, value, INT32, after)

    zero = number("first", 0)
    indices = editor.add("range", "Range", array.start or zero, count, number("one", 1))
    items = editor.add(
        "gather",
        "TensorArrayGatherV3",
        *(array.handle, indices, array.flow),
        dtype=dtype,
        element_shape=shape_attr(array.item_shape),
    )
    sizes = editor.add("sizes", "Shape", items, T=dtype)
    span = number("begin", [1]), number("size", [-1])
    sizes = editor.add("item_sizes", "Slice", sizes, *span, T=INT32, Index=INT32)

    def zeros(rows: Value) -> Value:
        shape = editor.vector(rows, sizes, after)
        return editor.add("zeros", "Fill", shape, editor.zero(dtype, after), T=dtype)

    if array.start:  # a loop that never ran has not grown its array to the start
        ran = editor.add("ran", "Greater", count, array.start, T=INT32)
        count = editor.add("end", "Select", ran, count, zero, T=INT32)
        skipped = editor.add("skipped", "Select", ran, array.start, zero, T=INT32)
        items = editor.concat("started", dtype, zeros(skipped), items, after)
    missing = editor.add("missing", "Sub", array.size, count, T=INT32)
    missing = editor.add("unset", "Maximum", missing, zero, T=INT32)  # the array may grow
    return editor.concat("items", dtype, items, zeros(missing), after)
