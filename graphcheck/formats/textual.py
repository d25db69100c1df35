"""Text files: their encodings, and which message they hold."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from graphcheck.formats import problems
from graphcheck.schema import CheckpointState, GraphDef, MetaGraphDef, SavedModel
from graphcheck.textfiles import decoded

_SEARCHED = 2**14
_PADDING = "\x00\x1a"
_ONLY_IN_BINARY = "\x00\x01\x02\x03\x04\x05\x06\x08\x10\x12"
_TOKEN = r"(\w+)\s*(?:(?::\s*(?:\[\s*)?)?([{<])|(:))?|([{<])|([}>])"
_TELLING_FIELDS = (
    (SavedModel, {"saved_model_schema_version", "meta_graphs"}),
    (MetaGraphDef, {"meta_info_def", "graph_def.node"}),
    (CheckpointState, {"model_checkpoint_path", "all_model_checkpoint_paths"}),
    (None, {"node.calculator", "node.op_type"}),  # MediaPipe and ONNX have nodes too
    (GraphDef, {"node.op", "node.name", "library.function", "versions.producer"}),
)


def head_as_text(head: bytes) -> str | None:
    """The start of a file as text, or None if it is binary."""
    text = decoded(head).rstrip(_PADDING)
    if json.detect_encoding(head).endswith(("-le", "-be")) and not text[:4].isascii():
        return None  # no byte order mark, and zeros that are a binary header's
    return text if text and not any(control in text for control in _ONLY_IN_BINARY) else None


def decode(data: bytes, name: str) -> str:
    # TensorFlow takes the bytes of a string as they are, so keep them, as escapes.
    errors = "backslashreplace" if "utf-8" in json.detect_encoding(data) else "strict"
    try:
        return decoded(data, errors).rstrip(_PADDING)
    except UnicodeDecodeError as error:
        if error.end >= len(error.object) - 4:
            raise problems.truncated(name, "text file", len(data)) from None
        raise problems.damaged(name, "text file", f"it is not valid {error.encoding}") from None


def skeleton_of(text: str) -> str:
    """`text` without its strings and comments."""
    # Escapes go first: a pattern that knew them would need memory for each one.
    text = text.replace("\\\\", "").replace('\\"', "").replace("\\'", "")
    return re.sub(r""""[^"\n]*"?|'[^'\n]*'?|#.*""", "", text)


def field_paths(skeleton: str) -> Iterator[tuple[str, ...]]:
    """Each field, as the names that lead to it. The content of an expanded `Any` lies under ''."""
    path: tuple[str, ...] = ()
    last_closed = ""
    for token in re.finditer(_TOKEN, skeleton):
        name, opens, colon, opens_unnamed, closes = token.groups()
        if opens or colon:
            yield (*path, name)
        if opens:
            path += (name,)
        elif opens_unnamed:  # the next item of a list
            path += (last_closed,)
        last_closed = path[-1] if closes and path else ""
        if closes:
            path = path[:-1]


def message_type(head: str) -> Any | None:
    """Which message a text holds, by the names of its outer fields."""
    skeleton = skeleton_of(head).lstrip()[:_SEARCHED]
    if not re.match(r"[a-z_]\w*\s*[:{<]", skeleton):
        return None
    outer = {".".join(path) for path in field_paths(skeleton) if len(path) <= 2}
    return next((kind for kind, fields in _TELLING_FIELDS if outer & fields), None)
