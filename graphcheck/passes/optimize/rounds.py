"""`--optimize`: each step gives the others work, so they take turns until nothing changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphcheck import progress
from graphcheck.ir import traits, walk
from graphcheck.passes.freeze.branches import remove_dead_branches
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.lower.inline import inline_all
from graphcheck.passes.optimize.edges import remove_controls, remove_identities
from graphcheck.passes.optimize.folding import Folder
from graphcheck.passes.optimize.merging import merge_duplicates
from graphcheck.passes.optimize.purity import has_effect
from graphcheck.passes.optimize.scales import fold_scales
from graphcheck.passes.optimize.shapes import fold_shapes
from graphcheck.passes.optimize.simplifying import simplify

_MOST_ROUNDS = 6


def optimize(work: Freezing) -> None:
    progress.step("Optimising")
    inline_all(work)
    if work.worker:
        work.weights.read_into(work.graph, work.worker)
    else:
        work.warn("Constants were not folded, as that takes running a TensorFlow.")
    _take_turns(work, [_remove_dead_branches, fold_scales])


def tidy(work: Freezing) -> None:
    """After legalisation, whose rewrites leave arithmetic on shapes. It adds only constants."""
    if not work.blockers:
        _take_turns(work, [])


def _take_turns(work: Freezing, more: Sequence[Callable[[Freezing], None]]) -> None:
    steps = [remove_controls, remove_identities, fold_shapes, Folder().fold, simplify, *more]
    for _ in range(_MOST_ROUNDS):
        before = work.graph.edits
        for step in (*steps, merge_duplicates):
            edits = work.graph.edits
            step(work)
            if work.graph.edits != edits:
                _prune(work)
        if work.graph.edits == before:
            return


def _remove_dead_branches(work: Freezing) -> None:
    merges = work.graph.main.having(traits.MERGES)
    if not any(merge.output(1).uses for merge in merges):  # which of its inputs ran
        remove_dead_branches(work)


def _prune(work: Freezing) -> None:
    for scope in work.graph.functions.values():
        scope.keep(walk.needed([scope.returns, *filter(has_effect, scope.nodes)]))
    work.prune()
