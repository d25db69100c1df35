"""The sorted table (LevelDB's format) in which checkpoints keep their entries."""

from __future__ import annotations

from collections.abc import Iterator

from graphcheck import limits
from graphcheck.formats import snappy
from graphcheck.formats.checksum import masked_crc32c
from graphcheck.formats.wire import DamagedError, Source, read_varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_PLAIN, _SNAPPY = 0, 1
_ENTRY_HEADER_BYTES = 15
_BIG_BLOCK_BYTES = 2**19


class TableTooBigError(Exception):
    """The table unpacks to more than `limits.INDEX_BYTES`."""


def is_table(source: Source) -> bool:
    return source.size >= _FOOTER_BYTES and source.read(source.size - 8, 8) == _MAGIC


class Table:
    def __init__(self, source: Source) -> None:
        if not is_table(source):
            raise DamagedError
        self._source = source
        self._budget = limits.INDEX_BYTES
        footer = source.read(source.size - _FOOTER_BYTES, _FOOTER_BYTES)
        after_metaindex = read_varint(footer, read_varint(footer, 0)[1])[1]
        self._index = self._block(*_handle(footer[after_metaindex:]))

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        blocks_end = 0
        for _, handle in self._entries_of(self._index):
            offset, size = _handle(handle)
            if offset < blocks_end:  # or a small file could have one block read many times
                raise DamagedError
            blocks_end = offset + size
            yield from self._entries_of(self._block(offset, size))

    def header(self) -> bytes:
        """The value of the empty key. In a V1 checkpoint a huge tensor may share its block."""
        for _, handle in self._entries_of(self._index):
            offset, size = _handle(handle)
            if size > _BIG_BLOCK_BYTES:
                return self._header_of_big_block(offset, size)
            for key, value in self._entries_of(self._block(offset, size)):
                if key:
                    break
                return value
            break
        raise DamagedError

    def _header_of_big_block(self, offset: int, size: int) -> bytes:
        packed = self._source.read_exactly(offset + size, 1)[0] == _SNAPPY

        def start_of_block(count: int) -> bytes:
            self._spend(count)
            if packed:  # which never takes twice the room, but for a long literal
                return snappy.decompress(self._source.read(offset, 2 * count + 2**17), count)
            return self._source.read(offset, count)

        shared, unshared, length, start = _entry_header(start_of_block(_ENTRY_HEADER_BYTES), 0)
        value = start_of_block(start + length)[start : start + length]
        if shared or unshared or len(value) != length:
            raise DamagedError
        return value

    def _block(self, offset: int, size: int) -> bytes:
        if offset + size + 5 > self._source.size:
            raise DamagedError
        self._spend(size)
        stored = self._source.read_exactly(offset, size + 5)
        if masked_crc32c(stored[:-4]) != int.from_bytes(stored[-4:], "little"):
            raise DamagedError
        if stored[size] == _PLAIN:
            return stored[:size]
        if stored[size] != _SNAPPY:
            raise DamagedError
        self._spend(snappy.unpacked_size(stored))
        return snappy.decompress(stored[:size])

    def _entries_of(self, block: bytes) -> Iterator[tuple[bytes, bytes]]:
        end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
        if end < 0:
            raise DamagedError
        position, key = 0, b""
        while position < end:
            shared, unshared, length, position = _entry_header(block, position)
            value_start = position + unshared
            if shared > len(key) or value_start + length > end:
                raise DamagedError
            self._spend(shared)
            key = key[:shared] + block[position:value_start]
            position = value_start + length
            yield key, block[value_start:position]

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise TableTooBigError


def _handle(data: bytes) -> tuple[int, int]:
    offset, position = read_varint(data, 0)
    return offset, read_varint(data, position)[0]


def _entry_header(block: bytes, position: int) -> tuple[int, int, int, int]:
    shared, position = read_varint(block, position)
    unshared, position = read_varint(block, position)
    length, position = read_varint(block, position)
    return shared, unshared, length, position
