"""Mending a stored configuration, so that today's Keras of its generation reads it rightly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from graphcheck.formats.keras.config import Layer, all_layers
from graphcheck.passes.keras.keras1 import from_keras_1, from_merge
from graphcheck.passes.keras.log import Log
from graphcheck.results.changes import Refusal

Config = dict[str, Any]

_CUDNN = {
    "CuDNNLSTM": ("LSTM", {}),
    "CuDNNGRU": ("GRU", {"reset_after": True}),
}
_ACTIVATIONS = {"softmax_v2": "softmax", "log_softmax_v2": "log_softmax", "swish_f32": "swish"}
_SIXTEEN_BITS = re.compile(r"(mixed_)?b?float16|infer_float32_vars")
# By the end of an argument's name: the classes that every Keras 2 and 3 has, and their arguments.
FOR_TRAINING = {
    "initializer": {
        **dict.fromkeys(("Zeros", "Ones"), ()),
        **{f"{a}{b}": ("seed",) for a in ("Glorot", "He", "Lecun") for b in ("Normal", "Uniform")},
        **dict.fromkeys(("RandomNormal", "TruncatedNormal"), ("mean", "stddev", "seed")),
        "RandomUniform": ("minval", "maxval", "seed"),
        "VarianceScaling": ("scale", "mode", "distribution", "seed"),
        "Orthogonal": ("gain", "seed"),
        "Identity": ("gain",),
        "Constant": ("value",),
    },
    "regularizer": {"L1": ("l1",), "L2": ("l2",), "L1L2": ("l1", "l2")},
    "constraint": {
        "MaxNorm": ("max_value", "axis"),
        "MinMaxNorm": ("min_value", "max_value", "rate", "axis"),
        "UnitNorm": ("axis",),
        "NonNeg": (),
    },
}
_NEWER = ("OrthogonalRegularizer", "RadialConstraint", "STFT", "STFTInitializer")
_SIGNS_OF_KERAS_1 = {"nb_filter", "W_regularizer", "inner_activation"}


def upgrade(model: Config, version: tuple[int, int], log: Log) -> None:
    """Edit `model` in place. `version` is that of the Keras that wrote it, or zeros."""
    is_keras_1 = version < (2, 0) and (
        version[0] == 1 or any(_SIGNS_OF_KERAS_1 & set(x.settings) for x in all_layers(model))
    )
    for layer in all_layers(model):
        if not isinstance(layer.entry.get("config"), dict):
            continue
        try:
            if is_keras_1:
                _become(layer, *from_keras_1(layer.kind, layer.settings))
            elif layer.kind == "Merge" and version < (2, 2):
                _become(layer, *from_merge(layer.settings))
        except Refusal as refusal:
            log.block(layer.kind, refusal.reason, layer.path)
        _mend(layer, log)
    if is_keras_1:
        log.change("keras-1", "Keras 1's layers were renamed; their training settings are lost.")
    if version < (2, 3):
        for layer in list(all_layers(model)):
            _move_input_type(layer)


def to_float32(model: Config, log: Log) -> None:
    for layer in all_layers(model):
        policy = layer.settings.get("dtype")
        if isinstance(policy, dict):
            policy = policy.get("config", {}).get("name")
        if isinstance(policy, str) and _SIXTEEN_BITS.fullmatch(policy):
            layer.settings["dtype"] = "float32"
            log.change("float32", "Layers that computed in 16 bits now do so in 32.", layer.path)


def portable(role: str, stored: Any) -> Config | None:
    """An initializer, regularizer or constraint as any Keras takes it; None if there is no way."""
    if not isinstance(stored, dict):
        stored = {"class_name": stored}
    spelling = re.sub(r"_|V[12]$|_v[12]$|_?[Ii]nitializer", "", str(stored.get("class_name")))
    kind = next((k for k in FOR_TRAINING[role] if k.lower() == spelling.lower()), None)
    given = stored.get("config") or {}
    if kind is None or not isinstance(given, dict):
        return None
    config = {key: given[key] for key in FOR_TRAINING[role][kind] if key in given}
    if any(isinstance(v, dict | list) for key, v in config.items() if key != "axis"):
        return None
    return {"class_name": kind, "config": config}


def training_settings(settings: Config) -> Iterator[tuple[str, str]]:
    """The keys that hold an initializer, a regularizer or a constraint, each with which it is."""
    for key, value in list(settings.items()):
        role = key.rpartition("_")[2]
        if role in FOR_TRAINING and value is not None:
            yield key, role


def _become(layer: Layer, kind: str, settings: Config) -> None:
    layer.entry.update(class_name=kind, config=settings)


def _mend(layer: Layer, log: Log) -> None:
    if layer.kind in _CUDNN:
        kind, extras = _CUDNN[layer.kind]
        log.change("cudnn", f"{layer.kind} became {kind}, which needs no GPU.", layer.path)
        _become(layer, kind, {**layer.settings, **extras, "recurrent_activation": "sigmoid"})
        layer.entry.update({"module": "keras.layers"} if "module" in layer.entry else {})
    settings = layer.settings
    if layer.kind in ("GRU", "GRUCell"):
        settings.setdefault("reset_after", False)  # the default since TensorFlow 2 is the other
    for key, value in settings.items():
        if isinstance(value, dict) and value.get("type") == "ndarray":
            settings[key] = value.get("value")
        elif key.endswith("activation") and isinstance(value, str):
            settings[key] = _ACTIVATIONS.get(value, value)
        elif key.endswith("activation") and isinstance(value, dict) and "module" not in layer.entry:
            # Late Keras 2 writes a function so into an .h5 file, and reads only its name.
            settings[key] = value.get("config") if value.get("class_name") == "function" else value
    for key, role in training_settings(settings):
        _mend_for_training(layer, key, role, log)


def _mend_for_training(layer: Layer, key: str, role: str, log: Log) -> None:
    """These play no part once the weights are loaded, yet an unknown one stops the load."""
    stored = layer.settings[key]
    if not isinstance(stored, dict):
        return
    kind, config = stored.get("class_name"), stored.get("config") or {}
    if kind in _NEWER or ("dtype" not in config and kind in tuple(FOR_TRAINING[role])):
        return
    mended = portable(role, stored)
    if mended is None:
        log.change("training-settings", f"The {role} {kind} was left out.", layer.path)
    layer.settings[key] = mended or ("glorot_uniform" if role == "initializer" else None)


def _move_input_type(model: Layer) -> None:
    """Before 2.3 a layer's dtype was that of its input, and its weights were floats regardless."""
    for place, layer in enumerate(model.own_layers):
        dtype = layer.settings.get("dtype")
        if layer.kind in ("InputLayer", "TensorFlowOpLayer") or "int" not in str(dtype):
            continue
        del layer.settings["dtype"]
        if model.kind == "Sequential" and not place and "batch_input_shape" in layer.settings:
            shape = layer.settings.pop("batch_input_shape")
            config = {"name": f"{layer.name}_input", "dtype": dtype, "batch_input_shape": shape}
            entries = model.settings.get("layers", model.entry["config"])
            entries.insert(0, {"class_name": "InputLayer", "config": config})
