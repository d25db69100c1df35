"""Reading TensorProtos and shapes, without numpy."""

from __future__ import annotations

import math
import struct
from functools import cache
from typing import Any, NamedTuple

from graphcheck.ir import traits
from graphcheck.results.inspection import Shape
from graphcheck.schema import NodeDef, TensorProto, TensorShapeProto, dtypes

_VALUE_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "string": "string_val",
    "float16": "half_val",
    "bfloat16": "half_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "resource": "resource_handle_val",
    "variant": "variant_val",
}
_STRUCT_CODES = {
    "float32": "f",
    "float64": "d",
    "float16": "e",
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
}
_LAST_PRODUCER_WITH_EMPTY_AS_UNKNOWN = 21


class Storage(NamedTuple):
    """How a tensor is written down, whatever its values."""

    dtype: int
    sizes: tuple[int, ...] | None  # as written, so perhaps negative; None for an unknown rank
    listed: int  # values in the field of its dtype
    content_bytes: int
    skipped_bytes: int

    @property
    def elements(self) -> int:
        return math.prod(self.sizes or ())


def storage_of(tensor: TensorProto) -> Storage:
    shape, dtype = tensor.tensor_shape, tensor.dtype
    sizes = None if shape.unknown_rank else tuple([dim.size for dim in shape.dim[:]])
    listed = len(getattr(tensor, value_field(dtype)))
    return Storage(dtype, sizes, listed, len(tensor.tensor_content), skipped_bytes(tensor))


@cache
def value_field(dtype: int) -> str:
    """The repeated field that holds values of `dtype` when `tensor_content` does not."""
    return _VALUE_FIELDS.get(dtypes.name(dtype), "int_val")


def skipped_bytes(tensor: TensorProto) -> int:
    """The size of the values that a reader stepped over: graphcheck's one field in the schema."""
    return tensor.graphcheck_skipped_bytes  # type: ignore[attr-defined]


def shape_of(proto: TensorShapeProto) -> Shape | None:
    if proto.unknown_rank:
        return None
    return tuple([size if (size := dim.size) >= 0 else None for dim in proto.dim[:]])


def placeholder_shape(node: NodeDef, producer: int) -> Shape | None:
    if "shape" not in node.attr:
        return None
    shape = shape_of(node.attr["shape"].shape)
    if shape == () and node.op == "Placeholder":
        return None if producer <= _LAST_PRODUCER_WITH_EMPTY_AS_UNKNOWN else shape
    return shape


def recorded_shape(node: NodeDef, output: int) -> Shape | None:
    """What `_output_shapes` says, where that can be believed. -1 stands for a sole output."""
    record = node.attr.get("_output_shapes")
    shapes = record.list.shape if record else ()
    position = 0 if output < 0 and len(shapes) == 1 else output
    # Old releases recorded a loop variable's first shape, and unused outputs as scalars.
    is_doubtful = node.op in traits.MERGES or node.op.startswith("FusedBatchNorm")
    if is_doubtful or not 0 <= position < len(shapes):
        return None
    return shape_of(shapes[position]) or None


def element_count(tensor: TensorProto) -> int:
    return math.prod(dim.size for dim in tensor.tensor_shape.dim)


def small_values(tensor: TensorProto, most: int = 1024) -> list[Any] | None:
    """The flat values of a small, sound tensor of real numbers, booleans or bytes, else None."""
    count = element_count(tensor)
    code = _STRUCT_CODES.get(dtypes.name(tensor.dtype))
    if skipped_bytes(tensor) or not 0 <= count <= most:
        return None
    if code is None and tensor.dtype != dtypes.STRING:
        return None
    if content := tensor.tensor_content:
        if code is None or len(content) != struct.calcsize(f"<{count}{code}"):
            return None
        return list(struct.unpack(f"<{count}{code}", content))
    values = list(getattr(tensor, value_field(tensor.dtype))[:count])
    if tensor.dtype == dtypes.FLOAT16:
        values = [struct.unpack("<e", struct.pack("<H", bits & 0xFFFF))[0] for bits in values]
    # TensorFlow repeats the last value, or fills with zero where there is none.
    zero = struct.unpack(f"<{code}", bytes(struct.calcsize(f"<{code}")))[0] if code else b""
    return values + (values[-1:] or [zero]) * (count - len(values))


def const_values(node: NodeDef, most: int = 1024) -> list[Any] | None:
    if node.op != "Const" or "value" not in node.attr:
        return None
    return small_values(node.attr["value"].tensor, most)
