"""A list that a loop fills in order, an item an iteration, as a TensorArray.

A list is a value, and may be overwritten or read where it was never set; an array is neither. So
this takes only a loop variable that nothing reads until the loop ends and that is set once an
iteration, at a counter. The variable becomes the array's flow. After the loop the items are
gathered, with zeros for those that were not reached, and made a list again for `dense`.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from graphcheck.analysis.facts import Facts
from graphcheck.analysis.shape_rules.facts import both
from graphcheck.ir import walk
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.editing import Beside
from graphcheck.passes.lower.filling import (
    FilledArray,
    LoopVariable,
    counts,
    counts_from_zero,
    gather_with_zeros,
    loop_variable,
    require,
    uncopied,
)
from graphcheck.passes.lower.lists import (
    ListEditor,
    declared_shape,
    is_whole,
    item_sizes,
    item_type,
    resizes,
)
from graphcheck.passes.work import Work
from graphcheck.results.changes import Refusal
from graphcheck.results.inspection import Shape
from graphcheck.schema import dtypes
from graphcheck.schema.dtypes import INT32

_FLOW = dtypes.FLOAT32


class _Sequence(NamedTuple):
    write: Node
    variable: LoopVariable
    counter: LoopVariable
    length: Node | None  # the TensorListLength that stands for the counter
    reserve: Node
    exit: Node
    carriers: list[Node]  # they pass the list round the loop
    dtype: int
    declared: Shape | None  # by the list
    stacked: Shape | None  # by those that stack it too
    start: Value | None  # of the counter, unless that is zero


def convert_sequences(work: Work) -> list[Node]:
    """Returns the TensorListSetItem nodes that became writes to an array."""
    sequences, fetched = [], {value.node for value in work.fetched}
    for write in work.graph.main.having({"TensorListSetItem"}):
        with suppress(Refusal):  # `dense` converts it then, or says why nothing can
            sequences.append(_match(work.facts, write, fetched))
    for sequence in sequences:
        _gather(sequence, _write_to_array(sequence))
    return [sequence.write for sequence in sequences]


def _any_counter(facts: Facts, beside: LoopVariable) -> LoopVariable:
    for switch in beside.switch.input(1).consumers:
        with suppress(Refusal):
            counter = loop_variable(switch.output(1))
            if switch.attr("T").type == INT32 and counts_from_zero(facts, counter):
                return counter
    raise Refusal("its loop has no counter")


def _with_copies(*values: Value) -> list[Node]:
    """The nodes that read `values`, directly or through Identity nodes, and those too."""
    readers = (node for value in values for node in value.consumers)
    return list(walk.closure(readers, lambda n: n.consumers if n.op == "Identity" else ()))


def _match(facts: Facts, write: Node, fetched: set[Node]) -> _Sequence:
    require(len(write.inputs) == 3)
    variable = loop_variable(write.input())
    enter, merge, switch, back_edge, update = variable
    reserve = uncopied(enter.input()).node
    require(reserve.op == "TensorListReserve" and len(reserve.inputs) == 2)
    index = uncopied(write.input(1))
    length = index.node if index.op == "TensorListLength" else None
    if length:  # appending to a list that starts empty, so its length counts the iterations
        require(loop_variable(length.input()) == variable and facts.ints(reserve.input(1)) == (0,))
    counter = _any_counter(facts, variable) if length else loop_variable(index)
    require(update is write and counts(facts, counter))
    start = None if counts_from_zero(facts, counter) else counter.enter.input()
    require(switch.input(1).node is counter.switch.input(1).node)

    inside = (enter.out, merge.out, switch.output(1), write.out, back_edge.out)
    carriers = [node for node in _with_copies(*inside) if node not in (write, length)]
    require(all(node in variable[:4] or node.op == "Identity" for node in carriers))
    require(fetched.isdisjoint([*carriers, write]))
    exits = switch.out.consumers
    require([node.op for node in exits] == ["Exit"])

    # Gathering needs items of one shape, as stacking does.
    stacks = [node for node in _with_copies(exits[0].out) if node.op == "TensorListStack"]
    stacked = declared = declared_shape(facts, reserve)
    require(stacks or is_whole(declared))
    for stack in stacks:
        try:
            stacked = both(stacked, declared_shape(facts, stack))
        except ValueError:
            raise Refusal("the ops on its list disagree about the rank of an item") from None
    carriers.append(enter)
    dtype = item_type(write)
    parts = (write, variable, counter, length, reserve, exits[0], carriers)
    return _Sequence(*parts, dtype, declared, stacked, start)


def _write_to_array(sequence: _Sequence) -> Value:
    write, enter, reserve = sequence.write, sequence.variable.enter, sequence.reserve
    # The array takes the place of the Reserve and of its copies, which other loops may share.
    copies = walk.upstream([enter.input().node], {reserve})
    shape, size = reserve.inputs
    array = Beside(reserve).add(
        "TensorArray",
        "TensorArrayV3",
        size,
        after=[*(n for c in sorted(copies, key=lambda c: c.name) for n in c.controls), shape.node],
        dtype=sequence.dtype,
        element_shape=shape_attr(sequence.declared),
        dynamic_size=resizes(write),
    )
    handle = Beside(array.node).add(
        "Enter",
        "Enter",
        array,
        after=enter.controls,
        T=dtypes.RESOURCE,
        is_constant=True,
        frame_name=enter.attr("frame_name"),
        parallel_iterations=enter.attr("parallel_iterations"),
    )
    enter.set_input(0, array.node.output(1))
    for node in sequence.carriers:
        node.set_attrs(T=_FLOW)
        node.forget_outputs()
    if sequence.length:
        ListEditor(sequence.length).replace("Identity", sequence.counter.switch.output(1), T=INT32)
    flow, index, item = write.inputs
    ListEditor(write).replace("TensorArrayWriteV3", handle, index, item, flow, T=sequence.dtype)
    return array


def _gather(sequence: _Sequence, array: Value) -> None:
    editor, dtype = ListEditor(sequence.exit), sequence.dtype
    ended = sequence.variable.switch.out
    flow = editor.add("flow", "Exit", ended, after=sequence.exit.controls, T=_FLOW)
    sequence.exit.set_inputs(controls=())  # they are inside the loop
    size = sequence.reserve.input(1)
    filled = FilledArray(
        array, flow, sequence.counter, size, dtype, sequence.stacked, sequence.start
    )
    whole = gather_with_zeros(editor, filled)
    shape = editor.const("declared", item_sizes(sequence.declared), INT32, flow.node)
    editor.replace("TensorListFromTensor", whole, shape, element_dtype=dtype, shape_type=INT32)
