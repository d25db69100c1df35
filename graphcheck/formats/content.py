"""What one file holds, judged by its bytes and never by its name."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from graphcheck import limits
from graphcheck.errors import InputError, LimitError
from graphcheck.formats import binary, foreign, problems, textual
from graphcheck.formats.foreign import Foreign
from graphcheck.formats.keras.file import KerasFile
from graphcheck.formats.parsed import Parsed
from graphcheck.formats.table import is_table
from graphcheck.formats.wire import Source
from graphcheck.schema import CheckpointState

STDIN_NAME = "Standard input"
_HEAD_BYTES = 2**12
_LONG_HEAD_BYTES = 2**20
_COPY_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b\x08"
_HDF5_START = b"\x89HDF"
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")


class Proto(NamedTuple):
    """A GraphDef, MetaGraph or SavedModel."""

    message_type: Any
    is_text: bool


class CheckpointTable:
    """A V2 checkpoint's index, or a V1 checkpoint."""


class CheckpointList:
    """A `checkpoint` file, which names the latest one."""


Kind = Proto | CheckpointTable | CheckpointList | KerasFile | Foreign


class Content(NamedTuple):
    name: str
    source: Source
    kind: Kind
    is_copy: bool  # unpacked or read from a pipe, so TensorFlow could not read it in place

    def parse(self, *, weights: bool) -> Parsed:
        if isinstance(self.kind, Foreign):
            raise self.kind.error(self.name)
        if not isinstance(self.kind, Proto):
            noun = "a Keras file" if isinstance(self.kind, KerasFile) else "part of a checkpoint"
            raise InputError(
                f"{self.name} is {noun}, where a graph was expected.",
                "Pass such a model by its own path, unpacked.",
            )
        if self.kind.is_text:
            from graphcheck.formats.text_parser import parse_text

            return parse_text(self.source, self.kind.message_type, self.name, weights=weights)
        if self.source.size > limits.MESSAGE_BYTES:
            raise problems.too_big(self.name)
        return binary.parse_binary(self.source, self.kind.message_type, self.name, weights=weights)


@contextmanager
def opened(path: Path | None) -> Iterator[Content]:
    """The content of a file, or of standard input for None."""
    name = STDIN_NAME if path is None else str(path)
    try:
        with ExitStack() as stack:
            file = original = _stdin() if path is None else stack.enter_context(path.open("rb"))
            if path is None or not path.is_file():
                file = _copy(original.read, name, stack)
            source = Source(file)
            if source.read(0, len(_GZIP_MAGIC)) == _GZIP_MAGIC:
                if isinstance(kind := _kind_in_gzip(source, name), Foreign):
                    raise kind.error(name)
                with _unpacking(source, name) as read:
                    source = Source(_copy(read, name, stack))
                yield Content(name, source, kind, is_copy=True)
            else:
                yield Content(name, source, _kind(source, name), is_copy=file is not original)
    except OSError as error:
        raise problems.unreadable(name, error) from None
    except MemoryError:
        raise LimitError(f"{name} does not fit in memory.", "Try a machine with more.") from None


def kind_of(path: Path) -> Kind | None:
    """What a file is, from as little of it as will do. None if it is too broken to say."""
    try:
        if path.exists() and not path.is_file():
            return Foreign("not a regular file", is_companion=True)
        with path.open("rb") as file:
            source = Source(file)
            is_gzip = source.read(0, len(_GZIP_MAGIC)) == _GZIP_MAGIC
            return (_kind_in_gzip if is_gzip else _kind)(source, str(path))
    except (InputError, OSError):
        return None


def _kind(source: Source, name: str) -> Kind:
    head = source.read(0, _HEAD_BYTES)
    if head.startswith((_HDF5_START, *_ZIP_STARTS)):
        from graphcheck.formats.keras import read as keras

        return (keras.read_h5 if head.startswith(_HDF5_START) else keras.read_zip)(source, name)
    if (text := textual.head_as_text(head)) is not None:
        if text.lstrip()[:1] in ("#", ""):  # a long licence, perhaps
            text = textual.head_as_text(source.read(0, _LONG_HEAD_BYTES)) or text
        message_type = textual.message_type(text)
        if message_type is CheckpointState:
            return CheckpointList()
        if message_type:
            return Proto(message_type, is_text=True)
        return foreign.by_magic(head) or foreign.by_text(text)
    # Graphs come first, because their names and weights can spell any magic number.
    if message_type := binary.message_type(source):
        return Proto(message_type, is_text=False)
    if is_table(source):
        return CheckpointTable()
    # Text with a stray control character: its parser will name the line.
    if (message_type := textual.message_type(head.decode(errors="replace"))) in binary.NOUNS:
        return Proto(message_type, is_text=True)
    return foreign.by_magic(head) or foreign.by_structure(source, head)


def _kind_in_gzip(source: Source, name: str) -> Proto | Foreign:
    with _unpacking(source, name) as read:
        head = read(_LONG_HEAD_BYTES)
    if not head.startswith((_HDF5_START, *_ZIP_STARTS)):
        kind = _kind(Source.of(head), name)
        if isinstance(kind, Proto):
            return kind
        if isinstance(kind, Foreign):
            return kind._replace(noun=f"a gzip archive whose content is {kind.noun}")
    return foreign.GZIP


def _stdin() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing was piped to standard input.", "Pipe a graph in, or pass a path.")
    return sys.stdin.buffer


def _copy(read: Callable[[int], bytes], name: str, stack: ExitStack) -> IO[bytes]:
    """A seekable copy of a stream, on disk if it is big."""
    import tempfile

    copy = stack.enter_context(tempfile.SpooledTemporaryFile(binary.SCAN_FROM_BYTES))  # noqa: SIM115
    while data := read(_COPY_BYTES):
        if not copy.tell() and data[:_HEAD_BYTES] == bytes(_HEAD_BYTES):
            raise foreign.ZEROS.error(name)  # which may never end
        if copy.tell() + len(data) > limits.MESSAGE_BYTES:
            raise problems.too_big(name)
        try:
            copy.write(data)
        except OSError as error:
            raise InputError(
                f"{name} needs a temporary copy, which cannot be written: {error.strerror}.",
                "Free some space, or pass a plain file.",
            ) from None
    return copy


@contextmanager
def _unpacking(source: Source, name: str) -> Iterator[Callable[[int], bytes]]:
    import gzip
    import zlib

    def read(count: int) -> bytes:
        if stream.tell() > max(limits.GZIP_FREE_BYTES, limits.GZIP_EXPANSION * source.file.tell()):
            raise problems.expands_too_far(name)
        return stream.read(count)

    source.file.seek(0)
    try:
        with gzip.GzipFile(fileobj=source.file, mode="rb") as stream:
            yield read
    except EOFError:
        raise problems.truncated(name, "gzip archive", source.size) from None
    except (gzip.BadGzipFile, zlib.error):
        raise problems.damaged(name, "gzip archive", "it does not unpack") from None
