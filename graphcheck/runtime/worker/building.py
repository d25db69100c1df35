"""Building a model in this Keras from a description, and saving it."""

import base64
import importlib
import inspect
import json
import os
import traceback
import zipfile
from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Optional

import numpy as np
import tensorflow as tf

from .describing import PARTS, Json, decoded, dtype_name, has_mask
from .keras_files import repack, set_h5_text
from .serving import ModelProblem
from .sessions import error_text

_HEED_NO_MASK = ("BatchNormalization", "Lambda", "TimeDistributed")


class Builder:
    def __init__(self, keras: Any, tensors: List[Json], weights: Dict[str, Any]) -> None:
        self._keras, self._tensors, self._weights = keras, tensors, weights
        self._is_keras_3 = hasattr(keras, "ops")
        self._states_masks = False  # a file keeps only the masks that are arguments
        self._made: Dict[Optional[int], Any] = {}

    def layer(self, described: Json) -> Any:
        """One that the source has is made once, however often it is called."""
        number = described["number"]
        if number is None or number not in self._made:
            make = self._network if described["network"] else self._plain_layer
            self._made[number] = make(described)
        return self._made[number]

    def _plain_layer(self, described: Json) -> Any:
        kind, config = described["kind"], dict(described["config"], name=described["name"])
        layers = self._keras.layers
        if described["is_operation"]:
            config = dict(described["config"])
            made = getattr(importlib.import_module(described["module"]), kind)(**config)
            made.name = described["name"]
            return made
        if "dtype" in config and config["dtype"].startswith("mixed") and not self._is_keras_3:
            config["dtype"] = self._keras.mixed_precision.Policy(config["dtype"])
        if isinstance(config.get("node_def"), str):
            config["node_def"] = base64.b64decode(config["node_def"])
            config["constants"] = decoded({"dict": config["constants"]}, {})
        for key, part in described["parts"].items():
            config[key] = [self.layer(p) for p in part] if key == "cells" else self.layer(part)
        if hasattr(layers, kind):
            return getattr(layers, kind)(**config)
        return layers.deserialize({"class_name": kind, "config": config})

    def _network(self, described: Json) -> Any:
        network = described["network"]
        values: Dict[int, Any] = {}
        for number in network["input_numbers"]:
            name, shape, dtype = (self._tensors[number][key] for key in ("name", "shape", "dtype"))
            values[number] = self._keras.Input(shape[1:], shape[0], name=name, dtype=dtype)
        for call in network["calls"]:
            with blamed_on(call["layer"]):
                values.update(zip(call["outputs"], self._call(call, values)))
        inputs, outputs = (decoded(network[key], values) for key in ("inputs", "outputs"))
        if network["is_sequential"]:
            layers = [self.layer(call["layer"]) for call in network["calls"]]
            first = values[network["input_numbers"][0]]._keras_history[0]
            model = self._keras.Sequential([first, *layers], name=described["name"])
        else:
            model = self._keras.Model(inputs, outputs, name=described["name"])
        if not network["trainable"]:
            model.trainable = False
        return model

    def _call(self, call: Json, values: Dict[int, Any]) -> List[Any]:
        described = call["layer"]
        args, kwargs = decoded(call["args"], values), decoded({"dict": call["kwargs"]}, values)
        if described["kind"].startswith("ops."):
            function = getattr(self._keras.ops, described["kind"][len("ops.") :])
            results = tf.nest.flatten(function(*args, **kwargs))
            results[0]._keras_history[0].name = described["name"]
            wanted = [self._tensors[number]["dtype"] for number in call["outputs"]]
            return [
                result if dtype_name(result.dtype) == dtype else self._keras.ops.cast(result, dtype)
                for result, dtype in zip(results, wanted)  # Keras 3 narrows 64-bit types
            ]
        layer = self.layer(described)
        self._check_masks(layer, call, values)
        if self._states_masks:
            kwargs = dict(_masks_for(layer, args, kwargs), **kwargs)
        results = tf.nest.flatten(layer(*args, **kwargs))
        self._hand_on_mask(call, values, results)
        self._fill(layer, described)
        return list(results)

    def _check_masks(self, layer: Any, call: Json, values: Dict[int, Any]) -> None:
        """Which layers hand a mask on has changed, and a lost mask is a wrong answer."""
        kind = call["layer"]["kind"]
        heeds = "mask" in inspect.signature(layer.call).parameters or "Attention" in kind
        if heeds and kind not in _HEED_NO_MASK and "mask" not in call["kwargs"]:
            for number in set(call["input_numbers"]) - set(call["state_numbers"]):
                if has_mask(values[number]) != self._tensors[number]["masked"]:
                    reason = "would not hand it the mask that it has in the source"
                    raise ModelProblem("unbuilt", [kind, call["layer"]["name"], reason])

    def _hand_on_mask(self, call: Json, values: Dict[int, Any], results: List[Any]) -> None:
        source: Any = values.get(call["hands_on_mask"])
        if self._is_keras_3 and has_mask(source):
            results[0]._keras_mask = source._keras_mask
            self._states_masks = True

    def _fill(self, layer: Any, described: Json) -> None:
        for key, part in described["parts"].items():
            live = getattr(layer, PARTS[described["kind"]][key])
            for pair in zip(live, part) if key == "cells" else [(live, part)]:
                self._fill(*pair)
        if described["weights"]:
            arrays = [self._weights[key] for key in described["weights"]]
            if described["gains"]:
                gains = np.repeat(
                    described["gains"], arrays[0].shape[-1] // len(described["gains"])
                )
                arrays = [array * gains for array in arrays]
            layer.set_weights(arrays)
            if hasattr(layer, "finalize_state"):
                layer.finalize_state()


def _masks_for(layer: Any, args: List[Any], kwargs: Json) -> Json:
    """The arguments that Keras 3 would fill with the masks of these inputs."""
    parameters = inspect.signature(layer.call).parameters
    given = dict(zip(parameters, args), **kwargs)
    masked = {name + "_mask": value for name, value in given.items()}
    masked["mask"] = given.get(next(iter(parameters)))
    return {
        name: tf.nest.map_structure(lambda tensor: getattr(tensor, "_keras_mask", None), value)
        for name, value in masked.items()
        if name in parameters and any(map(has_mask, tf.nest.flatten(value)))
    }


@contextmanager
def blamed_on(layer: Json) -> Iterator[None]:
    try:
        yield
    except ModelProblem:
        raise
    except Exception as error:
        traceback.print_exc()
        cause = "fails on it: %s" % error_text(error)
        raise ModelProblem("unbuilt", [layer["kind"], layer["name"], cause]) from error


def save(model: Any, path: str) -> Any:
    """Returns the configuration that the file holds."""
    import h5py

    if path.endswith(".keras"):
        model.save(path)
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("config.json").decode())
    model.save(path, include_optimizer=False)
    with h5py.File(path, "r") as file:
        return json.loads(file.attrs["model_config"])


def replace_config(path: str, config: Any, version: str) -> None:
    """Make a saved file say what the Keras of `version` would have written."""
    import h5py

    if path.endswith(".keras"):
        metadata = json.dumps({"keras_version": version})
        repack(path, path + ".new", {"config.json": json.dumps(config), "metadata.json": metadata})
        os.replace(path + ".new", path)
        return
    with h5py.File(path, "r+") as file:
        set_h5_text(file, "model_config", json.dumps(config))
        for group in (file, file["model_weights"]):
            set_h5_text(group, "keras_version", version)
            set_h5_text(group, "backend", "tensorflow")
