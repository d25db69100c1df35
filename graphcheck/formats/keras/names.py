"""What the names of files say about the Keras model that they belong to."""

from __future__ import annotations

import re
from pathlib import Path

from graphcheck.formats.keras.file import CONFIG, METADATA, WEIGHTS

_SHARD = r"(.*)_\d{5}\.weights\.h5"
_INDEX_ENDING = ".weights.json"
_HEAD_BYTES = 2**12


def folder_of(path: Path) -> Path | None:
    """The unzipped Keras model that `path` is, or is a file of."""
    if not path.is_dir():
        name = (index_of(path) or path).name
        if name not in (CONFIG, METADATA, WEIGHTS, f"model{_INDEX_ENDING}"):
            return None
        path = path.parent
    if not ((path / CONFIG).is_file() and (path / METADATA).is_file()):
        return None
    with (path / METADATA).open("rb") as metadata:
        return path if b'"keras_version"' in metadata.read(_HEAD_BYTES) else None


def index_of(path: Path) -> Path | None:
    """The index of the sharded weights that `path` is a file of."""
    if path.suffix == ".h5" and (shard := re.fullmatch(_SHARD, path.name)):
        path = path.with_name(shard[1] + _INDEX_ENDING)
    if not (path.name.endswith(_INDEX_ENDING) and path.is_file()):
        return None
    with path.open("rb") as index:
        return path if b'"weight_map"' in index.read(_HEAD_BYTES) else None
