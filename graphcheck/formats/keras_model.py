"""Putting together a Keras model that is kept in several files, whichever of them is named."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphcheck.errors import InputError
from graphcheck.formats import content, foreign
from graphcheck.formats.checkpoint_paths import names_in
from graphcheck.formats.keras import read
from graphcheck.formats.keras.config import Layer
from graphcheck.formats.keras.file import METADATA, KerasFile
from graphcheck.formats.keras.names import folder_of, index_of
from graphcheck.formats.model import Model
from graphcheck.text import listing

_FILLER = re.compile(r"(?i)weights?|architecture|arch|struct(ure)?|config|json|hdf5|h5|[\W_]")


def keras_model(path: Path, kind: content.Kind | None = None) -> Model:
    """The model that `path` is, or is a part of. `kind` is that of a file."""
    notes = []
    if folder := folder_of(path):
        file, path = read.read_folder(folder), folder
    elif kind is foreign.KERAS_ARCHITECTURE:
        file = _with_weights_beside(path)
        notes.append(f"The weights are those of {file.weights_file}.")
    else:
        index = index_of(path)
        file = (
            kind if isinstance(kind, KerasFile) and not index else read.read_weights(index or path)
        )
        if not file.has_architecture:
            file, notes = _with_architecture_beside(file)
    own = sorted(path.glob("assets/**/*")) if folder else []
    own += [path / METADATA] if folder else []
    members = (file.config_file, file.weights_file, *file.shards, *own)
    return Model(
        str(path),
        "keras",
        file=folder or file.weights_file,
        folder=folder or path.parent,
        members=tuple(filter(None, members)),
        keras=file,
        notes=notes,
    )


def _with_weights_beside(config_file: Path) -> KerasFile:
    config = read.model_config(read.read_small(config_file), str(config_file))
    pairs = [_pair(config_file, config, weights) for weights in _weights_in(config_file.parent)]
    best = _best(pairs)
    if len(best) > 1:
        raise InputError(
            f"{config_file} is a Keras architecture, and {len(best)} weights files beside it fit.",
            f"Pass one of them instead: {listing(str(file.weights_file) for file in best)}.",
        )
    if not best:
        raise foreign.KERAS_ARCHITECTURE.error(str(config_file))
    return best[0]


def _with_architecture_beside(weights: KerasFile) -> tuple[KerasFile, list[str]]:
    assert weights.weights_file
    found = _architectures_in(weights.weights_file.parent)
    best = _best([_pair(path, config, weights) for path, config in found])
    names = listing(str(file.config_file) for file in best)
    if len(best) == 1:
        return best[0], [f"The architecture is that of {names}."]
    return weights, [f"Several architectures fit: {names}. Pass one of them."] if best else []


def _weights_in(folder: Path) -> Iterator[KerasFile]:
    files = [folder / name for name in names_in(folder) if not name.startswith(".")]
    for path in dict.fromkeys(index_of(file) or file for file in files):
        kind = read.read_weights(path) if index_of(path) else content.kind_of(path)
        if isinstance(kind, KerasFile) and not kind.has_architecture:
            yield kind


def _architectures_in(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for name in names_in(folder):
        path = folder / name
        if path.suffix.lower() == ".json" and content.kind_of(path) is foreign.KERAS_ARCHITECTURE:
            with suppress(InputError):
                yield path, read.model_config(read.read_small(path), str(path))


def _pair(config_file: Path, config: dict[str, Any], weights: KerasFile) -> KerasFile:
    version = config.get("keras_version") or weights.keras_version
    return weights._replace(
        container="json",
        keras_version=str(version) if version else None,
        config=config,
        config_file=config_file,
    )


def _best(pairs: list[KerasFile]) -> list[KerasFile]:
    scores = [(_layers_agree(pair), _names_agree(pair)) for pair in pairs]
    top = max(scores, default=())
    return [pair for pair, score in zip(pairs, scores, strict=True) if score == top and any(score)]


def _layers_agree(pair: KerasFile) -> bool:
    assert pair.config
    layers = Layer("", pair.config).own_layers
    if pair.layer_arrays is not None:
        weighted = {name for name, arrays in pair.layer_arrays.items() if arrays}
        return bool(weighted) and weighted <= {layer.name for layer in layers}
    # Keras 3 stores each layer under its class, in snake case, and a count.
    groups = {key.split("/")[1] for key in pair.arrays or () if key.startswith("layers/")}
    stored = {re.sub(r"_\d+$|_", "", group) for group in groups}
    return bool(stored) and stored <= {layer.kind.lower() for layer in layers}


def _names_agree(pair: KerasFile) -> bool:
    assert pair.config_file and pair.weights_file
    return _FILLER.sub("", pair.config_file.name) == _FILLER.sub("", pair.weights_file.name)
