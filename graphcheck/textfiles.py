"""Reading the small text files that people edit, however their editor saved them."""

from __future__ import annotations

import codecs
import sys
from pathlib import Path
from typing import Any

from graphcheck.errors import GraphcheckError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, which is a prefix of it
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, failure: type[GraphcheckError]) -> str:
    """The text of `path` with "\\n" line ends. It is UTF-8 unless it starts with another mark."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise failure(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    # A stray byte is most often in a comment. In a name, it matches nothing and is reported.
    text = data.decode(encoding, "replace")
    if "\0" in text:
        raise failure(f"{path} is not a text file.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str, path: Path, failure: type[GraphcheckError]) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise failure(f"{path} is not valid TOML: {error}.", "Correct that line.") from error
