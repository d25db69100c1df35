"""Reading the text files that people edit, however their editor saved them."""

from __future__ import annotations

import io
import json
import sys
from pathlib import Path
from typing import Any

from graphcheck.errors import GraphcheckError


def decoded(data: bytes, errors: str = "replace") -> str:
    """UTF-8, UTF-16 or UTF-32 as text with "\\n" line ends."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def read_text(path: Path, failure: type[GraphcheckError]) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise failure(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    # A stray byte is most often in a comment. In a name, it matches nothing and is reported.
    text = decoded(data)
    if "\0" in text:
        raise failure(f"{path} is not a text file.", "Save it as UTF-8.")
    return text


def parse_toml(text: str, path: Path, failure: type[GraphcheckError]) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise failure(f"{path} is not valid TOML: {error}.", "Correct that line.") from error
