"""A list that a loop fills from the start, an item an iteration, as a TensorArray.

A list is a value, and may be overwritten or read where it was never set; an array is neither. So
this takes only a loop variable that nothing reads until the loop ends and that is set once an
iteration, at a counter. The variable becomes the array's flow. After the loop the items are
gathered, with zeros for those that were not reached, and made a list again for `dense`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from graphcheck.findings import Shape
from graphcheck.graph.build import shape_attr, type_attr
from graphcheck.graph.refs import node_of, ref_to, split_ref, tensor_name
from graphcheck.graph.shape_rules.facts import both
from graphcheck.rewrites.changes import Refusal
from graphcheck.rewrites.control.host import forget_outputs
from graphcheck.rewrites.control.list_editor import INT32, ListEditor, is_whole
from graphcheck.schema import dtypes

_COPIES = ("Identity",)
_FLOW = dtypes.FLOAT32


class _Variable(NamedTuple):
    """A variable of a loop: the names of its nodes, and the tensor that the body hands back."""

    enter: str
    merge: str
    switch: str
    next_iteration: str
    update: str


class _Sequence(NamedTuple):
    write: str
    variable: _Variable
    counter: _Variable
    length: str | None  # the TensorListLength that stands for the counter
    reserve: str
    exit: str
    carriers: list[str]  # the nodes that pass the list round the loop
    dtype: int
    declared: Shape | None  # by the list
    stacked: Shape | None  # by those that stack it too


def convert_sequences(editor: ListEditor) -> list[str]:
    """Returns the TensorListSetItem nodes that became writes to an array."""
    sequences = []
    for write in editor.wiring.named({"TensorListSetItem"}):
        with suppress(Refusal):  # `dense` converts it then, or says why nothing can
            sequences.append(_match(editor, write))
    for sequence in sequences:
        _gather(editor, sequence, _write_to_array(editor, sequence))
    return [sequence.write for sequence in sequences]


def _require(condition: object) -> None:
    if not condition:
        raise Refusal("its list is not filled in order by one loop")


def _variable(editor: ListEditor, ref: str) -> _Variable:
    """The loop variable of which `ref` is the value in the loop's body."""
    wiring = editor.wiring
    switch, port = split_ref(wiring.origin(ref, _COPIES))
    _require(port == 1 and wiring.op(switch) == "Switch")
    _require(wiring.op(wiring.input(switch, 1)) == "LoopCond")
    merge, port = split_ref(wiring.input(switch))
    _require(port == 0 and wiring.op(merge) == "Merge")
    sources = sorted(map(node_of, wiring.inputs[merge]), key=wiring.op)
    _require([wiring.op(name) for name in sources] == ["Enter", "NextIteration"])
    enter, next_iteration = sources
    update = wiring.origin(wiring.input(next_iteration), _COPIES)
    return _Variable(enter, merge, switch, next_iteration, node_of(update))


def _counts_from_zero(editor: ListEditor, counter: _Variable) -> bool:
    wiring, values = editor.wiring, editor.shapes.values
    if wiring.op(counter.update) not in ("Add", "AddV2") or values(counter.enter) != (0,):
        return False
    terms = wiring.inputs[counter.update]
    others = [ref for ref in terms if wiring.origin(ref, _COPIES) != ref_to(counter.switch, 1)]
    return len(terms) == 2 and [values(ref) for ref in others] == [(1,)]


def _any_counter(editor: ListEditor, beside: _Variable) -> _Variable:
    wiring = editor.wiring
    for switch in wiring.readers(wiring.input(beside.switch, 1)):
        with suppress(Refusal):
            counter = _variable(editor, ref_to(switch, 1))
            attr = wiring.nodes[switch].attr
            if "T" in attr and attr["T"].type == INT32 and _counts_from_zero(editor, counter):
                return counter
    raise Refusal("its loop has no counter")


def _with_copies(editor: ListEditor, *refs: str) -> Iterator[str]:
    """The nodes that read `refs`, directly or through Identity nodes, and those too."""
    seen = set()
    pending = list(refs)
    while pending:
        for name in editor.wiring.readers(pending.pop()):
            if name not in seen:
                seen.add(name)
                yield name
                if editor.wiring.op(name) in _COPIES:
                    pending.append(name)


