"""What the catalog as a whole knows about an op, whichever release is the target."""

from __future__ import annotations

from functools import cache

from graphcheck.schema import AttrValue, OpDef
from graphcheck.targets import catalog


@cache
def definition(op: str) -> OpDef | None:
    """The op as the newest release that has it defines it."""
    for target in reversed(catalog.releases()):
        if found := target.op(op, contrib=True):
            return found.definition
    return None


@cache
def defaults(op: str) -> dict[str, AttrValue]:
    """Each attr's first default, which is what releases without the attr compute."""
    found: dict[str, AttrValue] = {}
    for version in {id(v.definition): v.definition for v in catalog.history(op) if v}.values():
        for attr in version.attr:
            if attr.HasField("default_value"):
                found.setdefault(attr.name, attr.default_value)
    return found


def same_value(one: AttrValue, other: AttrValue) -> bool:
    """Old writers leave an empty list unset."""
    return bool(one == other) or (_is_empty(one) and _is_empty(other))


def _is_empty(value: AttrValue) -> bool:
    kind = value.WhichOneof("value")
    return kind is None or (kind == "list" and not value.list.ListFields())
