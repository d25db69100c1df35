"""The definition of any op that a graph may hold, whichever release wrote it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from graphcheck.graph.bodies import OpLookup, with_library
from graphcheck.schema import GraphDef, OpDef
from graphcheck.targets.target import Target


def op_lookup(graph: GraphDef, targets: Sequence[Target] = ()) -> OpLookup:
    """The graph's functions, then the newest release with the op, then the targets' own ops."""

    @cache
    def lookup(name: str) -> OpDef | None:
        from graphcheck.targets.catalog import releases

        for target in (*reversed(releases()), *targets):
            if op := target.op(name, contrib=True):
                return op.definition
        return None

    return with_library(graph, lookup)
