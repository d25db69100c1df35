"""What the conversions of tensor lists share, and the one edit that keeps a list a list."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphcheck.ir.graph import MISSING, Node, Value
from graphcheck.passes.editing import Beside, recast
from graphcheck.passes.work import Work
from graphcheck.results.changes import Refusal
from graphcheck.results.inspection import Shape
from graphcheck.schema import dtypes
from graphcheck.schema.dtypes import INT32

if TYPE_CHECKING:
    from graphcheck.analysis.facts import Facts

_RESIZES = "resize_if_index_out_of_bounds"
# The input that declares the shape of an item. Before 1.14, the ops that read have none.
_SHAPE_INPUTS = {
    "TensorListReserve": 0,
    "TensorListFromTensor": 1,
    "TensorListStack": 1,
    "TensorListGetItem": 2,
    "TensorListGather": 2,
}


class ListEditor(Beside):
    def replace(self, op: str, *inputs: Value, after: Iterable[Node] = (), **attrs: Any) -> None:
        """Give the node another op, whose outputs are no lists."""
        recast(self.node, op, inputs, **attrs)
        self.node.set_inputs(controls=[*after, *self.node.controls])

    def vector(self, first: Value, rest: Value, after: Node) -> Value:
        """The sizes in `rest`, after the scalar `first`."""
        rows = self.add("rows", "Pack", first, T=INT32, N=1)
        return self.concat("shape", INT32, rows, rest, after)

    def concat(self, label: str, dtype: int, first: Value, second: Value, after: Node) -> Value:
        axis = self.const(f"{label}/axis", 0, INT32, after)
        return self.add(label, "ConcatV2", first, second, axis, T=dtype, N=2)

    def zero(self, dtype: int, after: Node) -> Value:
        """What a list yields for an item that was never set."""
        if dtypes.name(dtype).startswith("complex"):
            real = self.const("real", 0, dtypes.FLOAT32, after)
            return self.add("zero", "Cast", real, SrcT=dtypes.FLOAT32, DstT=dtype)
        return self.const("zero", b"" if dtype == dtypes.STRING else 0, dtype, after)


def item_type(node: Node) -> int:
    dtype = node.attr("element_dtype").type
    if dtype != dtypes.STRING and dtypes.item_size(dtype) is None:
        raise Refusal(f"its list holds items of type {dtypes.name(dtype)}")
    return dtype


def declared_shape(facts: Facts, node: Node) -> Shape | None:
    """The shape that a list op declares for each item, which may be partial or None."""
    value = node.input(_SHAPE_INPUTS[node.op])
    if value.op == MISSING or facts.shape(value) == ():
        return None
    sizes = facts.ints(value)
    if sizes is None or None in sizes:
        raise Refusal("the shape of its list's items is computed at run time")
    return tuple(None if size == -1 else size for size in sizes)


def item_sizes(shape: Shape | None) -> int | list[int]:
    """How a list op declares that shape."""
    return -1 if shape is None else [-1 if size is None else size for size in shape]


def is_whole(shape: Shape | None) -> bool:
    return shape is not None and None not in shape


def resizes(node: Node) -> bool:
    return node.attr(_RESIZES).b


def resize_before_setting(work: Work) -> None:
    """For releases in which growing a list takes a separate op."""
    if not all(target.op("TensorListResize") for target in work.targets):
        return
    writes = [node for node in work.graph.all_nodes() if node.op == "TensorListSetItem"]
    for node in writes:
        if resizes(node) and len(node.inputs) == 3 and work.rejects(node):
            beside, (items, index, _) = Beside(node), node.inputs
            length = beside.add("length", "TensorListLength", items)
            one = beside.const("one", 1, INT32, length.node)
            needed = beside.add("needed", "Add", index, one, T=INT32)
            size = beside.add("size", "Maximum", length, needed, T=INT32)
            node.set_input(0, beside.add("resize", "TensorListResize", items, size))
            node.set_attrs(**{_RESIZES: None})
            message = "Lists that grow when an item is set are now resized first."
            work.record("tensor-lists", message, [node])
