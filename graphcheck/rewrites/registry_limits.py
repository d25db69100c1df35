"""Why a target's registry of ops and kernels rejects a node."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from graphcheck.rewrites.definitions import defaults
from graphcheck.rewrites.expression import Node
from graphcheck.schema import AttrValue, dtypes
from graphcheck.targets import catalog
from graphcheck.targets.target import Kernel, Target

_RUN_WITHOUT_KERNEL = ("AccumulateNV2", "ParallelConcat")


def rejections(
    node: Node, spare: Collection[str], target: Target, producer: int
) -> Iterator[tuple[str, str]]:
    """Subjects and clauses. The attrs in `spare` can be dropped, so they do not count."""
    op = target.op(node.op, contrib=True)
    if op is None:
        yield "op", f"has no op {node.op}"
        return
    definition = op.definition
    if definition.HasField("deprecation") and producer >= definition.deprecation.version:
        yield "op", f"has removed {node.op}"
        return
    declared = {attr.name: attr for attr in definition.attr}
    for name in node.attrs:
        if name not in declared and name not in spare:
            if not target.does("ignores_unknown_attr") or _ever_known(node.op, name):
                yield name, f"has no attribute '{name}' on {node.op}"
    values = {**defaults(node.op), **node.attrs}
    for name, attr in declared.items():
        if name in values and (value := _disallowed(attr, values[name])):
            yield name, f"does not allow {value} for '{name}' of {node.op}"
    values = {name: value for name, value in values.items() if name in declared}
    if op.kernels is not None and node.op not in _RUN_WITHOUT_KERNEL:
        if not any(_serves(kernel, values) for kernel in op.kernels):
            types = [f"{k}={dtypes.name(v.type)}" for k, v in values.items() if v.HasField("type")]
            yield "kernel", f"has no CPU kernel for {node.op} {' '.join(sorted(types))}".strip()


def _ever_known(op: str, name: str) -> bool:
    return any(attr.name == name for v in catalog.history(op) if v for attr in v.definition.attr)


def _disallowed(attr: Any, value: AttrValue) -> str | None:
    allowed = attr.allowed_values.list
    if allowed.type:
        return next((dtypes.name(t) for t in _types(value) if t not in allowed.type), None)
    if allowed.s and value.HasField("s") and value.s not in allowed.s:
        return value.s.decode(errors="replace")
    return None


def _types(value: AttrValue) -> list[int]:
    return [value.type] if value.HasField("type") else list(value.list.type)


def _serves(kernel: Kernel, values: Mapping[str, AttrValue]) -> bool:
    return (
        kernel.device != "GPU"
        and not kernel.label
        and all(
            name in values and allowed.issuperset(_types(values[name]))
            for name, allowed in kernel.constraints
        )
    )
