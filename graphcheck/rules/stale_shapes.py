from __future__ import annotations

from collections.abc import Iterator

from graphcheck.rules.connections import misfits
from graphcheck.rules.rule import Problem, Rule
from graphcheck.rules.subject import Subject
from graphcheck.rules.wording import REEXPORT
from graphcheck.targets.target import Target

FIX = f"Remove the recorded shapes, as {REEXPORT} does. They play no part in the results."


def check(subject: Subject, target: Target) -> Iterator[Problem]:
    for kind, site, message in misfits(subject, target):
        if kind == "shapes":
            yield Problem(
                "error", "import", message, FIX, site.nodes, site.use.op, "_output_shapes"
            )


RULE = Rule(
    "stale-shapes",
    "structure",
    "The shapes recorded in the file contradict the ones that TensorFlow infers.",
    """Many files record each node's shapes in `_output_shapes`, and the importer rejects a node
whose record disagrees with its own inference. Records go stale when a graph is edited or when an
op's shape function changes, which is why many 1.x `.meta` files do not import in 2.x.

A record with too few shapes is found statically. Contradictions need `--confirm`.""",
    check,
)
