from __future__ import annotations

from collections.abc import Iterator

from graphcheck.checks.objection import Objection
from graphcheck.checks.places import Place
from graphcheck.checks.rule import Rule
from graphcheck.checks.subject import Subject
from graphcheck.checks.wording import DAMAGED
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import Storage
from graphcheck.schema import dtypes
from graphcheck.targets.target import Target

_NEGATIVE = "A Const's shape is not fully known."


def check(subject: Subject, target: Target) -> Iterator[Objection]:
    for nodes, message in subject.remembered(_faults, lambda: list(_faults(subject))):
        place = subject.place(nodes[0])
        at_import = message == _NEGATIVE and not target.does("skips_negative_const_off_path")
        if at_import and place in (Place.PATH, Place.IDLE):
            yield Objection("error", "import", message, DAMAGED, nodes, "Const", "value")
        elif place.runs:
            yield Objection("error", "run", message, DAMAGED, nodes, "Const", "value")
        else:
            message += " The outputs do not need it."
            yield Objection("warning", "run", message, DAMAGED, nodes, "Const", "value")


def _faults(subject: Subject) -> Iterator[tuple[list[Node], str]]:
    for nodes, stored in subject.constants:
        dtype = nodes[0].kind.attrs.get("dtype")
        if dtype and dtype.type and (message := _fault(stored, dtype.type)):
            yield nodes, message


def _fault(stored: Storage, dtype: int) -> str | None:
    if stored.sizes is None or min(stored.sizes, default=0) < 0:
        return _NEGATIVE
    if stored.dtype != dtype:
        return f"A {dtypes.name(dtype)} Const holds a {dtypes.name(stored.dtype)} tensor."
    if stored.skipped_bytes and stored.listed:
        return None  # a list of values, which may be of any length
    held = stored.skipped_bytes or stored.content_bytes
    needed = stored.elements * (dtypes.item_size(dtype) or 0)
    if held and needed and held != needed:
        return f"A Const of shape {list(stored.sizes)} needs {needed:,} bytes and holds {held:,}."
    return None


RULE = Rule(
    "bad-const",
    "structure",
    "A constant's bytes, dtype and shape do not agree.",
    """This is "Cannot parse tensor from proto". Releases up to 1.8 may abort the process instead.
The file was cut, corrupted or written by a faulty tool, and the lost values cannot be
recovered from it.""",
    check,
)
