"""Loading saved weights into a model that was just built, leaving none unmatched on either side."""

import io
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import tensorflow as tf

from .serving import ModelProblem, layers_in
from .sessions import error_text

Shapes = Dict[str, Tuple[int, ...]]

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_KERNELS = ("kernel", "recurrent_kernel", "depthwise_kernel")
_NOT_OF_THE_MODEL = re.compile(r"(^|/)(_*optimizer\w*|\.OPTIMIZER_SLOT|_*(compile_)?metrics)/")


def load_weights(model: Any, path: str, kind: str, scope: Optional[str]) -> None:
    """`kind` is "checkpoint", "h5", "shards" or "keras". `scope` names a checkpoint's model."""
    variables = list(model.weights if hasattr(model, "load_weights") else model.variables)
    types = [tf.as_dtype(variable.dtype) for variable in variables]
    numbers = [v for v, dtype in zip(variables, types) if dtype.is_floating or dtype.is_integer]
    if kind == "checkpoint":
        stored = _restore(model, numbers, path, scope)
    else:
        stored = _load_keras_file(model, numbers, path, kind)
    # Scalars are left out: they are step counters and the like.
    spare = Counter(stored.values()) - Counter(tuple(v.shape) for v in variables)
    unused = [name for name, shape in stored.items() if shape and spare[shape]]
    if unused:
        raise ModelProblem("unused", unused)
    for layer in layers_in(model):
        if type(layer).__name__ == "Normalization" and hasattr(layer, "finalize_state"):
            layer.finalize_state()  # it computes with copies of its variables


def _load_keras_file(model: Any, numbers: List[Any], path: str, kind: str) -> Shapes:
    if not hasattr(model, "load_weights"):
        raise ModelProblem("not-a-model", type(model).__name__)
    stored, is_legacy = _h5_shapes(path, kind)
    ending = {"keras": ".keras", "shards": ".json"}.get(kind, ".h5" if is_legacy else ".weights.h5")
    _blank(numbers)
    with tempfile.TemporaryDirectory() as folder:
        if not path.endswith(ending) or (is_legacy and path.endswith(".weights.h5")):
            path = shutil.copyfile(
                path, os.path.join(folder, "copy" + ending)
            )  # Keras goes by name
        try:
            model.load_weights(path)
        except (ValueError, KeyError) as error:
            raise ModelProblem("mismatch", error_text(error)) from error
    if _still_blank(numbers):
        raise ModelProblem("unmatched", _still_blank(numbers))
    # In the old layout Keras counts the arrays itself, and reshapes those of cuDNN and Keras 1.
    return {} if is_legacy else stored


def flip_if_from_theano(model: Any, path: str) -> bool:
    """Theano convolves where TensorFlow correlates."""
    layers = [layer for layer in layers_in(model) if "Conv" in type(layer).__name__]
    kernels = [
        getattr(layer, name) for layer in layers for name in _KERNELS if hasattr(layer, name)
    ]
    if not kernels or not _is_from_theano(path):
        return False
    for kernel in kernels:
        kernel.assign(np.flip(kernel.numpy(), tuple(range(len(kernel.shape) - 2))))
    return True


def _is_from_theano(path: str) -> bool:
    import h5py

    with h5py.File(path, "r") as file:
        if "backend" in file.attrs:
            flips_itself = tf.__version__.startswith(("2.0.", "2.1.", "2.2.", "2.3."))
            return file.attrs["backend"] in ("theano", b"theano") and not flips_itself
        # Keras 1 does not say, but TensorFlow ends the name of every variable in ":0".
        weights = file.get("model_weights", file)
        names = [n for group in weights.values() for n in group.attrs.get("weight_names", ())]
        return bool(names) and not any(":" in str(name) for name in names)


def _h5_shapes(path: str, kind: str) -> Tuple[Shapes, bool]:
    import h5py

    if kind == "shards":
        with open(path, encoding="utf-8") as index:
            names = set(tf.nest.flatten(json.load(index)["weight_map"]))
        parts = (_h5_shapes(os.path.join(os.path.dirname(path), n), "h5")[0] for n in names)
        return {name: shape for part in parts for name, shape in part.items()}, False
    source: Any = path
    if kind == "keras":
        with zipfile.ZipFile(path) as archive:
            source = io.BytesIO(archive.read("model.weights.h5"))
    shapes = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind == "f":
            shapes[name] = tuple(item.shape)

    with h5py.File(source, "r") as file:
        file.visititems(note)
        is_legacy = "model_weights" in file or any(k.startswith("layer_names") for k in file.attrs)
    return {k: shape for k, shape in shapes.items() if not _NOT_OF_THE_MODEL.search(k)}, is_legacy


def _restore(model: Any, numbers: List[Any], prefix: str, scope: Optional[str]) -> Shapes:
    """Restore the model as the checkpoint's root, or as whichever of the root's children fits."""
    reader = tf.train.load_checkpoint(prefix)
    types = reader.get_variable_to_dtype_map()
    stored = {
        key[: -len(_VALUE)]: tuple(shape)
        for key, shape in sorted(reader.get_variable_to_shape_map().items())
        if key.endswith(_VALUE) and types[key].is_floating and not _NOT_OF_THE_MODEL.search(key)
    }
    children = sorted({key.partition("/")[0] for key in stored if "/" in key})
    failures: List[ModelProblem] = []
    fitting = []
    for candidate in [scope] if scope else ["", *children]:
        failure = _try_restore(model, numbers, prefix, candidate)
        if failure:
            failures.append(failure)
        else:
            fitting.append(candidate)
            if not candidate:
                return stored
    if not fitting:  # the closest miss says most
        raise min(failures, key=lambda f: len(f.detail) if f.kind == "unmatched" else 0)
    if len(fitting) > 1:
        raise ModelProblem("ambiguous", fitting)
    _try_restore(model, numbers, prefix, fitting[0])
    return {key: shape for key, shape in stored.items() if key.startswith(fitting[0] + "/")}


def _try_restore(model: Any, numbers: List[Any], prefix: str, scope: str) -> Optional[ModelProblem]:
    _blank(numbers)
    try:
        root = tf.train.Checkpoint(**{scope: model}) if scope else tf.train.Checkpoint(model)
        root.read(prefix).expect_partial()
    except ValueError as error:
        return ModelProblem("mismatch", error_text(error))
    missing = _still_blank(numbers)
    return ModelProblem("unmatched", missing) if missing else None


def _blank_value(variable: Any) -> Any:
    """A value that no training leaves, so it shows what a load did not touch."""
    dtype = tf.as_dtype(variable.dtype)
    return tf.cast(np.nan, dtype) if dtype.is_floating else tf.constant(dtype.max - 7, dtype)


def _blank(numbers: List[Any]) -> None:
    for variable in numbers:
        variable.assign(np.full(tuple(variable.shape), _blank_value(variable).numpy()))


def _still_blank(numbers: List[Any]) -> List[str]:
    def is_blank(variable: Any) -> bool:
        values = variable.numpy()
        return bool(
            values.size and np.all((values != values) | (values == _blank_value(variable).numpy()))
        )

    return [getattr(v, "path", v.name) for v in numbers if is_blank(v)]
