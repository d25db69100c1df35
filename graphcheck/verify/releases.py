"""Choosing the real TensorFlows in which to run a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphcheck.checks.judge import check_graph
from graphcheck.schema import GraphDef
from graphcheck.targets import catalog
from graphcheck.targets.live import interpreter_for
from graphcheck.targets.target import Target


def releases_that_run(graph: GraphDef, fetches: Sequence[str], installed: bool) -> Iterator[Target]:
    """The releases predicted to run `graph`, newest first: those at hand, or the others."""
    for release in reversed(catalog.releases()):
        if (interpreter_for(release) is not None) == installed:
            findings = check_graph(graph, release, fetches)
            if all(f.severity != "error" or f.rule == "not-frozen" for f in findings):
                yield release
