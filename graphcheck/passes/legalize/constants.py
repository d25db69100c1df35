"""Writing out the values that a constant leaves to its reader."""

from __future__ import annotations

from graphcheck.checks.short_constants import is_short, reads_short_constants
from graphcheck.ir.tensors import element_count, storage_of, value_field
from graphcheck.passes.work import Work
from graphcheck.schema import AttrValue, dtypes


def write_out_values(work: Work) -> None:
    if all(map(reads_short_constants, work.targets)):
        return
    constants = (node for node in work.graph.all_nodes() if node.op == "Const")
    short = [node for node in constants if is_short(storage_of(node.attr("value").tensor))]
    for node in short:
        value = AttrValue(tensor=node.attrs["value"].tensor)
        dtype, count = value.tensor.dtype, element_count(value.tensor)
        if dtype == dtypes.STRING or dtypes.item_size(dtype):
            values = getattr(value.tensor, value_field(dtype))
            count *= 2 if dtypes.name(dtype).startswith("complex") else 1
            last = values[-1] if values else b"" if dtype == dtypes.STRING else 0
            values.extend([last] * (count - len(values)))
            node.set_attrs(value=value)
    work.record("const-values", "Const became one that stores all of its values.", short)
