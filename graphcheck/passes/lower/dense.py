"""A list as one tensor with a row for each item. Both are values, so any flow of control is fine.

That is exact while all items have one shape: where the list is only read, holds a single item, or
declares every size.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits, walk
from graphcheck.ir.build import types_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.lower.lists import ListEditor, declared_shape, is_whole, item_type, resizes
from graphcheck.passes.work import Work
from graphcheck.results.changes import Refusal
from graphcheck.results.inspection import Shape
from graphcheck.schema.dtypes import INT32

_MAKERS = {"TensorListFromTensor": 2, "TensorListReserve": 2, "EmptyTensorList": 1}  # least inputs
_WRITERS = {"TensorListSetItem": 3, "TensorListPushBack": 2}
_READERS = {"TensorListGetItem": 2, "TensorListGather": 2, "TensorListStack": 1}
_LENGTH = "TensorListLength"
_LEAST_INPUTS = {**_MAKERS, **_WRITERS, **_READERS, _LENGTH: 1}


@dataclass
class Family:
    """The nodes through which one list flows, or several that meet at a Merge."""

    members: dict[Node, None] = field(default_factory=dict)  # list ops
    carriers: dict[tuple[Node, int], None] = field(default_factory=dict)  # and the list's position
    problem: str | None = None


def families(work: Work) -> list[Family]:
    found = []
    seen: set[Node] = set()
    fetched = set(work.fetched)
    for node in work.graph.main.having(_LEAST_INPUTS):
        if node not in seen:
            found.append(_family_of(node, fetched))
            seen.update(found[-1].members)
    return found


def _family_of(start: Node, fetched: set[Value]) -> Family:
    family = Family({start: None})

    def join(node: Node, position: int, is_input: bool) -> list[Value]:
        """Returns the other values at `node` that are the same list."""
        op, inputs = node.op, node.inputs
        if op == "IdentityN" and position < len(inputs):
            family.carriers[node, position] = None
            return [inputs[position], node.output(position)]
        if op in traits.CARRIERS and inputs and "T" in node.attrs:
            family.carriers[node, 0] = None
            outputs = [node.out, node.output(1)] if op in traits.SWITCHES else [node.out]
            return [*(inputs if op in traits.MERGES else inputs[:1]), *outputs]
        if op in _LEAST_INPUTS and position == 0 and len(inputs) >= _LEAST_INPUTS[op]:
            makes_list = op in _MAKERS or op in _WRITERS
            if op in _MAKERS if is_input else not makes_list:
                family.problem = "its list is an item of another list"
            family.members[node] = None
            return [node.out] * makes_list + inputs[: op not in _MAKERS]
        verb = "goes to" if is_input else "comes from"
        family.problem = f"its list {verb} {op or 'a missing node'}, which needs a real list"
        return []

    def neighbours(value: Value) -> list[Value]:
        found = join(value.node, value.index, is_input=False)
        return found + [other for use in value.uses for other in join(*use, is_input=True)]

    if not fetched.isdisjoint(walk.closure(join(start, 0, start.op not in _MAKERS), neighbours)):
        family.problem = "its list is an output of the graph"
    return family


def make_dense(facts: Facts, family: Family) -> None:
    """Convert all of `family`, or raise `Refusal` before any edit."""
    if family.problem:
        raise Refusal(family.problem)
    members = list(family.members)
    types = {item_type(node) for node in members if node.op != _LENGTH}
    if len(types) != 1:
        raise Refusal("the ops on its list disagree about the type of an item")
    (dtype,) = types
    if any(node.op in _READERS or node.op == _LENGTH for node in members):
        item, is_single = _item_shape(facts, members)
        for editor in map(ListEditor, members):
            if editor.node.op == "TensorListReserve":
                _reserve(editor, dtype, item)
            elif editor.node.op == "TensorListSetItem":
                _set_item(editor, dtype, is_single)
            else:
                _read(editor, dtype)
    else:
        for editor in map(ListEditor, members):
            _leave_empty(editor, dtype)
    for node, position in family.carriers:
        held = [dtype if i == position else old for i, old in enumerate(node.attr("T").list.type)]
        node.set_attrs(T=types_attr(held) if node.op == "IdentityN" else dtype)
        node.forget_outputs()


def _item_shape(facts: Facts, members: list[Node]) -> tuple[Shape | None, bool]:
    """The shape of an item that was never set, and whether the list holds just one item."""
    if any(node.op in ("EmptyTensorList", "TensorListPushBack") for node in members):
        raise Refusal("its list grows by TensorListPushBack")
    makers = [node for node in members if node.op in _MAKERS]
    writers = [node for node in members if node.op in _WRITERS]
    if not writers and all(node.op == "TensorListFromTensor" for node in makers):
        return None, False
    is_single = all(n.op == "TensorListReserve" and facts.ints(n.input(1)) == (1,) for n in makers)
    if any(resizes(n) and not (is_single and facts.ints(n.input(1)) == (0,)) for n in writers):
        raise Refusal("its list grows, and is not just filled in order by one loop")
    declared = {declared_shape(facts, node) for node in makers}
    if len(declared) == 1 and is_whole(*declared):
        return declared.pop(), is_single
    if not is_single:
        raise Refusal(
            "its list is not just filled in order by one loop and stacked, "
            "and the shape of its items is not declared, as it is when the inputs have fixed shapes"
        )
    declared |= {declared_shape(facts, node) for node in members if node.op in _READERS}
    whole = [shape for shape in declared if is_whole(shape)]
    if len(whole) > 1:
        raise Refusal("the ops on its list disagree about the shape of an item")
    if whole:
        return whole[0], True
    shapes = [facts.shape(node.input(2)) for node in writers]
    # Only to keep the rank and the depth known.
    return next(((None, *shape[1:]) for shape in shapes if shape), None), True


def _anchor(editor: ListEditor) -> Node:
    """A node that is live, and in the right loop, just when the list's maker runs."""
    maker = editor.node
    after = [*maker.controls, maker.input().node]
    if len(maker.inputs) == 1:
        return editor.add("start", "NoOp", after=after).node
    return editor.copy("start", maker.input(1), INT32, *after).node


