"""Keras marks a function for XLA only to get groups on a CPU, which the rewrite then supplies.

Leaving the groups to XLA is no way out: in 2.4 it is several times slower, and fails after
`tf.saved_model.load`. Leaving it the split ones takes minutes.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

from graphcheck.checks.limits import LIMITS
from graphcheck.checks.operands import Operands
from graphcheck.checks.subject import Subject
from graphcheck.ir import walk
from graphcheck.ir.graph import Node
from graphcheck.passes.work import Work
from graphcheck.targets.target import Target

_MARK = "_XlaMustCompile"


def drop_marks(work: Work) -> None:
    marked = {
        scope: own
        for scope, calls in walk.callers(work.graph).items()
        if (own := [call for call in calls if call.attr(_MARK).b])
    }
    if not marked:
        return
    subject = work.subject()
    split = [s for s in marked if any(_relies_on_xla(n, subject, work.targets) for n in s.nodes)]
    for scope in split:
        calls = marked[scope]
        assert scope.function
        scope.function = deepcopy(scope.function)  # the source's graph shares it
        scope.function.attr.pop(_MARK, None)
        for call in calls:
            call.set_attrs(**{_MARK: None})
        work.record("xla-marks", "A call lost its mark for XLA, as its groups are split.", calls)


def _relies_on_xla(node: Node, subject: Subject, targets: Sequence[Target]) -> bool:
    """Whether it meets a limit of some target's own kernel that XLA may lift."""
    return any(
        any(map(limit.holds_in, targets)) and limit.stops(Operands(node, subject))
        for limit in LIMITS.get(node.op, ())
        if limit.compiled_probe
    )
