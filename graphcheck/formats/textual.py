"""Text protos: their encodings, telling them apart, and parsing them."""

from __future__ import annotations

import codecs
import re
from typing import Any

from graphcheck import limits
from graphcheck.errors import InputError
from graphcheck.formats import problems
from graphcheck.formats.parsed import Parsed, messages_in
from graphcheck.formats.scanner import SKIP_FROM_BYTES
from graphcheck.formats.wire import Source
from graphcheck.schema import CheckpointState, GraphDef, MetaGraphDef, SavedModel
from graphcheck.text import listing, printable

HEAD_BYTES = 2**14
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOUNS = {
    GraphDef: "text GraphDef",
    MetaGraphDef: "text MetaGraph",
    SavedModel: "text SavedModel",
    CheckpointState: "`checkpoint` file",
}
_MARKER = "graphcheck_skipped_bytes"
_STRING_OR_COMMENT = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?|#.*"""
_STRUCTURE = r"([A-Za-z_]\w*)\s*(?::\s*(?:\[\s*)?)?([{<])|([A-Za-z_]\w*)\s*:|([}>])|([{<])|\w+"
_BIG_CONTENT = rf'(?m)^[ \t]*tensor_content: "(.{{{SKIP_FROM_BYTES},}})"[ \t]*$'


def encoding_of(head: bytes) -> str:
    for bom, encoding in _BOMS.items():
        if head.startswith(bom):
            return encoding
    if len(head) >= 8 and head[0:8:2].count(0) + head[1:8:2].count(0) == 4:
        if not any(head[1:8:2]):
            return "utf-16-le"
        if not any(head[0:8:2]):
            return "utf-16-be"
    return "utf-8"


def head_as_text(head: bytes) -> str | None:
    """The start of a file as text, or None if it is binary."""
    text = head.decode(encoding_of(head), errors="replace").rstrip("\x00\x1a")
    binary = any(control in text for control in "\x00\x01\x02\x03\x04\x05\x06\x08\x10\x12")
    return None if binary or not text else text


def message_type(head: str) -> Any | None:
    """Which message a text holds, by the names of its outer fields."""
    paths = set()
    stack: list[str] = []
    skeleton = re.sub(_STRING_OR_COMMENT, "", _with_plain_spacing(head))
    for opened, _, scalar, closed, bare in re.findall(_STRUCTURE, skeleton):
        if closed:
            del stack[-1:]
        elif bare:
            stack.append("")
        elif opened or scalar:
            if len(stack) < 2:
                paths.add(".".join([*stack, opened or scalar]))
            if opened:
                stack.append(opened)
    if paths & {"saved_model_schema_version", "meta_graphs"}:
        return SavedModel
    if paths & {"meta_info_def", "graph_def.node"}:
        return MetaGraphDef
    if paths & {"model_checkpoint_path", "all_model_checkpoint_paths"}:
        return CheckpointState
    if paths & {"node.calculator", "node.op_type"}:  # MediaPipe's and ONNX's nodes
        return None
    if paths & {"node.op", "node.name", "library.function", "versions.producer"}:
        return GraphDef
    return None


def parse_text(source: Source, kind: Any, name: str, *, weights: bool) -> Parsed:
    if source.size > limits.TEXT_BYTES:
        raise problems.too_much_text(name)
    text = _decode(source.read_exactly(0, source.size), name)
    marked = _MARKER in text
    text, contents = (text, []) if marked else _lift_big_contents(text)
    skeleton = re.sub(_STRING_OR_COMMENT, "", text)
    if marked and _MARKER in skeleton:
        raise problems.saved_without_weights(name)
    if _open_braces(skeleton, name) > 0 and not _has_later_top_level_field(skeleton):
        raise problems.truncated(name, _NOUNS[kind], source.size)
    parsed = _parse(text, skeleton, kind, name)
    if contents:
        _put_back(parsed.message, contents, weights)
        parsed.weights_skipped = not weights
    return parsed


