"""Merging nodes that compute the same from the same."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import skipped_bytes, small_values
from graphcheck.passes.editing import redirect_waits
from graphcheck.passes.optimize.purity import is_pure
from graphcheck.passes.work import Work


def merge_duplicates(work: Work) -> None:
    named, merged = work.named, []
    for scope in work.graph.scopes:
        firsts: dict[Hashable, Node] = {}
        for node in walk.in_order(scope.nodes):
            if not _may_merge(node):
                continue
            kind = node.kind if node.op != "Const" else _contents(node)
            first = firsts.setdefault((kind, *node.inputs, frozenset(node.controls)), node)
            if first is not node and node not in named and scope.returns not in node.followers:
                for value in node.outputs:
                    value.replace_uses(first.output(value.index))
                redirect_waits(node, first)
                merged.append(node)
    work.record("merge-duplicates", "Nodes that compute the same were merged.", merged)


def _may_merge(node: Node) -> bool:
    if node.op in traits.ENTERS:
        return node.attr("is_constant").b
    return is_pure(node) or (node.op == "Switch" and node.input(1).op != "LoopCond")


def _contents(node: Node) -> Hashable:
    """Small constants are equal however they are stored."""
    tensor = node.attr("value").tensor
    if skipped_bytes(tensor):
        return node
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    values = small_values(tensor)
    # As text, because 0.0 equals -0.0.
    held = hashlib.sha256(tensor.SerializeToString()).digest() if values is None else repr(values)
    return tensor.dtype, shape, held
