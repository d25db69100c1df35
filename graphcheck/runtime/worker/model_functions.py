"""Calling the function that --model-fn names."""

import importlib
import os
import sys
from typing import Any, Dict, Optional, Tuple

import tensorflow as tf

from .serving import ModelProblem
from .sessions import v1
from .user_code import import_file


def call_function(function: str) -> Any:
    """Call 'package.module:name' or 'path/to/file.py:name'."""
    place, _, name = function.rpartition(":")
    found = _module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            raise ModelProblem("no-function", [n for n, v in vars(found).items() if callable(v)])
        found = getattr(found, part)
    return found()


def built_model(function: str) -> Tuple[Any, Any, Optional[str]]:
    """The model, the specs of its inputs if it came with any, and its name in a checkpoint."""
    built = call_function(function)
    model, specs = built if isinstance(built, tuple) and len(built) == 2 else (built, None)
    scope = None
    if isinstance(model, tf.train.Checkpoint):
        children = [
            (name, child)
            for name, child in vars(model).items()
            if not name.startswith("_") and (isinstance(child, tf.Module) or callable(child))
        ]
        if len(children) != 1:
            raise ModelProblem("not-a-model", "Checkpoint of %d models" % len(children))
        scope, model = children[0]
    if not isinstance(model, tf.Module) and not hasattr(model, "load_weights"):
        raise ModelProblem("not-a-model", type(model).__name__)
    return model, specs, scope


def build_graph(function: str, meta: str) -> Dict[str, Any]:
    """Let the function fill a TensorFlow 1 graph, and write that with a saver."""
    with tf.Graph().as_default():
        built = call_function(function)
        outputs = getattr(built, "outputs", built)  # a Keras model has them
        if isinstance(outputs, dict):
            outputs = list(outputs.values())
        elif not isinstance(outputs, (list, tuple)):
            outputs = [] if outputs is None else [outputs]
        if not all(isinstance(output, tf.Tensor) for output in outputs):
            raise ModelProblem("not-a-model", type(built).__name__)
        if not v1.global_variables():
            raise ModelProblem("no-variables")
        v1.train.export_meta_graph(meta, saver_def=v1.train.Saver().as_saver_def())
    return {"outputs": [output.name for output in outputs]}


def _module(place: str) -> Any:
    if place.endswith(".py"):
        return import_file(place, tf.keras if os.environ.get("TF_USE_LEGACY_KERAS") else None)
    sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    return importlib.import_module(place)
