"""An op with one set of attrs. A graph has few kinds, so each is judged once for all its nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphcheck.schema import AttrValue, dtypes

_LABEL = "_kernel"


class Kind:
    """Of the attrs that start with `_`, it keeps only `_kernel`. A Const's tensor is any one's."""

    def __init__(self, op: str, attrs: Mapping[str, AttrValue], device: str) -> None:
        self.op = op
        self.attrs = {key: attrs[key] for key in sorted(attrs) if key[0:1] != "_" or key == _LABEL}
        self.is_colocated = "_class" in attrs
        shapes = attrs.get("_output_shapes")
        self.recorded_outputs = None if shapes is None else len(shapes.list.shape)
        self.device = device
        self.types: dict[str, tuple[int, ...]] = {  # the dtypes in each attr that holds any
            key: (value.type,) if value.type else tuple(value.list.type)
            for key, value in self.attrs.items()
            if value.type or value.list.type
        }
        self.dtypes = {dtypes.base(dtype) for types in self.types.values() for dtype in types}
        self.functions = [name for value in self.attrs.values() for name in functions_in(value)]


class Kinds:
    """Equal kinds are one object, so identity is a cache key."""

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Kind] = {}

    def of(self, op: str, attrs: Mapping[str, AttrValue], device: str = "") -> Kind:
        parts: list[Any] = [op, device]
        for key in sorted(attrs):
            if key == "value" and op == "Const":
                parts.append(attrs[key].WhichOneof("value"))
            elif key[:1] != "_" or key == _LABEL:
                parts += (key, attrs[key].SerializeToString(deterministic=True))
            elif key == "_output_shapes":
                parts.append(len(attrs[key].list.shape))
            elif key == "_class":
                parts.append(key)
        identity = tuple(parts)
        kind = self._known.get(identity)
        if kind is None:
            kind = self._known[identity] = Kind(op, attrs, device)
        return kind


def functions_in(value: AttrValue) -> list[str]:
    """The names of the functions that an attr refers to."""
    names = []
    pending = [value]
    while pending:
        value = pending.pop()
        for function in [value.func] if value.HasField("func") else value.list.func:
            names.append(function.name)
            pending.extend(function.attr.values())
    return names
