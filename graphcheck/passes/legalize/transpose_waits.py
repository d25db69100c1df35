"""Moving control inputs off a Transpose that a target's optimizer would cancel."""

from __future__ import annotations

from graphcheck.checks.awaited_transposes import awaited_pairs
from graphcheck.passes.editing import redirect_waits
from graphcheck.passes.work import Work
from graphcheck.targets.facts import breaks_on_awaited_transposes


def wait_for_copies(work: Work) -> None:
    if not any(map(breaks_on_awaited_transposes, work.targets)):
        return
    main = work.graph.main
    awaited = awaited_pairs(main.having({"Transpose"}))
    for node in awaited:
        copy = main.add(f"{node.name}/done", "Identity", [node.out], T=node.attr("T").type)
        redirect_waits(node, copy)
    work.record("transpose-waits", "What waited for a Transpose waits for a copy of it.", awaited)
