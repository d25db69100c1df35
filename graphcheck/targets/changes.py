"""How ops differ between releases, in words."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from graphcheck.errors import UsageError
from graphcheck.schema import OpDef, dtypes
from graphcheck.schema.attrs import value_text
from graphcheck.targets import catalog
from graphcheck.targets.target import Op, Target
from graphcheck.text import did_you_mean


@dataclass(frozen=True)
class Era:
    """A run of releases over which an op stays the same."""

    releases: list[str]
    signature: str | None  # None where the op is absent
    changes: list[str]  # since the era before


@dataclass(frozen=True)
class TargetChanges:
    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]
    behaviour: dict[str, tuple[object, object]]


def op_history(name: str) -> list[Era]:
    ops = catalog.history(name)
    if not any(ops):
        raise UsageError(
            f"No release in the catalog has an op named {name!r}.",
            did_you_mean(name, catalog.op_names()) or "It may be a custom op.",
        )
    eras: list[Era] = []
    for version, old, op in zip(catalog.versions(), (ops[0], *ops), ops, strict=False):
        if (changes := op_changes(old, op)) or not eras:
            eras.append(Era([], signature_text(op) if op else None, changes))
        eras[-1].releases.append(version)
    return eras


def difference(old: Target, new: Target) -> TargetChanges:
    before, after = ({name for name in t.op_names() if t.op(name)} for t in (old, new))
    changes = {name: op_changes(old.op(name), new.op(name)) for name in sorted(before & after)}
    results = {name: (old.probes.get(name), new.probes.get(name)) for name in new.probes}
    return TargetChanges(
        added=sorted(after - before),
        removed=sorted(before - after),
        changed={name: found for name, found in changes.items() if found},
        behaviour={
            name: (a, b)
            for name, (a, b) in results.items()
            if a != b and not isinstance(a or b, list)
        },
    )


def signature_text(op: Op) -> str:
    definition = op.definition
    attrs = ", ".join(
        f"{attr.name}={value_text(attr.default_value)}"
        if attr.HasField("default_value")
        else attr.name
        for attr in definition.attr
    )
    text = f"({_args_text(definition.input_arg)}) -> ({_args_text(definition.output_arg)})"
    return text + (f"  attrs: {attrs}" if attrs else "") + ("  (tf.contrib)" * op.contrib)


def op_changes(old: Op | None, new: Op | None) -> list[str]:
    if old is new:
        return []
    if old is None or new is None:
        return ["added" if new else "removed"]
    changes = _definition_changes(old.definition, new.definition)
    if old.contrib != new.contrib:
        changes.append("moved into tf.contrib" if new.contrib else "moved out of tf.contrib")
    if old.kernels is not None and new.kernels is not None:
        changes += _set_changes("CPU kernels", _cpu_types(old), _cpu_types(new))
    return changes


def _definition_changes(old: OpDef, new: OpDef) -> list[str]:
    before, after = ({attr.name: attr for attr in op.attr} for op in (old, new))
    changes = [f"attr {name} added" for name in after if name not in before]
    changes += [f"attr {name} removed" for name in before if name not in after]
    for name in (name for name in after if name in before):
        changes += _attr_changes(before[name], after[name])
    for side in ("input", "output"):
        was, now = (_args_text(getattr(op, f"{side}_arg")) for op in (old, new))
        if was != now:
            changes.append(f"{side}s ({was}) became ({now})")
    if old.deprecation.version != new.deprecation.version:
        version = new.deprecation.version
        changes.append(f"refused from GraphDef version {version}" if version else "undeprecated")
    return changes


def _attr_changes(old: Any, new: Any) -> list[str]:
    changes = []
    if old.HasField("allowed_values") != new.HasField("allowed_values"):
        limit = "now" if new.HasField("allowed_values") else "no longer"
        changes.append(f"attr {new.name} is {limit} limited to a list of values")
    else:
        changes += _set_changes(f"values of {new.name}", _allowed(old), _allowed(new))
    if old.default_value != new.default_value:
        default = value_text(new.default_value) if new.HasField("default_value") else "nothing"
        changes.append(f"attr {new.name} defaults to {default}")
    if (old.type, old.minimum) != (new.type, new.minimum):
        changes.append(f"attr {new.name} is a {new.type} with minimum {new.minimum}")
    return changes


def _set_changes(subject: str, old: set[str], new: set[str]) -> list[str]:
    parts = (("gain", new - old), ("lose", old - new))
    return [f"{subject} {verb} {', '.join(sorted(items))}" for verb, items in parts if items]


def _allowed(attr: Any) -> set[str]:
    values = attr.allowed_values.list
    return {*map(dtypes.name, values.type), *(text.decode() for text in values.s)}


def _cpu_types(op: Op) -> set[str]:
    found = set()
    for kernel in op.kernels or ():
        if kernel.device != "GPU" and not kernel.label:
            typed = {f"{a}={dtypes.name(t)}" for a, types in kernel.constraints for t in types}
            found |= typed or {"any dtype"}
    return found


def _args_text(args: Iterable[Any]) -> str:
    def text(arg: Any) -> str:
        dtype = arg.type_attr or arg.type_list_attr or dtypes.name(arg.type)
        count = f"{arg.number_attr}*" if arg.number_attr else ""
        return f"{arg.name}: {count}{'ref ' * arg.is_ref}{dtype}"

    return ", ".join(map(text, args))
