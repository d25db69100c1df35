"""Part of kernel-limit: a control input on a Transpose that undoes another.

The graph optimizer of one release cancels the two, and turns that control input into a data input.
"""

from __future__ import annotations

from collections.abc import Iterable

from graphcheck.checks.objection import Objection
from graphcheck.checks.subject import Subject
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import const_values
from graphcheck.targets.facts import breaks_on_awaited_transposes
from graphcheck.targets.target import Target

_MESSAGE = (
    "A node waits for a Transpose that may undo another. "
    "This release's graph optimizer crashes on that in some runs."
)


def awaited_transpose_objections(subject: Subject, target: Target) -> list[Objection]:
    if not breaks_on_awaited_transposes(target):
        return []
    nodes = [
        node
        for node in awaited_pairs(subject.running({"Transpose"}))
        if any(subject.place(follower).runs for follower in node.followers)
    ]
    fix = "Wait for an Identity of it instead."
    found = Objection("warning", "run", _MESSAGE, fix, nodes, "Transpose", has_pass=True)
    return [found] if nodes else []


def awaited_pairs(transposes: Iterable[Node]) -> list[Node]:
    """The second of each pair. The optimizer does not look into functions."""
    return [node for node in transposes if not node.scope.name and _undoes(node) and node.followers]


def _undoes(second: Node) -> bool:
    """True too where an order is computed, as the optimizer folds constants first."""
    first = walk.origin(second.input(), traits.COPIES).node
    if first.op != "Transpose":
        return False
    inner, outer = (const_values(node.input(1).node.proto) for node in (first, second))
    if inner is None or outer is None:
        return True
    return dict(enumerate(inner)) == {axis: position for position, axis in enumerate(outer)}
