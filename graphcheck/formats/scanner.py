"""The wire scanner: a copy of a serialized message without the bytes of its big tensors.

Runs of small fields are copied unread, and protobuf's parser judges them afterwards.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from graphcheck import limits
from graphcheck.formats import wire
from graphcheck.formats.wire import DamagedError, Field, Source, TruncatedError
from graphcheck.schema import TensorProto

SKIP_FROM_BYTES = 4096
_WINDOW_BYTES = 2**14
_SLOW_FIELD_COST = 10  # so that the limit on fields bounds the time too
_TENSOR = TensorProto.DESCRIPTOR
_MARKER = _TENSOR.fields_by_name["graphcheck_skipped_bytes"].number
_MARKER_TAG = wire.varint(_MARKER << 3)
# A varint may be padded, which sets the top bit of its last byte.
MARKER_PATTERN = re.compile(
    b"%s[%s]" % (_MARKER_TAG[:-1], re.escape(bytes([_MARKER_TAG[-1], _MARKER_TAG[-1] | 0x80])))
)
_CONTENT = _TENSOR.fields_by_name["tensor_content"].number
_PACKED = {
    field.number: field
    for field in _TENSOR.fields
    if field.type not in (field.TYPE_BYTES, field.TYPE_MESSAGE) and field.name.endswith("_val")
}


class MarkedError(Exception):
    """The file itself holds `graphcheck_skipped_bytes`."""


class TooDeepError(Exception):
    """Messages are nested past `limits.NESTING_DEPTH`."""


class TooManyNodesError(Exception):
    """There are more nodes than `limits.NODES`."""


class TooManyFieldsError(Exception):
    """There are more fields than `limits.WIRE_FIELDS`."""


@cache
def _leads_to_tensor(descriptor: Any) -> bool:
    seen, pending = {descriptor}, [descriptor]
    while pending:
        inner = {field.message_type for field in pending.pop().fields} - seen - {None}
        seen |= inner
        pending += inner
    return _TENSOR in seen


@cache
def _ways_down(descriptor: Any) -> dict[int, Any]:
    """The message types of the fields in which a tensor may lie."""
    return {
        field.number: field.message_type
        for field in descriptor.fields
        if field.message_type and _leads_to_tensor(field.message_type)
    }


@cache
def _node_tag(descriptor: Any) -> int | None:
    for number, inner in _ways_down(descriptor).items():
        if inner.name == "NodeDef":
            return number << 3 | wire.LENGTH
    return None


class Scanner:
    def __init__(self, source: Source) -> None:
        self.skipped_bytes = 0
        self._source = source
        self._fields = self._nodes = 0
        self._window = b""
        self._window_start = 0
        self._suspect = -1  # where in the window the marker's tag may next occur

    def without_weights(self, descriptor: Any) -> bytes:
        return self._message(descriptor, 0, self._source.size, depth=0)

    def _message(self, descriptor: Any, position: int, end: int, depth: int) -> bytes:
        if depth > limits.NESTING_DEPTH:
            raise TooDeepError
        ways_down, node_tag = _ways_down(descriptor), _node_tag(descriptor)
        copy = bytearray()
        skipped: dict[int, int] = {}
        while position < end:
            # A small `tensor_content` replaces a big one before it, so it must be looked at.
            if _CONTENT not in skipped and (run := self._small_fields(position, end, node_tag)):
                copy += run
                position += len(run)
                continue
            field = self._field(position, end, depth)
            self._nodes += field.number << 3 | field.wire_type == node_tag
            if field.wire_type == wire.LENGTH and field.number in ways_down:
                inner = self._message(ways_down[field.number], field.start, field.end, depth + 1)
                copy += wire.length_delimited(field.number, inner)
            elif descriptor is _TENSOR and (stub := self._stub(field, skipped)) is not None:
                copy += stub
            else:
                copy += self._source.read_exactly(position, field.end - position)
            position = field.end
        self._count(0)
        if skipped:
            # TensorFlow ignores the value fields of a tensor that has `tensor_content`.
            size = skipped.get(_CONTENT) or sum(skipped.values())
            self.skipped_bytes += size
            copy += _MARKER_TAG + wire.varint(size)
        return bytes(copy)

    def _stub(self, field: Field, skipped: dict[int, int]) -> bytes | None:
        """What stands in for a field of a tensor, or None if it is to be kept."""
        if (field.number, field.wire_type) == (_MARKER, wire.VARINT):
            raise MarkedError
        if field.wire_type != wire.LENGTH:
            return None
        size = field.end - field.start
        if field.number == _CONTENT:
            skipped.pop(_CONTENT, None)
            if size >= SKIP_FROM_BYTES:
                skipped[_CONTENT] = size
                return wire.length_delimited(_CONTENT, b"")
        elif field.number in _PACKED and size >= SKIP_FROM_BYTES:
            skipped[field.number] = skipped.get(field.number, 0) + size
            return wire.length_delimited(field.number, self._first_value(field))
        return None

    def _first_value(self, field: Field) -> bytes:
        """One value stays, which shows that the values were not in `tensor_content`."""
        packed = _PACKED[field.number]
        head = self._source.read(field.start, 10)
        width = {packed.TYPE_FLOAT: 4, packed.TYPE_DOUBLE: 8}.get(packed.type)
        if width and (field.end - field.start) % width:
            raise DamagedError
        if not width and self._source.read_exactly(field.end - 1, 1)[0] > 0x7F:
            raise DamagedError
        return head[: width or wire.read_varint(head, 0)[1]]

    def _small_fields(self, position: int, end: int, node_tag: int | None) -> bytes:
        """The run of small fields with one-byte tags at `position`. This is the hot loop."""
        if not 0 <= position - self._window_start < len(self._window) - SKIP_FROM_BYTES:
            self._move_window(position)
        window = self._window
        start = index = position - self._window_start
        if self._suspect < start:
            match = MARKER_PATTERN.search(window, start)
            self._suspect = match.start() if match else len(window)
        stop = min(end - self._window_start, self._suspect)
        last_header = min(stop, len(window) - 2)
        fields = nodes = 0
        while index < last_header:
            tag, length = window[index], window[index + 1]
            if tag & 0x87 != wire.LENGTH:
                if tag & 0x87 == wire.FIXED32:
                    after = index + 5
                elif tag & 0x87 == wire.VARINT and length < 0x80:
                    after = index + 2
                else:
                    break
            elif length < 0x80:
                after = index + 2 + length
            elif (high := window[index + 2]) < SKIP_FROM_BYTES >> 7:
                after = index + 3 + (length & 0x7F) + (high << 7)
            else:
                break
            if after > stop:
                break
            index = after
            fields += 1
            nodes += tag == node_tag
        self._nodes += nodes
        self._count(fields)
        return window[start:index]

    def _move_window(self, position: int) -> None:
        self._window = self._source.read(position, _WINDOW_BYTES)
        self._window_start = position
        self._suspect = -1

    def _field(self, position: int, end: int, depth: int) -> Field:
        """The next field, with a group (which no TensorFlow message has) taken as one."""
        first = field = wire.field_at(self._source, position)
        open_groups = 0
        while True:
            self._count(_SLOW_FIELD_COST)
            if field.end > end:
                raise TruncatedError if depth == 0 else DamagedError
            open_groups += {wire.GROUP_START: 1, wire.GROUP_END: -1}.get(field.wire_type, 0)
            if open_groups < 0:
                raise DamagedError
            if open_groups == 0:
                return first._replace(end=field.end)
            field = wire.field_at(self._source, field.end)

    def _count(self, fields: int) -> None:
        self._fields += fields
        if self._nodes > limits.NODES:
            raise TooManyNodesError
        if self._fields > limits.WIRE_FIELDS:
            raise TooManyFieldsError


def is_too_deep(data: bytes, descriptor: Any) -> bool:
    """Whether nesting is why protobuf's parser refused `data`."""
    source = Source.of(data)
    pending = [(descriptor, 0, len(data), 0)]
    while pending:
        descriptor, start, end, depth = pending.pop()
        if depth > limits.NESTING_DEPTH:
            return True
        # Each further level takes two bytes or more.
        if depth + (end - start) // 2 > limits.NESTING_DEPTH:
            for field in wire.leading_fields(source, start, end, most=limits.NODES):
                known = descriptor.fields_by_number.get(field.number)
                if known and known.message_type and field.wire_type == wire.LENGTH:
                    pending.append(
                        (known.message_type, field.start, min(field.end, end), depth + 1)
                    )
    return False
