"""Protobuf's wire format, read in place from a file of any size."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import IO, NamedTuple

VARINT, FIXED64, LENGTH, GROUP_START, GROUP_END, FIXED32 = range(6)
_LONGEST_HEADER = 20


class DamagedError(Exception):
    """Bytes that do not follow their format. The caller knows the file, and words the message."""


class TruncatedError(DamagedError):
    """The data ends before something that it announced."""


class Source:
    """Random access to a seekable file. Not mmap, whose pages would count as our memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = file.seek(0, io.SEEK_END)

    @classmethod
    def of(cls, data: bytes) -> Source:
        return cls(io.BytesIO(data))

    def read(self, start: int, count: int) -> bytes:
        """Up to `count` bytes: fewer where the file ends."""
        if not 0 <= start < self.size or count <= 0:
            return b""
        self.file.seek(start)
        return self.file.read(min(count, self.size - start))

    def read_exactly(self, start: int, count: int) -> bytes:
        if start + count > self.size or len(data := self.read(start, count)) != count:
            raise TruncatedError
        return data


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int  # of the payload
    end: int


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The value, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise TruncatedError if position + 10 > len(data) else DamagedError


def varint(value: int) -> bytes:
    if value < 0x80:
        return bytes((value,))
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def length_delimited(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | LENGTH) + varint(len(payload)) + payload


def field_at(source: Source, position: int) -> Field:
    """The field whose tag is at `position`. Its end may lie past the end of the file."""
    header = source.read(position, _LONGEST_HEADER)
    tag, start = read_varint(header, 0)
    wire_type = tag & 7
    if not 8 <= tag < 2**32 or start > 5 or wire_type > FIXED32:
        raise DamagedError
    if wire_type == LENGTH:
        length, start = read_varint(header, start)
        end = start + length
    elif wire_type == VARINT:
        end = read_varint(header, start)[1]
    else:
        end = start + {FIXED64: 8, FIXED32: 4}.get(wire_type, 0)
    return Field(tag >> 3, wire_type, position + start, position + end)


def leading_fields(source: Source, start: int, end: int, most: int = 16) -> Iterator[Field]:
    """The first fields of a message, as far as they can be read. For telling what a file is."""
    for _ in range(most):
        if start >= end:
            return
        try:
            field = field_at(source, start)
        except DamagedError:
            return
        yield field
        start = field.end
