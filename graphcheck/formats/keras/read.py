"""Reading one Keras file or folder, with no Keras and without running anything in it."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

from graphcheck import limits
from graphcheck.errors import InputError, LimitError
from graphcheck.formats import foreign, problems
from graphcheck.formats.foreign import Foreign
from graphcheck.formats.keras import hdf5
from graphcheck.formats.keras.file import CONFIG, METADATA, WEIGHTS, Array, KerasFile
from graphcheck.formats.wire import Source
from graphcheck.text import size_text

_LONGEST_ENDING = 2**16 + 22  # of a zip archive: its last record, with a comment
_UNPACKED_TO_LIST = 2**26  # compressed weights beyond this are not listed
_PIPED = Foreign("an HDF5 file or a zip archive", "Pass such a model by its own path.")


def read_h5(source: Source, name: str) -> KerasFile | Foreign:
    path = Path(name)
    if not path.is_file():
        return _PIPED
    outline = hdf5.outline(path)
    if not outline["is_keras"]:
        return Foreign("an HDF5 file with no Keras model or weights in it", is_companion=True)
    texts = outline["texts"]
    return _with_weights(KerasFile("h5", weights_file=path), outline)._replace(
        keras_version=texts.get("keras_version"),
        backend=texts.get("backend"),
        config=model_config(texts["model_config"], name) if "model_config" in texts else None,
        string_types=outline["string_types"],
    )


def read_zip(source: Source, name: str) -> KerasFile | Foreign:
    if b"PK\x05\x06" not in source.read(max(source.size - _LONGEST_ENDING, 0), _LONGEST_ENDING):
        raise problems.truncated(name, "zip archive", source.size)
    try:
        with zipfile.ZipFile(source.file) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if not {CONFIG, METADATA} <= entries.keys():
                return foreign.by_zip_members(list(entries))
            _require_modest(entries, name, source.size)
            metadata, config = archive.read(METADATA), archive.read(CONFIG)
    except InputError:
        raise
    except Exception:  # each method of compression has errors of its own
        raise problems.damaged(name, "zip archive", "its members cannot be read") from None
    version = _writer(metadata, name)
    if version is None:
        return foreign.by_zip_members(list(entries))
    if not Path(name).is_file():
        return _PIPED
    file = KerasFile("keras", version, model_config(config, name), weights_file=Path(name))
    weights = entries.get(WEIGHTS)
    if weights is None and "model.weights.npz" not in entries:
        raise problems.damaged(name, "Keras archive", f"{WEIGHTS} is missing from it")
    if weights is None or (weights.compress_type and weights.file_size > _UNPACKED_TO_LIST):
        return file
    return _with_weights(file, hdf5.outline(Path(name), WEIGHTS))


def read_folder(folder: Path) -> KerasFile:
    """What Keras 3 saves with `zipped=False`."""
    config_file = folder / CONFIG
    index = (folder / WEIGHTS).with_suffix(".json")
    if not (index.is_file() or (folder / WEIGHTS).is_file()):
        raise InputError(
            f"{folder} is a Keras model whose {WEIGHTS} is missing.", "Copy the whole folder again."
        )
    return read_weights(folder / WEIGHTS if (folder / WEIGHTS).is_file() else index)._replace(
        container="folder",
        keras_version=_writer(read_small(folder / METADATA), str(folder / METADATA)),
        config=model_config(read_small(config_file), str(config_file)),
        config_file=config_file,
    )


def read_weights(path: Path) -> KerasFile:
    """A weights file, or the index of sharded ones."""
    if path.suffix == ".json":
        shards = _shards_of(path)
        parts = [read_weights(shard) for shard in shards]
        return KerasFile(
            "h5",
            weights_file=path,
            shards=shards,
            arrays={key: array for part in parts for key, array in (part.arrays or {}).items()},
            has_optimizer=any(part.has_optimizer for part in parts),
            reaches_out=any(part.reaches_out for part in parts),
        )
    with path.open("rb") as file:
        head = file.read(512)
    if not head.startswith(b"\x89HDF"):
        kind = foreign.by_magic(head) or foreign.by_text(head.decode(errors="replace"))
        if kind.stands_in:
            raise kind.error(str(path))
    return _with_weights(KerasFile("h5", weights_file=path), hdf5.outline(path))


def read_small(path: Path) -> bytes:
    if path.stat().st_size > limits.KERAS_CONFIG_BYTES:
        raise _too_big(str(path))
    return path.read_bytes()


def model_config(text: str | bytes, name: str) -> dict[str, Any]:
    if len(text) > limits.KERAS_CONFIG_BYTES:
        raise _too_big(name)
    config = parsed_json(text, name)
    if not (
        isinstance(config, dict)
        and isinstance(config.get("class_name"), str)
        and isinstance(config.get("config"), dict | list)
    ):
        raise problems.damaged(name, "Keras file", "its architecture describes no model")
    level: list[Any] = [config]
    for _ in range(limits.NESTING_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise problems.too_deep(name)
    return config


def parsed_json(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise problems.too_deep(name) from None
    except ValueError:
        raise problems.damaged(name, "Keras file", "its JSON does not parse") from None


def _writer(metadata: bytes, name: str) -> str | None:
    parsed = parsed_json(metadata, name)
    version = parsed.get("keras_version") if isinstance(parsed, dict) else None
    return None if version is None else str(version)


def _shards_of(index: Path) -> tuple[Path, ...]:
    parsed = parsed_json(read_small(index), str(index))
    places = parsed.get("weight_map") if isinstance(parsed, dict) else None
    if not isinstance(places, dict) or not places:
        raise problems.damaged(str(index), "index of weights", "it names no shards")
    listed = (place if isinstance(place, list) else [place] for place in places.values())
    names = sorted({str(name) for names in listed for name in names})
    for name in names:
        if Path(name).name != name or name.endswith(".json") or not (index.parent / name).is_file():
            raise InputError(
                f"{index} names the shard {name}, which is not beside it.", "Copy all the shards."
            )
    return tuple(index.parent / name for name in names)


def _with_weights(file: KerasFile, outline: dict[str, Any]) -> KerasFile:
    names: dict[str, list[str]] = outline["names"]
    top = "model_weights/" if "model_weights" in names else ""
    layers = {
        layer: tuple(f"{top}{layer}/{weight}" for weight in names.get(top + layer, ()))
        for layer in names[top.rstrip("/")]
    }
    return file._replace(
        arrays={key: Array(tuple(shape), t) for key, (shape, t) in outline["arrays"].items()},
        layer_arrays=layers or None,
        has_optimizer=outline["has_optimizer"],
        reaches_out=outline["reaches_out"],
    )


def _require_modest(entries: dict[str, zipfile.ZipInfo], name: str, size: int) -> None:
    """By the sizes that it declares, as zipfile unpacks no more than those."""
    if max(entries[CONFIG].file_size, entries[METADATA].file_size) > limits.KERAS_CONFIG_BYTES:
        raise _too_big(name)
    unpacked = sum(entry.file_size for entry in entries.values())
    if unpacked > max(limits.GZIP_FREE_BYTES, limits.GZIP_EXPANSION * size):
        raise LimitError(
            f"{name} is an archive that expands more than {limits.GZIP_EXPANSION} times,"
            " which is the limit.",
            "If you trust it, unpack it and pass the folder.",
        )


def _too_big(name: str) -> LimitError:
    return LimitError(
        f"{name} has an architecture of more than {size_text(limits.KERAS_CONFIG_BYTES)},"
        " which is the limit.",
        "Real models stay well below this; check where the file came from.",
    )
