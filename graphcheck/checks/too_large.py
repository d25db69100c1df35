from __future__ import annotations

from collections.abc import Iterator

from graphcheck import limits
from graphcheck.checks.objection import Objection
from graphcheck.checks.rule import Rule
from graphcheck.checks.subject import Subject, same_for_all_targets
from graphcheck.schema import dtypes
from graphcheck.text import size_text

_OLD_READERS_BYTES = 2**30
_BEYOND_ANY_MEMORY = 2**46


@same_for_all_targets
def check(subject: Subject) -> Iterator[Objection]:
    model = subject.model
    if model.format == "graphdef" and model.size_bytes > _OLD_READERS_BYTES:
        message = (
            f"The file is {size_text(model.size_bytes)}; the C++ reader of 1.x stops at 1 GiB."
        )
        yield Objection("warning", "load", message, "Load it from Python, or use a SavedModel.")
    stored = sum(t.size_bytes for t in model.checkpoint.tensors.values()) if model.checkpoint else 0
    if stored > limits.MESSAGE_BYTES:
        message = f"The variables take {size_text(stored)}, and a frozen graph holds under 2 GiB."
        fix = "Keep it as a SavedModel, unless the outputs need only part of the variables."
        yield Objection("note", "load", message, fix)
    for nodes, storage in subject.constants:
        size = storage.elements * (dtypes.item_size(storage.dtype) or 1)
        if size > limits.TENSOR_BYTES and subject.place(nodes[0]).runs:
            message = f"A Const expands to {size_text(min(size, 2**63))} in memory."
            problem = Objection("warning", "run", message, "Check its shape.", nodes, "Const")
            yield problem._replace(severity="error") if size > _BEYOND_ANY_MEMORY else problem


RULE = Rule(
    "too-large",
    "structure",
    "The graph, or one tensor in it, is too large to load.",
    """A protobuf message holds under 2 GiB, so a model with more weights than that cannot be
frozen, and the C++ file reader of 1.x stops at 1 GiB. A Const can also declare a shape far larger
than the values that it stores: that is a warning above 2 GiB, and an error where no machine could
hold it.""",
    check,
)
