"""Calling the function that --model-fn names."""

import importlib
import importlib.util
import os
import sys
from typing import Any, Dict

import tensorflow as tf

from .serving import Problem
from .sessions import v1


def call_function(function: str) -> Any:
    """Call 'package.module:name' or 'path/to/file.py:name'."""
    place, _, name = function.rpartition(":")
    found = _module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            raise Problem("no-function", [n for n, v in vars(found).items() if callable(v)])
        found = getattr(found, part)
    return found()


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
            raise Problem("not-a-model", type(built).__name__)
        if not v1.global_variables():
            raise Problem("no-variables")
        v1.train.export_meta_graph(meta, saver_def=v1.train.Saver().as_saver_def())
    return {"outputs": [output.name for output in outputs]}


def _module(place: str) -> Any:
    is_file = place.endswith(".py")
    sys.path.append(os.path.dirname(os.path.abspath(place)) if is_file else os.getcwd())
    importlib.invalidate_caches()
    if not is_file:
        return importlib.import_module(place)
    spec: Any = importlib.util.spec_from_file_location("graphcheck_model_fn", place)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
