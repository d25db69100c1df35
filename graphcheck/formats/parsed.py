"""A parsed file, and what was noticed while parsing it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Parsed(NamedTuple):
    message: Any  # a GraphDef, MetaGraphDef or SavedModel
    is_text: bool = False
    weights_skipped: bool = False
    dropped_fields: tuple[str, ...] = ()
    notes: Sequence[str] = ()


def messages_in(message: Any) -> Iterator[Any]:
    """`message` and every message within it, but for debug info."""
    pending = [message]
    while pending:
        message = pending.pop()
        yield message
        for descriptor, value in message.ListFields():
            # Protobuf does not check the strings of debug info, and fails on reading a bad one.
            if descriptor.message_type is None or descriptor.message_type.name == "GraphDebugInfo":
                continue
            if isinstance(value, Mapping):
                if descriptor.message_type.fields_by_name["value"].message_type:
                    pending.extend(value.values())
            elif hasattr(value, "ListFields"):
                pending.append(value)
            else:
                pending.extend(value)