def _match(editor: ListEditor, write: str) -> _Sequence:
    wiring = editor.wiring
    _require(len(wiring.inputs[write]) == 3)
    variable = _variable(editor, wiring.input(write))
    reserve = node_of(wiring.origin(wiring.input(variable.enter), _COPIES))
    _require(wiring.op(reserve) == "TensorListReserve" and len(wiring.inputs[reserve]) == 2)
    index = wiring.origin(wiring.input(write, 1), _COPIES)
    length = index if wiring.op(index) == "TensorListLength" else None
    if length:  # appending to a list that starts empty, so its length counts the iterations
        _require(_variable(editor, wiring.input(length)) == variable)
        _require(editor.shapes.values(wiring.input(reserve, 1)) == (0,))
    counter = _any_counter(editor, variable) if length else _variable(editor, index)
    _require(variable.update == write and _counts_from_zero(editor, counter))
    _require(len({node_of(wiring.input(v.switch, 1)) for v in (variable, counter)}) == 1)

    own = (variable.enter, variable.merge, variable.switch, variable.next_iteration)
    inside = (*own[:2], ref_to(variable.switch, 1), write, variable.next_iteration)
    carriers = [name for name in _with_copies(editor, *inside) if name not in (write, length)]
    _require(all(name in own or wiring.op(name) in _COPIES for name in carriers))
    _require(editor.fetched.isdisjoint(map(tensor_name, [*carriers, write])))
    exits = wiring.readers(variable.switch)
    _require([wiring.op(name) for name in exits] == ["Exit"])

    # Gathering needs items of one shape, as stacking does.
    stacks = [n for n in _with_copies(editor, exits[0]) if wiring.op(n) == "TensorListStack"]
    stacked = declared = editor.declared_shape(reserve)
    _require(stacks or is_whole(declared))
    for stack in stacks:
        try:
            stacked = both(stacked, editor.declared_shape(stack))
        except ValueError:
            raise Refusal("the ops on its list disagree about the rank of an item") from None
    carriers.append(variable.enter)
    dtype = editor.item_type(write)
    return _Sequence(
        write, variable, counter, length, reserve, exits[0], carriers, dtype, declared, stacked
    )


def _write_to_array(editor: ListEditor, sequence: _Sequence) -> str:
    wiring, host, write = editor.wiring, editor.host, sequence.write
    enter = wiring.nodes[sequence.variable.enter]
    # The array takes the place of the Reserve and of its copies, which other loops may share.
    source, controls = node_of(enter.input[0]), []
    while source != sequence.reserve:
        controls += editor.controls(source)
        source = node_of(wiring.input(source))
    shape, size = wiring.inputs[source]
    array = host.add(
        f"{source}/TensorArray",
        "TensorArrayV3",
        [size, *dict.fromkeys([*controls, *editor.controls(source), f"^{node_of(shape)}"])],
        dtype=type_attr(sequence.dtype),
        element_shape=shape_attr(sequence.declared),
        dynamic_size=editor.resizes(write),
    ).name
    frame = {
        key: enter.attr[key] for key in enter.attr if key in ("frame_name", "parallel_iterations")
    }
    controls = editor.controls(enter.name)
    handle = host.typed(
        f"{array}/Enter", "Enter", dtypes.RESOURCE, array, *controls, is_constant=True, **frame
    )
    enter.input[0] = ref_to(array, 1)
    for name in sequence.carriers:
        wiring.nodes[name].attr["T"].type = _FLOW
        forget_outputs(wiring.nodes[name])
    if sequence.length:
        editor.replace(sequence.length, "Identity", [ref_to(sequence.counter.switch, 1)], T=INT32)
    flow, index, item = wiring.inputs[write]
    editor.replace(write, "TensorArrayWriteV3", [handle, index, item, flow], T=sequence.dtype)
    return array


def _gather(editor: ListEditor, sequence: _Sequence, array: str) -> None:
    wiring, host, name, dtype = editor.wiring, editor.host, sequence.exit, sequence.dtype
    controls = editor.controls(name)
    flow = host.typed(f"{name}/flow", "Exit", _FLOW, sequence.variable.switch, *controls)
    wiring.nodes[name].input[:] = wiring.inputs[name]  # its control inputs are inside the loop
    exits = [n for n in wiring.readers(sequence.counter.switch) if wiring.op(n) == "Exit"]
    count = (
        exits[0] if exits else host.typed(f"{name}/count", "Exit", INT32, sequence.counter.switch)
    )
    after = f"^{flow}"

    def number(label: str, value: int | list[int]) -> str:
        return host.const(f"{name}/{label}", value, INT32, after)

    zero = number("zero", 0)
    indices = host.add(f"{name}/range", "Range", [zero, count, number("one", 1)]).name
    items = host.add(
        f"{name}/gather",
        "TensorArrayGatherV3",
        [array, indices, flow],
        dtype=type_attr(dtype),
        element_shape=shape_attr(sequence.stacked),
    ).name

    missing = host.typed(f"{name}/missing", "Sub", INT32, wiring.input(sequence.reserve, 1), count)
    missing = host.typed(f"{name}/unset", "Maximum", INT32, missing, zero)  # the list may grow
    sizes = host.typed(f"{name}/sizes", "Shape", dtype, items)
    span = number("begin", [1]), number("size", [-1])
    sizes = host.typed(f"{name}/item_sizes", "Slice", INT32, sizes, *span, Index=type_attr(INT32))
    sizes = editor.vector(f"{name}/zeros", missing, sizes, after)
    filler = editor.zero(f"{name}/filler", dtype, after)
    zeros = host.typed(f"{name}/zeros", "Fill", dtype, sizes, filler)
    whole = editor.concat(f"{name}/items", dtype, items, zeros, after)
    declared = sequence.declared
    shape = number(
        "declared", -1 if declared is None else [-1 if d is None else d for d in declared]
    )
    editor.replace(
        name, "TensorListFromTensor", [whole, shape], element_dtype=dtype, shape_type=INT32
    )
