"""What a Keras model's files hold."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


class KerasFile(NamedTuple):
    # "h5": one HDF5 file, or shards. "keras": a zip archive. "folder": the same, unpacked.
    # "json": what `to_json` wrote, with a weights file beside it.
    container: Literal["h5", "keras", "folder", "json"]
    keras_version: str | None = None  # as written: "2.2.4-tf"; TensorFlow 2.3 and 2.4 say "2.4.0"
    config: dict[str, Any] | None = None  # class_name, config, ...
    backend: str | None = None
    config_file: Path | None = None  # for "folder" and "json"
    weights_file: Path | None = None  # what `load_weights` takes; for shards, their index
    shards: tuple[Path, ...] = ()
    # By path in the HDF5 file, the optimizer's aside. None: they could not be listed cheaply.
    arrays: Mapping[str, Array] | None = None
    # Only in the layout of Keras 1 and 2: the paths of each layer's arrays, all in stored order.
    layer_arrays: Mapping[str, tuple[str, ...]] | None = None
    # How HDF5 stores model_config, keras_version and backend: "fixed", "ascii" or "utf-8".
    string_types: Mapping[str, str] = {}
    has_optimizer: bool = False
    reaches_out: bool = False  # it has links or arrays that may lead to other files

    @property
    def has_architecture(self) -> bool:
        return self.config is not None
