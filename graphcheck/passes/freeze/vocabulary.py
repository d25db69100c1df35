"""A vocabulary file, read as InitializeTableFromTextFile reads it."""

from __future__ import annotations

from typing import Any

from graphcheck.errors import InputError
from graphcheck.ir.build import small_tensor
from graphcheck.ir.graph import Node
from graphcheck.schema import TensorProto, dtypes

_WHOLE_LINE, _LINE_NUMBER = -2, -1


def read_vocabulary(
    data: bytes, name: str, initializer: Node, key_dtype: int, value_dtype: int
) -> tuple[TensorProto, TensorProto]:
    """The keys and the values."""
    attr = initializer.attr
    size, delimiter, offset = attr("vocab_size").i, attr("delimiter").s, attr("offset").i
    lines = data.replace(b"\r", b"").split(b"\n")
    if not lines[-1]:
        lines.pop()
    if len(lines) < size:
        raise _bad(name, f"has {len(lines):,} lines, and the model expects {size:,}")
    lines = lines if size < 0 else lines[:size]
    if b"" in lines:
        raise _bad(name, f"has an empty line {lines.index(b'') + 1}, which TensorFlow rejects")

    def column(index: int, dtype: int) -> TensorProto:
        values: list[Any] = []
        try:
            for number, line in enumerate(lines):
                if index == _LINE_NUMBER:
                    values.append(number + offset)
                    continue
                text = line if index == _WHOLE_LINE else line.split(delimiter[:1])[index]
                values.append(_parsed(text, dtype, offset))
            return small_tensor(values, dtype)
        except (IndexError, ValueError, TypeError):
            where = f"on line {len(values) + 1}" if len(values) < len(lines) else "in range"
            raise _bad(name, f"has no {dtypes.name(dtype)} in column {index} {where}") from None

    return column(attr("key_index").i, key_dtype), column(attr("value_index").i, value_dtype)


def _parsed(text: bytes, dtype: int, offset: int) -> Any:
    if dtype == dtypes.STRING:
        return text
    if b"_" in text:  # Python would take it for a separator
        raise ValueError
    if dtype in dtypes.FLOATS:
        return float(text)
    return int(text) + (offset if dtype == dtypes.INT32 else 0)  # as TensorFlow has it


def _bad(name: str, problem: str) -> InputError:
    return InputError(
        f"The vocabulary {name} {problem}.", "Use the file that the model was built on."
    )
