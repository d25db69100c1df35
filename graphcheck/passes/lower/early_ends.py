"""A TensorArray whose loop may end before it is full, as `dynamic_rnn`'s does on short sequences.

The releases whose TensorArrayV3 has `identical_element_shapes` read an unwritten item as zeros.
Older ones fail on it.
"""

from __future__ import annotations

from contextlib import suppress

from graphcheck.analysis.facts import Facts
from graphcheck.ir import walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.tensors import shape_of
from graphcheck.passes.lower.filling import (
    FilledArray,
    counts_from_zero,
    gather_with_zeros,
    loop_variable,
    require,
    uncopied,
)
from graphcheck.passes.lower.lists import ListEditor
from graphcheck.passes.work import Work
from graphcheck.results.changes import Refusal
from graphcheck.schema.dtypes import INT32
from graphcheck.targets.facts import attrs_of
from graphcheck.targets.target import Target

_INTO_LOOPS = ("Identity", "Enter")


def fill_with_zeros(work: Work) -> None:
    if all(map(reads_unwritten_items, work.targets)):
        return
    arrays = {}
    for gather in work.graph.main.having({"TensorArrayGatherV3"}):
        with suppress(Refusal):
            arrays[gather] = _left_unfilled(work.facts, gather)
    for gather, array in arrays.items():
        editor = ListEditor(gather)
        items = gather_with_zeros(editor, array)
        editor.replace("Gather", items, gather.input(1), Tparams=array.dtype, Tindices=INT32)
    work.record("early-ends", "Arrays that a loop may leave unfilled end in zeros.", arrays)


def reads_unwritten_items(target: Target) -> bool:
    definition = target.op_def("TensorArrayV3")
    return definition is None or "identical_element_shapes" in attrs_of(definition)


def _left_unfilled(facts: Facts, gather: Node) -> FilledArray:
    """The array behind `gather`, if one loop writes it in order and nothing else touches it."""
    array, flow = gather.input(), uncopied(gather.input(2))
    require(array.op == "TensorArrayV3" and flow.op == "Exit" and "dtype" in gather.attrs)
    variable = loop_variable(flow.node.input().node.output(1))
    write, size = variable.update, array.node.input()
    require(write.op == "TensorArrayWriteV3")
    enter = write.input().node
    users = {node for node in array.consumers if node.op != "TensorArraySizeV3"}
    require(users == {gather, enter} and enter.consumers == [write])
    counter, goes_on = loop_variable(write.input(1)), variable.switch.input(1)
    require(counts_from_zero(facts, counter) and counter.switch.input(1) is goes_on)
    require(facts.ints(size) != (0,) and not _ends_at(goes_on.node.input().node, size))
    shape = shape_of(gather.attr("element_shape").shape)
    return FilledArray(array, flow, counter, size, gather.attr("dtype").type, shape)


def _ends_at(condition: Node, size: Value) -> bool:
    """Whether the loop stops at nothing but `size`, as `map_fn`'s does."""
    tests = [v.node for v in condition.inputs] if condition.op == "LogicalAnd" else [condition]
    bound = walk.origin(size, _INTO_LOOPS)
    return all(t.op == "Less" and walk.origin(t.input(1), _INTO_LOOPS) is bound for t in tests)
