"""Keras files: which kind, from which Keras, and whether they hold more than weights."""

from __future__ import annotations

from typing import IO

from graphcheck.formats import foreign, hdf5, problems
from graphcheck.formats.foreign import Foreign
from graphcheck.formats.model import KerasFile
from graphcheck.formats.wire import DamagedError, Source, TruncatedError

_WEIGHT_GROUPS = {"model_weights", "layers", "vars", "_layer_checkpoint_dependencies"}
_METADATA_BYTES = 2**16
_SEARCHED_BYTES = 2**20


def read_h5(source: Source, name: str) -> KerasFile | Foreign:
    try:
        root = hdf5.Root(source)
    except TruncatedError:
        raise problems.truncated(name, "HDF5 file", source.size) from None
    except DamagedError:
        raise problems.damaged(name, "HDF5 file", "its root group cannot be read") from None
    attributes = set(root.attributes)
    if not root.is_complete:
        head = source.read(0, _SEARCHED_BYTES)
        attributes |= {key for key in ("model_config", "layer_names") if key.encode() in head}
    known = attributes & {
        "model_config",
        "keras_version",
        "layer_names",
        "layer_names0",
        "nb_layers",
    }
    if not known and not root.members & _WEIGHT_GROUPS:
        return Foreign("an HDF5 file with no Keras model or weights in it")
    return KerasFile("h5", root.attributes.get("keras_version"), "model_config" in attributes)


def read_zip(file: IO[bytes], size: int, name: str) -> KerasFile | Foreign:
    import json
    import lzma
    import zipfile
    import zlib

    if not zipfile.is_zipfile(file):
        raise problems.truncated(name, "zip archive", size)
    try:
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if not {"config.json", "metadata.json"} <= set(names):
                return foreign.by_zip_members(names)
            with archive.open("metadata.json") as member:
                metadata = json.loads(member.read(_METADATA_BYTES))
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        ValueError,
        RuntimeError,
        EOFError,
        OSError,
    ):
        raise problems.damaged(name, "zip archive", "its members cannot be read") from None
    if not isinstance(metadata, dict) or "keras_version" not in metadata:
        return foreign.by_zip_members(names)
    return KerasFile("keras", str(metadata["keras_version"]), has_architecture=True)
