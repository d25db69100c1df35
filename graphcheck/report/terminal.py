"""Writing to a terminal or a pipe.

A report is a list of lines, and a line is a string or a list of strings and styled `Span`s:

    write([[Span("error", "error"), " ", node_name], *wrapped(message, indent=2)])

No text is ever read as markup, and control characters are written as escapes. Prose comes
through `wrapped`. On a terminal, `write` also breaks any other line that is too wide, but never a
command or code, so that those can be pasted whole.
"""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, TextIO

from graphcheck.errors import OutputError
from graphcheck.report.folding import COMMAND, columns_of, pieces
from graphcheck.text import printable

Style = Literal["", "error", "warning", "note", "good", "bold", "dim", "name", "command", "code"]


class Span(NamedTuple):
    text: str
    style: Style = ""


Cell = str | Span
Line = Cell | Sequence[Cell]

PASSED = Span("✓", "good")
FAILED = Span("✗", "error")
WIDEST = 100
_NARROWEST = 30

# A command, a range of releases, a count in brackets, or else a word.
_UNBROKEN = rf"(?:^|(?<=: )){COMMAND}|`[^`]*`\S*|\S+ – \S+|\([\d,]+ \w+\)|\S+"
_ANSI_CODES = {
    "error": "1;31",  # bold red
    "warning": "33",  # yellow
    "note": "34",  # blue
    "good": "32",  # green
    "name": "36",  # cyan
    "bold": "1",
    "command": "1",
    "dim": "2",
}
_ASCII_SYMBOLS = {"✓": "+", "✗": "x", "…": "...", "–": "-", "—": "-", "→": "->", "×": "x", "·": "."}


