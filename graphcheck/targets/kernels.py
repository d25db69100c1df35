"""A release's kernel list, reduced to the short text that `Target` reads."""

from __future__ import annotations

import re
from collections import defaultdict

from google.protobuf import text_format

from graphcheck.schema import KernelList

_DEVICES = ("CPU", "DEFAULT", "GPU")
_LOGGED_KERNEL = re.compile(r"OpKernel \('(.*)'\)")
_Constraints = tuple[tuple[str, frozenset[int]], ...]


def read_kernels(data: bytes, kind: str) -> dict[str, str]:
    """The kernels of each op, from a serialized KernelList or from TensorFlow's log of them."""
    if kind == "proto":
        kernels = KernelList.FromString(data)
    else:
        kernels = KernelList()
        for text in _LOGGED_KERNEL.findall(data.decode(errors="replace")):
            text_format.Parse(text, kernels.kernel.add())  # type: ignore[type-var, unused-ignore]
    groups: dict[tuple[str, str, str], set[_Constraints]] = defaultdict(set)
    for kernel in kernels.kernel:
        if kernel.device_type in _DEVICES:
            allowed: dict[str, frozenset[int]] = {}
            for constraint in kernel.constraint:
                types = frozenset(constraint.allowed_values.list.type)
                allowed[constraint.name] = allowed.get(constraint.name, types) & types
            label = re.sub(r"[\s;]", "_", kernel.label)
            groups[kernel.op, kernel.device_type, label].add(tuple(sorted(allowed.items())))
    texts: dict[str, list[str]] = defaultdict(list)
    for (op, device, label), group in groups.items():
        texts[op] += [_as_text(device, label, constraints) for constraints in _merged(group)]
    return {op: " ".join(sorted(lines)) for op, lines in texts.items()}


def _merged(group: set[_Constraints]) -> set[_Constraints]:
    """Join the kernels that differ in one attr only; the set of accepted nodes stays the same."""
    for attr in sorted({name for constraints in group for name, _ in constraints}):
        joined: dict[_Constraints, frozenset[int]] = defaultdict(frozenset)
        untouched = set()
        for constraints in group:
            rest = dict(constraints)
            if attr in rest:
                types = rest.pop(attr)
                joined[tuple(rest.items())] |= types
            else:
                untouched.add(constraints)
        group = untouched | {tuple(sorted([*o, (attr, types)])) for o, types in joined.items()}
    return group


def _as_text(device: str, label: str, constraints: _Constraints) -> str:
    parts = (f"{attr}={','.join(map(str, sorted(types)))}" for attr, types in constraints)
    return ";".join([device, label, *parts])