def _decode(data: bytes, name: str) -> str:
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding.startswith("utf-8"):
            # TensorFlow takes the bytes of a string as they are, so keep them.
            text = re.sub(
                "[\udc80-\udcff]",
                lambda match: f"\\{ord(match[0]) - 0xDC00:03o}",
                data.decode(encoding, errors="surrogateescape"),
            )
        elif error.end == len(data):
            raise problems.truncated(name, "text file", len(data)) from None
        else:
            raise problems.damaged(name, "text file", f"it is not valid {encoding}") from None
    return _with_plain_spacing(text.rstrip("\x00\x1a"))


def _with_plain_spacing(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def _lift_big_contents(text: str) -> tuple[str, list[bytes]]:
    """Swap each big `tensor_content` for its number: protobuf's text parser is slow on them."""
    contents: list[bytes] = []

    def lift(match: re.Match[str]) -> str:
        escaped = match[1].encode()
        plain = escaped.replace(b"\\\\", b"").replace(b'\\"', b"")
        if b'"' in plain or re.search(rb"\\(?![0-3][0-7][0-7]|[nrt'])", plain):
            return match[0]  # not as TensorFlow writes it
        content = codecs.escape_decode(escaped)[0]
        if len(content) < SKIP_FROM_BYTES:
            return match[0]
        contents.append(content)
        return f"{_MARKER}: {len(contents)}"

    return re.sub(_BIG_CONTENT, lift, text), contents


def _put_back(message: Any, contents: list[bytes], weights: bool) -> None:
    for tensor in messages_in(message):
        if number := getattr(tensor, _MARKER, 0):
            content, contents[number - 1] = contents[number - 1], b""
            tensor.graphcheck_skipped_bytes = 0 if weights else len(content)
            tensor.tensor_content = content if weights else b""


def _open_braces(skeleton: str, name: str) -> int:
    """How many braces stay open. Refuses what is past a limit before the slow parser starts."""
    depth = outer = 0
    for brace in re.sub(r"[^{}<>]+", "", skeleton):
        if brace in "{<":
            outer += depth == 0
            depth += 1
            if depth > limits.NESTING_DEPTH:
                raise problems.too_deep(name)
        else:
            depth -= 1
    if outer > limits.NODES:
        raise problems.too_many_nodes(name)
    return depth


def _has_later_top_level_field(skeleton: str) -> bool:
    """Whether the text ends as a whole file does, so that a brace was lost further up."""
    return skeleton.rstrip().endswith("\n}")


def _parse(text: str, skeleton: str, kind: Any, name: str) -> Parsed:
    from google.protobuf import text_format

    try:
        try:
            return Parsed(text_format.Parse(text, kind()), is_text=True)
        except text_format.ParseError as error:
            unknown = re.search(r'has no field named "(\w+)"', str(error))
            if unknown is None or _is_misplaced(unknown[1], kind):
                raise
        message = text_format.Parse(text, kind(), allow_unknown_field=True)
    except (text_format.ParseError, ValueError, TypeError, OverflowError) as error:
        raise _syntax_error(error, kind, name) from None
    written = {opened or scalar for opened, _, scalar, *_ in re.findall(_STRUCTURE, skeleton)}
    dropped = tuple(sorted(written - _field_names(kind) - {""}))
    note = (
        f"The text has fields that graphcheck's schema lacks ({listing(dropped)}). They were left"
        " out; a TensorFlow that does not know them refuses the file."
    )
    return Parsed(message, is_text=True, dropped_fields=dropped, notes=[note])


def _is_misplaced(field: str, kind: Any) -> bool:
    return field in _field_names(kind)


def _field_names(kind: Any) -> set[str]:
    seen, pending = {kind.DESCRIPTOR}, [kind.DESCRIPTOR]
    while pending:
        inner = {field.message_type for field in pending.pop().fields} - seen - {None}
        seen |= inner
        pending += inner
    return {field.name for descriptor in seen for field in descriptor.fields}


def _syntax_error(error: Exception, kind: Any, name: str) -> InputError:
    place = re.match(r"(\d+):(\d+) : (?:'.*': )?(.*)", str(error), re.DOTALL)
    where, what = (f" at line {place[1]}, column {place[2]}", place[3]) if place else ("", error)
    return InputError(
        f"{name} is a {_NOUNS[kind]} with a syntax error{where}:"
        f" {printable(str(what)[:200]).rstrip('.')}.",
        "Mend that line, or write the file again from the model.",
    )
