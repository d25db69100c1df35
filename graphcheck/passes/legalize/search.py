"""Finding, for one node, replacements that the targets accept.

The search serves several groups of targets at once, each a bit in a mask: an export has one group
with all its targets, and the forecast a group for each release.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphcheck.passes.legalize.expression import Operation, Tensor, nodes_between, outputs_of
from graphcheck.passes.legalize.needs import Needs, Rejection
from graphcheck.passes.legalize.table import Rewrite, rewrites_for
from graphcheck.results.changes import Refusal


class Replacement(NamedTuple):
    rewrite: Rewrite
    outputs: Sequence[Tensor | None]  # None for one that nothing reads
    plans: list[Plan]  # one for each new node, producers first


class Plan:
    def __init__(self, node: Operation, needs: dict[str, Rejection], wanted: int) -> None:
        self.node = node
        self.needs = needs
        self.rejecting = 0  # the groups that object to the node as it is
        for need in needs.values():
            self.rejecting |= need.groups
        self.reached = wanted & ~self.rejecting  # those that accept it, or a replacement for it
        self.replacement: Replacement | None = None  # the first that served a group
        self.reasons: list[str] = []  # why others did not

    def clause(self) -> str:
        """What the target does not do, to follow its name."""
        return next(need.clause for need in self.needs.values() if need.groups & ~self.reached)


def plan(node: Operation, needs: Needs, wanted: int, within: tuple[object, ...] = ()) -> Plan:
    result = Plan(node, needs.of(node), wanted)
    if result.reached == wanted or not node.sound:
        return result
    for rewrite in rewrites_for(node.op):
        open_groups = 0
        for subject, (groups, *_) in result.needs.items():
            if not rewrite.cures or subject in rewrite.cures:
                open_groups |= groups & wanted & ~result.reached
        # `within` keeps a rewrite from being tried on its own result.
        if open_groups and (rewrite, node.op) not in within:
            try:
                _attempt(rewrite, result, needs, open_groups, (*within, (rewrite, node.op)))
            except Refusal as refusal:
                result.reasons.append(refusal.reason)
    return result


def _attempt(
    rewrite: Rewrite, result: Plan, needs: Needs, groups: int, within: tuple[object, ...]
) -> None:
    node = result.node
    made = rewrite.apply(node)
    if not made:
        return
    listed = [made] if isinstance(made, Tensor) else made
    outputs = _under_one_name(node, listed) if len(node.outputs()) > 1 else listed
    plans = []
    for new in nodes_between(outputs, node.inputs):
        plans.append(plan(new, needs, groups, within))
        groups = plans[-1].reached
        if not groups:
            if new.op in (node.op, "IdentityN") and plans[-1].reasons:
                raise Refusal(plans[-1].reasons[0])
            raise Refusal(f"its replacement fails too, as the target {plans[-1].clause()}")
    result.reached |= groups
    result.replacement = result.replacement or Replacement(rewrite, outputs, plans)


def _under_one_name(node: Operation, outputs: Sequence[Tensor]) -> Sequence[Tensor | None]:
    """The outputs that are read, at their old positions on one node."""
    used = {0, *node.used()}
    if max(used) >= len(outputs):
        raise Refusal(f"its output {max(used)} is read, and no other op computes it")
    outputs = outputs[: max(used) + 1]
    if len(outputs) > 1 and node.op != "IdentityN":
        if any(v.node is not outputs[0].node or v.position != i for i, v in enumerate(outputs)):
            outputs = outputs_of("IdentityN", outputs)
        assert outputs[0].node
        outputs[0].node.stands_for = node
    return [value if position in used else None for position, value in enumerate(outputs)]
