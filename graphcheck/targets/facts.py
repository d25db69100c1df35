"""What the catalog as a whole says about an op or an attr, whichever release is the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from graphcheck.schema import AttrValue, OpDef
from graphcheck.targets import catalog
from graphcheck.targets.target import Op, Target
from graphcheck.versions import TENSORFLOW, line_of


@cache
def newest_definition(op: str) -> OpDef | None:
    for target in reversed(catalog.releases()):
        if found := target.op(op, contrib=True):
            return found.definition
    return None


def op_lookup(targets: Sequence[Target]) -> Callable[[str], OpDef | None]:
    """The newest release that has an op defines it; failing that, a target with custom ops."""
    return lambda op: (
        newest_definition(op) or next(filter(None, (t.op_def(op) for t in targets)), None)
    )


@cache
def first_defaults(op: str) -> dict[str, AttrValue]:
    """Each attr's first default, which is what releases without the attr compute."""
    found: dict[str, AttrValue] = {}
    for version in {id(v.definition): v.definition for v in catalog.history(op) if v}.values():
        for attr in version.attr:
            if attr.HasField("default_value"):
                found.setdefault(attr.name, attr.default_value)
    return found


def releases_with(op: str, holds: Callable[[Op], bool] | None = None) -> list[str]:
    """The releases that have `op` outside tf.contrib, in a form for which `holds` is true."""
    ops = catalog.history(op)
    good = {
        found for found in set(ops) if found and not found.contrib and (not holds or holds(found))
    }
    return [
        version for version, found in zip(catalog.versions(), ops, strict=True) if found in good
    ]


@cache
def releases_with_attr(op: str, attr: str) -> list[str]:
    return releases_with(op, lambda found: attr in attrs_of(found.definition))


def releases_where(holds: Callable[[Target], object]) -> list[str]:
    return [target.version for target in catalog.releases() if holds(target)]


def breaks_on_awaited_transposes(target: Target) -> bool:
    """Seen in 1.4.0 and 1.4.1, not in 1.3 or 1.5. No probe records it: it reads stray memory."""
    return target.family == TENSORFLOW and line_of(target.version) == "1.4"


_attrs_by_definition: dict[int, tuple[OpDef, dict[str, OpDef.AttrDef]]] = {}


def attrs_of(definition: OpDef) -> dict[str, OpDef.AttrDef]:
    """The AttrDefs of one of a target's definitions, by name."""
    entry = _attrs_by_definition.get(id(definition))
    if entry is None:
        attrs = {attr.name: attr for attr in definition.attr}
        entry = _attrs_by_definition[id(definition)] = (definition, attrs)  # keeps the id taken
    return entry[1]
