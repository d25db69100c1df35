"""Breaking a line that is wider than the terminal. A command is never broken."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

COMMAND = r"graphcheck (?:inspect|reexport|compare|gate|explain|targets|rules) .*"
# A command runs to the end of its line, or stands in backticks.
_COMMAND = rf"(?:^ *|(?<=: )){COMMAND}|`[^` ]* [^`]*`"


def columns_of(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def pieces(text: str, columns: int, kept: set[int]) -> Iterator[tuple[int, int, int]]:
    """The indent, start and end of each part of `text`. No break falls at a place in `kept`."""
    commands = re.finditer(_COMMAND, text)
    kept = kept | {at for m in commands for at in range(m.start() + 1, m.end())}
    margin = len(text) - len(text.lstrip())
    # A table's last column goes on below itself, if that leaves it room.
    gaps = [m.end() for m in re.finditer(r"(?<=\S)  +", text) if m.end() <= columns * 0.4]
    hang = gaps[-1] if gaps else min(margin + 2, columns // 2)
    indent = start = 0
    while indent + columns_of(text[start : start + 2 * columns]) > columns:
        end = _break(text, start, columns - indent, columns - hang, kept, max(start, margin))
        if end is None:
            break
        yield indent, start, end
        indent, start = hang, len(text) - len(text[end:].lstrip(" "))
    if start < len(text) or not start:
        yield indent, start, len(text)


def _break(
    text: str, start: int, room: int, next_room: int, kept: set[int], first: int
) -> int | None:
    last = start + room
    while columns_of(text[start:last]) > room:
        last -= 1
    places = [at for at in range(min(last, len(text) - 1), first, -1) if at not in kept]
    space = next((at for at in places if text[at] == " "), None)
    if space is not None:
        word = text[space:].split(None, 1)[:1]
        if not word or columns_of(word[0]) <= next_room or last in kept:
            return space
    slash = next((at for at in places if text[at - 1] in "/\\" and at > (space or 0) + 2), None)
    if last in kept and space is None:  # within a command, which goes on to its end
        return next(
            (at for at in range(last, len(text)) if at not in kept and text[at] == " "), None
        )
    return slash or next(iter(places), None)
