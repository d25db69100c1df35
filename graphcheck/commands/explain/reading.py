"""A log's bytes as text, a block at a time."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from typing import IO

from graphcheck.errors import InputError, UsageError

_BLOCK = 2**16
_SAMPLE = 4096
_NOT_IN_TEXT = re.compile("[\x01-\x06\x0e-\x19\x1c-\x1f]")


class LogReader:
    """Decodes one log. `notes` then says what could not be read."""

    def __init__(self, encoding: str | None = None) -> None:
        self.notes: list[str] = []
        self._encoding = encoding
        if encoding is not None:
            try:
                "a".encode(encoding)  # also refuses codecs, such as zip, that are not for text
            except (LookupError, ValueError):
                raise UsageError(
                    f"There is no text encoding {encoding!r}.", "Name one such as cp1251 or gbk."
                ) from None

    def from_path(self, path: str | os.PathLike[str]) -> Iterator[str]:
        """The string "-" is standard input."""
        name = "standard input" if path == "-" else os.fspath(path)
        if path == "-" and sys.stdin is None:
            raise InputError("Standard input is closed.", "Pipe the log in, or name its file.")
        try:
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
                yield from self._decoded(self._blocks(file, name), name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read the log {name[:200]}: {getattr(error, 'strerror', None) or error}.",
                "Name a file that holds the log, or pipe the log in and name '-'.",
            ) from error

    def from_memory(self, text: str | bytes) -> Iterator[str]:
        if isinstance(text, str):
            return (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
        return self._decoded(self._blocks(io.BytesIO(text), "The log"), "The log")

    def _blocks(self, file: IO[bytes], name: str) -> Iterator[bytes]:
        raw = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
        stream = gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw  # noqa: SIM115
        try:
            # Unlike `read`, this loses nothing before a cut, and ends at a terminal's first Ctrl-D.
            yield from iter(lambda: stream.read1(_BLOCK), b"")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            if not (isinstance(error, EOFError) and stream.tell()):
                raise InputError(f"{name} is a damaged gzip file.", "Copy it again.") from error
            self.notes.append("The gzip file is cut off, so the end of the log is missing.")

    def _decoded(self, blocks: Iterator[bytes], name: str) -> Iterator[str]:
        first = next(blocks, b"")
        if first.startswith(bytes(4)):  # the hole that rotating an open log leaves
            first = first.lstrip(b"\0")
        encoding = self._encoding or json.detect_encoding(first)
        texts = codecs.iterdecode(chain([first], blocks), encoding, "replace")
        is_whole = True
        try:
            for count, text in enumerate(texts):
                sample = "" if count else text[:_SAMPLE]
                if len(_NOT_IN_TEXT.findall(sample)) > 2 + len(sample) // 25:
                    raise InputError(
                        f"{name} is not text, so it is not a log.",
                        "To check a model, use `graphcheck inspect`.",
                    )
                is_whole = is_whole and "\ufffd" not in text
                yield text
        except UnicodeError as error:
            raise InputError(f"{name} is not {encoding}: {error}.", "Check --encoding.") from error
        if not is_whole:
            self.notes.append(
                f"Some characters of the log could not be read as {encoding.removesuffix('-sig')}."
                " If names look wrong, give its code page with --encoding."
            )
