"""The constant evaluator: elementwise ops on Python numbers, exactly as the kernels compute."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Container, Sequence
from typing import Any

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Value
from graphcheck.ir.tensors import skipped_bytes, small_values, value_field
from graphcheck.schema import NodeDef, TensorProto, dtypes

Scalar = bool | int | float

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "RealDiv": operator.truediv,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Maximum": max,
    "Minimum": min,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "LogicalNot": operator.not_,
    "LogicalAnd": lambda a, b: bool(a and b),
    "LogicalOr": lambda a, b: bool(a or b),
    "Cast": lambda x: x,
}
EVALUATED = frozenset({*_OPERATIONS, "Select", "SelectV2"})
_FLOAT_CODES = {dtypes.FLOAT16: "e", dtypes.FLOAT32: "f", dtypes.FLOAT64: "d"}
_INTEGER_RANGES = {
    dtypes.BY_NAME[f"{sign}int{bits}"]: range(low, low + 2**bits)
    for bits in (8, 16, 32, 64)
    for sign, low in (("u", 0), ("", -(2 ** (bits - 1))))
}


def evaluate(node: NodeDef, operands: Sequence[Scalar | None]) -> Scalar | None:
    """One element of the result of a node in `EVALUATED`. None is "unknown", in and out."""
    op = node.op
    if op.startswith("Select"):
        is_known = len(operands) == 3 and operands[0] is not None
        return operands[1 if operands[0] else 2] if is_known else None
    if op in ("LogicalAnd", "LogicalOr") and (decisive := op == "LogicalOr") in operands:
        return decisive
    if any(operand is None or operand != operand for operand in operands):
        return None
    try:
        result = _OPERATIONS[op](*operands)
        if isinstance(result, bool) and op != "Cast":
            return result
        dtype = node.attr.get("DstT" if op == "Cast" else "T")
        if dtype is None or (op == "RealDiv" and dtype.type not in _FLOAT_CODES):
            return None
        return as_dtype(result, dtype.type)
    except (ArithmeticError, TypeError, ValueError):
        return None


def fill_of(value: Value, through: Container[str] = traits.FORWARDERS) -> Scalar | None:
    """The one number that a constant of any size is filled with, behind the ops `through`."""
    source = walk.origin(value, through).node
    source = walk.origin(source.input(1), through).node if source.op == "Fill" else source
    tensor = source.attr("value").tensor
    if source.op != "Const" or skipped_bytes(tensor):
        return 0 if source.op == "ZerosLike" else None
    field, content = value_field(tensor.dtype), tensor.tensor_content
    numbers, size = getattr(tensor, field), dtypes.item_size(tensor.dtype)
    if not (any(numbers) or content.strip(b"\0")):
        return 0
    if not size or len({*numbers}) > 1 or content[size:] != content[:-size]:
        return None
    first = TensorProto(dtype=tensor.dtype, tensor_content=content[:size], **{field: numbers[:1]})
    return (small_values(first) or [None])[0]


def as_dtype(number: Scalar, dtype: int) -> Scalar | None:
    """As a tensor of `dtype` holds it; None where it would wrap round, or for another dtype."""
    if dtype == dtypes.BOOL:
        return bool(number)
    if code := _FLOAT_CODES.get(dtype):
        return float(struct.unpack(code, struct.pack(code, number))[0])
    if dtype == dtypes.BFLOAT16:
        return float(number) if number in (0, 1) else None
    return int(number) if int(number) in _INTEGER_RANGES.get(dtype, ()) else None
