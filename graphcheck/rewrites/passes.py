"""The whole-graph passes, in the order in which they run before the node-by-node rewrites.

A pass is a function `(work: Adaptation) -> None`. It edits `work.graph` in place, only where one
of `work.targets` needs that, and calls `work.record` for every edit. What it cannot keep exact it
leaves whole and reports with `work.block`. It may emit any op that some catalog release has
(AddV2, SelectV2): the node-by-node rewrites carry those on to the targets.
"""

from __future__ import annotations

from typing import NamedTuple


class Pass(NamedTuple):
    name: str  # what its changes are recorded under
    summary: str  # one sentence, for docs/rewrites.md
    entry: str  # "module:function" under graphcheck.rewrites, imported only when it is to run
    ops: tuple[str, ...] = ()  # it runs only on a graph with one of these ops; () for any graph
    rules: tuple[str, ...] = ()  # the ids of the findings that it can remove, if not about `ops`


PASSES: tuple[Pass, ...] = ()