def _reserve(editor: ListEditor, dtype: int, item: Shape | None) -> None:
    anchor, sizes = _anchor(editor), [size or 0 for size in item or ()]
    if is_whole(item):
        rest = editor.const("item_sizes", sizes, INT32, anchor)
        shape = editor.vector(editor.node.input(1), rest, anchor)
    else:  # reading such an item before it is set is an error, so there is no row yet
        shape = editor.const("shape", [0, *sizes], INT32, anchor)
    editor.replace("Fill", shape, editor.zero(dtype, anchor), T=dtype)


def _set_item(editor: ListEditor, dtype: int, is_single: bool) -> None:
    rows, index, item = editor.node.inputs[:3]
    inside = editor.copy("before", rows, dtype).node
    zero = editor.const("zero", 0, INT32, inside)
    if is_single:
        # The old list and the index are not needed, but they must be alive.
        alive = editor.copy("index", index, INT32).node
        editor.replace("ExpandDims", item, zero, after=[alive], T=dtype)
        return
    count = editor.add("count", "Gather", *_length(editor, dtype), Tparams=INT32, Tindices=INT32)
    positions = editor.add("range", "Range", zero, count, editor.const("one", 1, INT32, inside))
    # Of two rows for one position, DynamicStitch keeps the later.
    editor.replace("DynamicStitch", positions, index, rows, item, T=dtype, N=2)


def _length(editor: ListEditor, dtype: int) -> tuple[Value, Value]:
    """The inputs of a Gather that gives it."""
    sizes = editor.add("sizes", "Shape", editor.node.input(), T=dtype)
    return sizes, editor.const("first", 0, INT32, sizes.node)


def _read(editor: ListEditor, dtype: int) -> None:
    op, inputs = editor.node.op, editor.node.inputs
    # Inside a loop, the unused shape may be all that keeps the node from running once more.
    if op == _LENGTH:
        editor.replace("Gather", *_length(editor, dtype), Tparams=INT32, Tindices=INT32)
    elif op in ("TensorListGetItem", "TensorListGather"):
        unused = [value.node for value in inputs[2:]]
        editor.replace("Gather", *inputs[:2], after=unused, Tparams=dtype, Tindices=INT32)
    else:
        _hand_on(editor, dtype)


def _hand_on(editor: ListEditor, dtype: int) -> None:
    first, *unused = editor.node.inputs
    editor.replace("Identity", first, after=[value.node for value in unused], T=dtype)


def _leave_empty(editor: ListEditor, dtype: int) -> None:
    """Nothing reads the list, as with what a loop keeps for its gradient: any tensor will do."""
    if editor.node.op in _WRITERS or editor.node.op == "TensorListFromTensor":
        _hand_on(editor, dtype)
    else:
        editor.replace("Identity", editor.zero(dtype, _anchor(editor)), T=dtype)
