"""Snappy decompression, for the blocks of old checkpoints. The libraries for it need a compiler."""

from __future__ import annotations

from graphcheck.formats.wire import DamagedError, read_varint

_LITERAL, _NEAR_COPY, _COPY = range(3)


def unpacked_size(data: bytes) -> int:
    return read_varint(data, 0)[0]


def decompress(data: bytes, most: int | None = None) -> bytes:
    """All of `data` unpacked, or at least its first `most` bytes."""
    size, position = read_varint(data, 0)
    wanted = size if most is None else min(size, most)
    result = bytearray()
    while len(result) < wanted:
        if position >= len(data):
            raise DamagedError
        kind, length = data[position] & 3, (data[position] >> 2) + 1
        position += 1
        width = max(length - 60, 0) if kind == _LITERAL else {_NEAR_COPY: 1, _COPY: 2}.get(kind, 4)
        number = int.from_bytes(data[position : position + width], "little")
        position += width
        if kind == _LITERAL:
            length = number + 1 if width else length
            result += data[position : position + length]
            position += length
            continue
        if kind == _NEAR_COPY:
            number, length = number | (length - 1) >> 3 << 8, ((length - 1) & 7) + 4
        if not 0 < number <= len(result):
            raise DamagedError
        start = len(result) - number
        result += (result[start : start + length] * -(-length // number))[:length]
    if position > len(data) or len(result) > size:
        raise DamagedError
    return bytes(result)
