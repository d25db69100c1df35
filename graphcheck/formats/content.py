"""What one file holds, judged by its bytes and never by its name."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from graphcheck import limits
from graphcheck.errors import InputError, LimitError
from graphcheck.formats import binary, foreign, problems, textual
from graphcheck.formats.foreign import Foreign
from graphcheck.formats.model import KerasFile
from graphcheck.formats.parsed import Parsed
from graphcheck.formats.table import is_table
from graphcheck.formats.wire import Source

STDIN_NAME = "Standard input"
_COPY_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b\x08"
_HDF5_START = b"\x89HDF"
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class Proto:
    message_type: Any
    is_text: bool


@dataclass(frozen=True)
class CheckpointTable:
    """A V2 checkpoint's index, or a V1 checkpoint."""


Kind = Proto | CheckpointTable | KerasFile | Foreign


@dataclass
class Content:
    name: str
    source: Source
    kind: Kind
    is_copy: bool  # unpacked or read from a pipe, so TensorFlow could not read it in place

    def parse(self, *, weights: bool) -> Parsed:
        if isinstance(self.kind, Foreign):
            raise self.kind.error(self.name)
        if not isinstance(self.kind, Proto):
            noun = "a Keras file" if isinstance(self.kind, KerasFile) else "a checkpoint's weights"
            raise InputError(
                f"{self.name} holds {noun}, where a graph was expected.",
                "Pass such a model by its own path, unpacked.",
            )
        if self.source.size > limits.MESSAGE_BYTES and not self.kind.is_text:
            raise problems.too_big(self.name)
        parse = textual.parse_text if self.kind.is_text else binary.parse_binary
        return parse(self.source, self.kind.message_type, self.name, weights=weights)


@contextmanager
def opened(path: Path | None) -> Iterator[Content]:
    """The content of a file, or of standard input for None."""
    name = STDIN_NAME if path is None else str(path)
    try:
        with ExitStack() as stack:
            original = _stdin() if path is None else stack.enter_context(path.open("rb"))
            file = original
            if path is None or not path.is_file():
                file = stack.enter_context(_copy_of(file, name, limits.MESSAGE_BYTES))
            source = Source(file)
            if source.read(0, 3) == _GZIP_MAGIC:
                file = stack.enter_context(_unpacked(file, source.size, name))
                source = Source(file)
            yield Content(name, source, _kind(file, source, name), is_copy=file is not original)
    except OSError as error:
        raise problems.unreadable(name, error) from None
    except MemoryError:
        raise LimitError(f"{name} does not fit in memory.", "Try a machine with more.") from None


def _kind(file: IO[bytes], source: Source, name: str) -> Kind:
    head = source.read(0, textual.HEAD_BYTES)
    if head.startswith((_HDF5_START, *_ZIP_STARTS)):
        from graphcheck.formats import keras

        if head.startswith(_HDF5_START):
            return keras.read_h5(source, name)
        return keras.read_zip(file, source.size, name)
    text = textual.head_as_text(head)
    if text is not None:
        message_type = textual.message_type(text)
        return Proto(message_type, is_text=True) if message_type else foreign.by_text(text)
    # Graphs come first, because their names and weights can spell any magic number.
    if message_type := binary.message_type(source):
        return Proto(message_type, is_text=False)
    if is_table(source):
        return CheckpointTable()
    return foreign.by_magic(head) or foreign.by_structure(source, head)


def _stdin() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing was piped to standard input.", "Pipe a graph in, or pass a path.")
    return sys.stdin.buffer


@contextmanager
def _copy_of(stream: Any, name: str, most: int) -> Iterator[IO[bytes]]:
    """A seekable copy, on disk if it is big."""
    import tempfile

    with tempfile.SpooledTemporaryFile(binary.SCAN_FROM_BYTES) as copy:
        while data := stream.read(_COPY_BYTES):
            copy.write(data)
            if copy.tell() > most:
                raise (
                    problems.expands_too_far if most < limits.MESSAGE_BYTES else problems.too_big
                )(name)
        yield copy


@contextmanager
def _unpacked(file: IO[bytes], size: int, name: str) -> Iterator[IO[bytes]]:
    import gzip
    import zlib

    file.seek(0)
    most = min(max(size * limits.GZIP_EXPANSION, _COPY_BYTES), limits.MESSAGE_BYTES)
    with ExitStack() as stack:
        try:
            stream: Any = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
            head = stream.read(512)
            if head.startswith(b"ustar", 257):  # no need to unpack the rest to say so
                stream = io.BytesIO(head)
            stream.seek(0)
            copy = stack.enter_context(_copy_of(stream, name, most))
        except EOFError:
            raise problems.truncated(name, "gzip file", size) from None
        except (gzip.BadGzipFile, zlib.error):
            raise problems.damaged(name, "gzip file", "it does not unpack") from None
        yield copy
