"""TensorFlow's DataType numbers and the names that people know them by."""

from __future__ import annotations

from graphcheck.schema import POOL

_ENUM = POOL.FindEnumTypeByName("tensorflow.DataType")
_REF_OFFSET = 100
_PYTHON_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_NAMES: dict[int, str] = {
    value.number: _PYTHON_NAMES.get(value.name[3:].lower(), value.name[3:].lower())
    for value in _ENUM.values
    if value.number < _REF_OFFSET
}
BY_NAME = {name: number for number, name in _NAMES.items()}

INVALID = BY_NAME["invalid"]
FLOAT16, FLOAT32, FLOAT64 = BY_NAME["float16"], BY_NAME["float32"], BY_NAME["float64"]
BFLOAT16, BOOL, STRING = BY_NAME["bfloat16"], BY_NAME["bool"], BY_NAME["string"]
INT32, INT64, UINT8 = BY_NAME["int32"], BY_NAME["int64"], BY_NAME["uint8"]
RESOURCE, VARIANT = BY_NAME["resource"], BY_NAME["variant"]
FLOATS = frozenset({FLOAT16, BFLOAT16, FLOAT32, FLOAT64})

_NAMES_BY_ITEM_SIZE = {
    1: "bool int8 uint8 qint8 quint8",
    2: "float16 bfloat16 int16 uint16 qint16 quint16",
    4: "float32 int32 uint32 qint32",
    8: "float64 int64 uint64 complex64",
    16: "complex128",
}
_ITEM_SIZES = {
    **{number: 1 for number, name in _NAMES.items() if name.startswith("float8")},
    **{BY_NAME[n]: size for size, names in _NAMES_BY_ITEM_SIZE.items() for n in names.split()},
}


def is_ref(dtype: int) -> bool:
    return dtype > _REF_OFFSET


def base(dtype: int) -> int:
    return dtype - _REF_OFFSET if is_ref(dtype) else dtype


def as_ref(dtype: int) -> int:
    return base(dtype) + _REF_OFFSET


def name(dtype: int) -> str:
    """'float32', 'float32_ref', or 'dtype 77' for a number that the schema lacks."""
    known = _NAMES.get(base(dtype))
    if known is None:
        return f"dtype {dtype}"
    return f"{known}_ref" if is_ref(dtype) else known


def item_size(dtype: int) -> int | None:
    """Bytes an element, or None for strings and other types without a fixed size."""
    return _ITEM_SIZES.get(base(dtype))
