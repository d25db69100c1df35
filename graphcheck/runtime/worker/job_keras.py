"""Turn a Keras file, or a model function and weights, into a SavedModel; then call the model."""

import gc
import shutil
from typing import Any, Dict, List

import tensorflow as tf

from .arrays import load_arrays, save_arrays
from .embedded_code import embedded_code
from .model_functions import build_graph, call_function
from .serving import Problem, Served
from .sessions import error_text
from .weights import load_weights

_loaded: Dict[str, Any] = {}


def handle(action: str, **arguments: Any) -> Dict[str, Any]:
    actions: Any = {
        "convert": _convert,
        "build": _build,
        "build_graph": build_graph,
        "run": _run,
        "close": _close,
    }
    try:
        return actions[action](**arguments)
    except Problem as problem:
        return {"problem": problem.kind, "detail": problem.detail}


def _convert(
    path: str, generation: int, allow_code: bool, shapes: List[Any], folder: str, copy: str
) -> Dict[str, Any]:
    keras = _keras(generation)
    code = [] if allow_code else embedded_code(path)
    if code:
        raise Problem("code", code)
    if not path.endswith(copy[copy.rindex(".") :]):  # Keras goes by the name, not the content
        path = shutil.copyfile(path, copy)
    options: Dict[str, Any] = {"compile": False}
    if allow_code:
        options["custom_objects"] = {"tf": tf, "K": keras.backend}  # what lambdas usually name
        if hasattr(getattr(keras, "saving", None), "load_model"):
            options["safe_mode"] = False
    model = keras.models.load_model(path, **options)
    return _save(Served(model, shapes=shapes), folder)


def _build(
    function: str, weights: str, kind: str, shapes: List[Any], folder: str
) -> Dict[str, Any]:
    built = call_function(function)
    root, specs = built if isinstance(built, tuple) and len(built) == 2 else (built, None)
    model, scope = root, None
    if isinstance(root, tf.train.Checkpoint):
        children = [
            item
            for item in vars(root).items()
            if isinstance(item[1], tf.Module) or callable(item[1])
        ]
        children = [(name, child) for name, child in children if not name.startswith("_")]
        if len(children) != 1:
            raise Problem("not-a-model", "Checkpoint of %d models" % len(children))
        scope, model = children[0]
    if not isinstance(model, tf.Module) and not hasattr(model, "load_weights"):
        raise Problem("not-a-model", type(model).__name__)
    served = Served(model, specs, shapes)
    served.trace()  # makes the variables of a model that builds itself on its first call
    load_weights(model, weights, kind, scope)
    return _save(served, folder)


def _keras(generation: int) -> Any:
    if not tf.executing_eagerly():
        raise Problem("no-keras")
    for name in ("keras",) if generation == 3 else ("tf_keras", "tensorflow.keras"):
        try:
            keras = __import__(name, fromlist=["models"])
        except ImportError:
            continue
        if hasattr(keras, "ops") == (generation == 3):
            return keras
    raise Problem("no-keras")


def _save(served: Served, folder: str) -> Dict[str, Any]:
    traced = served.save(folder)
    state = [(v, v.numpy()) for v in traced.variables if not v.trainable]
    _loaded.update(served=served, state=state)
    return {"inputs": served.input_keys, "outputs": served.output_keys}


def _run(fetches: List[str], feeds: str, outputs: str) -> Dict[str, Any]:
    served, arrays = _loaded["served"], load_arrays(feeds)
    try:
        values = served(*(tf.constant(arrays[key]) for key in served.input_keys))
    except Exception as error:
        return {"stage": "run", "error": error_text(error), "error_type": type(error).__name__}
    finally:
        for variable, value in _loaded["state"]:  # a stateful RNN starts each run afresh
            variable.assign(value)
    save_arrays(outputs, {key: values[key].numpy() for key in fetches})
    return {}


def _close() -> Dict[str, Any]:
    _loaded.clear()
    gc.collect()
    return {}
