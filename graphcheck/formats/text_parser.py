"""Parsing a text GraphDef, MetaGraph or SavedModel."""

from __future__ import annotations

import re
from typing import Any

from google.protobuf import text_format

from graphcheck import limits
from graphcheck.errors import InputError
from graphcheck.formats import binary, problems, text_lines, textual
from graphcheck.formats.parsed import Parsed
from graphcheck.formats.wire import Source
from graphcheck.schema import POOL
from graphcheck.text import listing, printable

_LONGEST_COMPLAINT = 200


def parse_text(source: Source, kind: Any, name: str, *, weights: bool) -> Parsed:
    if source.size > limits.TEXT_BYTES:
        raise problems.too_much_text(name)
    data, dropped = _to_wire(source, kind, name)
    # The limits, and the skipping of weights, are then those of the binary form.
    parsed = binary.parse_binary(Source.of(data), kind, name, weights=weights)
    note = (
        f"The text has fields that graphcheck's schema lacks ({listing(dropped)}). They were"
        " left out; a TensorFlow that does not know them refuses the file."
    )
    notes = [*parsed.notes, note] if dropped else parsed.notes
    return parsed._replace(is_text=True, dropped_fields=dropped, notes=notes)


def _to_wire(source: Source, kind: Any, name: str) -> tuple[bytes, tuple[str, ...]]:
    text = textual.decode(source.read_exactly(0, source.size), name)
    if text.count("\nnode {") > limits.NODES:
        raise problems.too_many_nodes(name)
    if (data := text_lines.to_wire(text, kind.DESCRIPTOR)) is not None:
        return data, ()
    noun = f"text {binary.NOUNS[kind]}"
    skeleton = textual.skeleton_of(text)
    # If the last outer field is closed, a brace was lost further up: the parser finds where.
    if _open_braces(skeleton, name) > 0 and not skeleton.rstrip().endswith("\n}"):
        raise problems.truncated(name, noun, source.size)
    dropped = _unknown_fields(skeleton, kind.DESCRIPTOR)
    try:
        message = text_format.Parse(
            text, kind(), descriptor_pool=POOL, allow_unknown_field=bool(dropped)
        )
    except (text_format.ParseError, ValueError, TypeError, OverflowError) as error:
        raise _syntax_error(error, noun, name) from None
    except RecursionError:
        raise problems.too_deep(name) from None
    return message.SerializeToString(), dropped


def _open_braces(skeleton: str, name: str) -> int:
    """How many braces stay open. Refuses what is past a limit before the slow parser starts."""
    depth = outer = 0
    for brace in re.finditer(r"[{}<>]", skeleton):
        if brace[0] in "{<":
            outer += depth == 0
            depth += 1
            if depth > limits.NESTING_DEPTH:
                raise problems.too_deep(name)
            if outer > limits.NODES:
                raise problems.too_many_nodes(name)
        else:
            depth = max(depth - 1, 0)
    return depth


def _unknown_fields(skeleton: str, root: Any) -> tuple[str, ...]:
    """The fields that a newer TensorFlow may have added. None, if one is merely out of place."""
    unknown: dict[str, None] = {}
    for path in dict.fromkeys(textual.field_paths(skeleton)):
        enclosing = [root]
        for name in path[:-1]:
            field = enclosing[-1].fields_by_name.get(name)
            if field is None or field.message_type is None:
                break
            enclosing.append(field.message_type)
        else:
            if path[-1] not in enclosing[-1].fields_by_name:
                if any(path[-1] in message.fields_by_name for message in enclosing):
                    return ()
                unknown[f"{enclosing[-1].name}.{path[-1]}"] = None
    return tuple(unknown)


def _syntax_error(error: Exception, noun: str, name: str) -> InputError:
    place = re.match(r"(?s)(\d+):(\d+) : (?:'.*': )?(.*)", str(error))
    where, what = (f" at line {place[1]}, column {place[2]}", place[3]) if place else ("", error)
    return InputError(
        f"{name} is a {noun} with a syntax error{where}:"
        f" {printable(str(what)[:_LONGEST_COMPLAINT]).rstrip('.')}.",
        "Mend that line, or write the file again from the model.",
    )