def write(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    """Print `lines` to `stream` (standard output), in colour only where that is wanted."""
    stream = stream or sys.stdout
    if columns := _columns(stream):
        lines = [part for line in lines for part in _folded(line, columns, stream)]
    text = _coloured(lines) if _wants_colour(stream) else plain(lines)
    with printing_to(stream):
        stream.write(_encodable(text, stream))


def write_document(text: str, stream: TextIO | None = None) -> None:
    """Print JSON, XML or the like, which is UTF-8 whatever the console's encoding is."""
    stream = stream or sys.stdout
    with printing_to(stream):
        stream.flush()
        if hasattr(stream, "buffer"):
            stream.buffer.write(text.encode("utf-8", "backslashreplace"))
        else:
            stream.write(text)


@contextmanager
def printing_to(stream: TextIO) -> Iterator[None]:
    """Flushes `stream`. A lost report is an error; lost progress is no reason to stop."""
    try:
        yield
        stream.flush()
    except OSError as error:
        discard(stream)
        if stream is sys.stderr:
            return
        if isinstance(error, BrokenPipeError):
            raise
        if os.name == "nt" and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError from error
        raise OutputError(
            f"Cannot print the report: {error.strerror}.",
            "Free some space, or send it elsewhere. Any file that the command wrote is whole.",
        ) from error


def discard(stream: TextIO) -> None:
    """Sends a failed stream nowhere, or Python would try to flush it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def plain(lines: Iterable[Line]) -> str:
    return "".join("".join(span.text for span in _spans(line)).rstrip() + "\n" for line in lines)


def width() -> int:
    """Columns for prose. Fixed for a pipe, so that logs do not depend on the window."""
    return min(_columns(sys.stdout) or WIDEST, WIDEST)


def _columns(stream: TextIO) -> int | None:
    """None for a pipe, where a path or a message stays on one line for grep."""
    # Any parent that loaded readline exports COLUMNS, so it does not count for piped errors.
    given = os.environ.get("COLUMNS", "") if stream is not sys.stderr or stream.isatty() else ""
    try:
        columns = int(given) if given.isdecimal() else 0
        columns = columns or os.get_terminal_size(stream.fileno()).columns
    except (AttributeError, OSError, ValueError):
        return None
    return max(columns, _NARROWEST) if columns else None


def _folded(line: Line, columns: int, stream: TextIO) -> Iterator[Line]:
    spans = [Span(_encodable(text, stream), style) for text, style in _spans(line)]
    placed, kept, length = [], set[int](), 0
    for span in spans:
        placed.append((length, span))
        if span.style in ("command", "code"):
            kept.update(range(length - 2, length + len(span.text)))  # with its label
        length += len(span.text)
    text = "".join(span.text for span in spans).rstrip()
    if not stream.isatty():  # a path stays whole, so that it can be searched for
        kept.update(at for word in re.finditer(r"\S+", text) for at in range(*word.span()))
    for indent, start, end in pieces(text, columns, kept):
        cut = (Span(s.text[max(start - at, 0) : max(end - at, 0)], s.style) for at, s in placed)
        yield [" " * indent, *(span for span in cut if span.text)]


def wrapped(
    text: str | Sequence[str], indent: int = 0, style: Style = "", lead: Line | None = None
) -> list[Line]:
    """`text` broken between words, or between its items, but never within a command.

    `lead` starts the first line, in place of the indent.
    """
    start = [Span(" " * indent)] if lead is None else _spans(lead)
    used = sum(len(span.text) for span in start)
    columns, on_terminal = width(), _columns(sys.stdout) is not None
    lines: list[Line] = []
    words: list[str] = []
    parts = re.findall(_UNBROKEN, printable(text)) if isinstance(text, str) else text
    for word in parts:
        is_lead_full = not lines and indent < used and on_terminal
        if (words or is_lead_full) and used + columns_of(word) > columns:
            lines.append([*start, Span(" ".join(words), style)])
            start, used, words = [Span(" " * indent)], indent, []
        words.append(word)
        used += columns_of(word) + 1
    return [*lines, [*start, Span(" ".join(words), style)]]


def table(rows: Iterable[Sequence[Cell]], indent: int = 0, gap: int = 2) -> list[Line]:
    """Cells in left-aligned columns. The last cell of a row does not widen its column."""
    cells = [_spans(row) for row in rows]
    widths: dict[int, int] = {}
    widest = width() * 0.6  # one long name must not push every row off the screen
    for row in cells:
        for column, cell in enumerate(row[:-1]):
            size = len(cell.text) if len(cell.text) <= widest else 0
            widths[column] = max(widths.get(column, 0), size)
    lines: list[Line] = []
    for row in cells:
        line: list[Cell] = [" " * indent]
        for column, cell in enumerate(row[:-1]):
            line += [cell, " " * (max(widths[column] - len(cell.text), 0) + gap)]
        lines.append([*line, *row[-1:]])
    return lines


def shortened(name: str, most: int = 72) -> str:
    """A long node name without its middle scopes: 'Postprocessor/…/FilterGreaterThan/Where'."""
    if len(name) <= most:
        return name
    first = name.partition("/")[0]
    room = most - len(first) - len("/…")
    cut = name.find("/", len(name) - room) if room > 0 else -1
    if cut != -1:
        return f"{first}/…{name[cut:]}"
    return f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def _spans(line: Line) -> list[Span]:
    cells = [line] if isinstance(line, str | Span) else line
    spans = (Span(cell) if isinstance(cell, str) else cell for cell in cells)
    return [Span(printable(text), style) for text, style in spans]


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "") not in ("", "0"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _coloured(lines: Iterable[Line]) -> str:
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()  # which reads the codes only once it is told to

    def painted(span: Span) -> str:
        code = _ANSI_CODES.get(span.style)
        return f"\x1b[{code}m{span.text}\x1b[0m" if code and span.text else span.text

    return "".join("".join(map(painted, _spans(line))) + "\n" for line in lines)


def _encodable(text: str, stream: TextIO) -> str:
    """`text` with what the console cannot show replaced by look-alikes or escapes."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    if text.isascii():
        return text
    for symbol, substitute in _ASCII_SYMBOLS.items():
        if symbol in text and not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, substitute)
    return text.encode(encoding, "backslashreplace").decode(encoding)
