"""Moving control inputs off a Transpose that a target's optimizer would cancel."""

from __future__ import annotations

from graphcheck.checks.awaited_transposes import awaited_pairs
from graphcheck.passes.editing import Beside, redirect_waits
from graphcheck.passes.work import Work
from graphcheck.targets.facts import breaks_on_awaited_transposes


def wait_for_copies(work: Work) -> None:
    if not any(map(breaks_on_awaited_transposes, work.targets)):
        return
    awaited = awaited_pairs(work.graph.main.having({"Transpose"}))
    for node in awaited:
        redirect_waits(node, Beside(node).copy("done", node.out, node.attr("T").type).node)
    work.record("transpose-waits", "What waited for a Transpose waits for a copy of it.", awaited)
