"""The same op on other dtypes, between casts."""

from __future__ import annotations

from graphcheck.ir.build import type_attr
from graphcheck.ir.signature import input_types
from graphcheck.passes.legalize.expression import Operation, Tensor, const
from graphcheck.passes.legalize.nodes.sizes import cast, clamped
from graphcheck.passes.legalize.table import INDEX_ATTRS
from graphcheck.schema import dtypes
from graphcheck.targets.facts import first_defaults, newest_definition

_INT32_LIMIT = 2**31 - 1
# Each of these dtypes fits the wider one, and its arithmetic is the wider one's, cut back.
_WIDER = {
    **{dtypes.BY_NAME[name]: dtypes.INT32 for name in ("int8", "uint8", "int16", "uint16", "bool")},
    dtypes.BY_NAME["uint32"]: dtypes.INT64,
    dtypes.FLOAT16: dtypes.FLOAT32,
    dtypes.BFLOAT16: dtypes.FLOAT32,
}


def index_types(node: Operation) -> list[Tensor] | None:
    usual = first_defaults(node.op)
    types = {
        name: usual[name].type if name in usual else dtypes.INT32
        for name in INDEX_ATTRS[node.op].split()
    }
    types = {name: dtype for name, dtype in types.items() if node.get(name) != dtype}
    return _retyped(node, types) if types else None


def widened(node: Operation) -> list[Tensor] | None:
    name = "Tparams" if "Tparams" in node.attrs else "T"
    wider = _WIDER.get(node.get(name))
    if node.op == "ReverseV2" and wider == dtypes.INT64:
        return None  # Grappler in 2.4 moves the cast past it, and then fails
    return _retyped(node, {name: wider}) if wider else None


def _retyped(node: Operation, types: dict[str, int]) -> list[Tensor]:
    attrs = {**node.attrs, **{name: type_attr(dtype) for name, dtype in types.items()}}
    op_def = newest_definition(node.op)
    assert op_def
    inputs = map(_converted, node.inputs, input_types(op_def, attrs) or ())
    new = Operation(node.op, list(inputs), attrs)
    return [
        cast(value, old.dtype) for value, old in zip(new.outputs(), node.outputs(), strict=True)
    ]


def _converted(x: Tensor, dtype: int) -> Tensor:
    if (x.dtype, dtype) != (dtypes.INT64, dtypes.INT32):
        return cast(x, dtype)
    # Clamped, because converters write the largest int64 for "to the end".
    if x.values is not None and x.shape is not None:
        values = [max(-_INT32_LIMIT, min(value, _INT32_LIMIT)) for value in x.values]
        return const(values, dtype, [size or 0 for size in x.shape])
    return cast(clamped(x, -_INT32_LIMIT, _INT32_LIMIT), dtype)
