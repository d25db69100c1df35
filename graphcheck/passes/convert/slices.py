"""`x[:, None]` for TFLite, which adds axes in a slice only if at most one size is open."""

from __future__ import annotations

from typing import Any

from graphcheck.ir.graph import Node
from graphcheck.passes.editing import Beside
from graphcheck.passes.work import Work
from graphcheck.schema.dtypes import INT32
from graphcheck.versions import TFLITE

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "shrink_axis_mask")


def split_new_axes(work: Work) -> None:
    if work.targets[0].family != TFLITE:
        return
    facts, lengths = work.facts, {}
    for node in work.graph.all_nodes():
        if node.op == "StridedSlice" and node.attr("new_axis_mask").i:
            shape, length = facts.shape(node.input()), (facts.shape(node.input(1)) or [None])[0]
            if length and (shape is None or shape.count(None) > 1):
                lengths[node] = length
    for node, length in lengths.items():
        _split(node, length)
    work.record("new-axes", "Slices that add axes became a slice and ExpandDims.", lengths)


def _split(node: Node, length: int) -> None:
    def has(mask: str, entry: int) -> bool:
        return bool(node.attr(mask).i >> entry & 1)

    ellipsis = next((i for i in range(length) if has("ellipsis_mask", i)), length)
    new = [i for i in range(length) if has("new_axis_mask", i) and i != ellipsis]
    kept = [i for i in range(length) if i not in new]
    shown = [i for i in range(length) if i in new or not has("shrink_axis_mask", i)]
    # Axes past an ellipsis are counted from the end.
    axes = [shown.index(i) for i in new if i < ellipsis]
    axes += [shown.index(i) - len(shown) for i in reversed(new) if i > ellipsis]

    beside, (value, *bounds) = Beside(node), node.inputs
    dtype, index = node.attr("T"), node.attr("Index")
    after = [bounds[0].node] * bool(bounds[0].node.controls)  # which places constants in a loop
    if kept:
        entries = beside.const("entries", kept, INT32, *after)
        bounds = [
            beside.add("bound", "Gather", b, entries, Tparams=index, Tindices=INT32) for b in bounds
        ]
        types: dict[str, Any] = {"T": dtype, "Index": index}
        masks: dict[str, Any] = {
            mask: sum(has(mask, i) << at for at, i in enumerate(kept)) for mask in _MASKS
        }
        value = beside.add("slice", "StridedSlice", value, *bounds, **types, **masks)
    for axis in axes:
        position = beside.const("axis", axis, INT32, *after)
        value = beside.add("expanded", "ExpandDims", value, position, T=dtype)
    node.become("Identity", [value], T=dtype)
