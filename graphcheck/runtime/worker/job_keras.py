"""Hold a Keras model: load or build it, call it, describe it, and write it in another form."""

import gc
import importlib
import os
from typing import Any, Dict, List, Optional

import tensorflow as tf

from . import building, keras_files
from .arrays import load_arrays, save_arrays
from .describing import Describer
from .model_functions import build_graph, built_model
from .serving import ModelProblem, Served, layers_in
from .sessions import error_text
from .tracing import trace
from .weights import flip_if_from_theano, load_weights

Json = Dict[str, Any]

_held: Dict[str, Any] = {}  # "source" and "result" are `Served`


def handle(action: str, **arguments: Any) -> Json:
    actions: Any = {
        "load": _load,
        "build": _build,
        "build_graph": _build_graph,
        "run": _run,
        "describe": _describe,
        "trace": _trace,
        "write": _write,
        "replace_config": building.replace_config,
        "load_stock": _load_stock,
        "close": _close,
    }
    try:
        return actions[action](**arguments) or {}
    except ModelProblem as problem:
        return {"problem": problem.kind, "detail": problem.detail}


def _load(generation: int, source: Json, folder: str, serving: Json) -> Json:
    model = keras_files.load(keras_files.find_keras(generation), source, folder)
    is_flipped = source["kind"] == "h5" and flip_if_from_theano(model, source["weights"])
    return _hold(Served(model, shapes=serving["shapes"]), folder, serving, is_flipped)


def _build(function: str, weights: str, kind: str, folder: str, serving: Json) -> Json:
    model, specs, scope = built_model(function)
    served = Served(model, specs, serving["shapes"])
    served.trace()  # makes the variables of a model that builds itself on its first call
    load_weights(model, weights, kind, scope)
    return _hold(served, folder, serving, kind == "h5" and flip_if_from_theano(model, weights))


def _build_graph(function: str, folder: str, serving: Json) -> Json:
    return build_graph(function, os.path.join(folder, "model.meta"))


def _hold(served: Served, folder: str, serving: Json, is_flipped: bool) -> Json:
    warnings = ["theano"] if is_flipped else []
    answer: Json = {"widened": _widen(served.model) if serving["float32"] else []}
    if serving["saves"]:
        served.save(os.path.join(folder, "model"))
        warnings += ["sampler"] if served.draws_anew else []
    _held["source"] = served
    return dict(answer, inputs=served.input_keys, outputs=served.output_keys, warnings=warnings)


def _widen(model: Any) -> List[str]:
    """Under a mixed policy the variables are float32 already."""
    policies = [(x, getattr(x, "dtype_policy", None)) for x in layers_in(model)]
    narrow = [layer for layer, policy in policies if policy and policy.name.startswith("mixed")]
    for layer in narrow:
        if hasattr(layer, "_set_dtype_policy"):
            layer._set_dtype_policy("float32")
        else:
            layer.dtype_policy = "float32"
    return [layer.name for layer in narrow]


def _run(side: str, feeds: str, outputs: str) -> Json:
    arrays = list(load_arrays(feeds).values())
    try:
        values = _held[side].run(arrays)
    except Exception as error:
        return {"stage": "run", "error": error_text(error), "error_type": type(error).__name__}
    save_arrays(outputs, values)
    return {}


def _describe(weights: str) -> Json:
    served = _held["source"]
    if not served.is_keras:
        raise ModelProblem("subclassed")
    generation = 3 if hasattr(served.model, "compute_output_spec") else 2
    describer = _held["describer"] = Describer(keras_files.find_keras(generation))
    model = describer.model(served.model, served.structure)
    save_arrays(weights, describer.weights)
    return {"generation": generation, "model": model, "tensors": describer.tensors}


def _trace(layer: int, attribute: Optional[str], call: Json, tensors: Json) -> Json:
    function = _held["describer"].layers[layer]
    return trace(getattr(function, attribute) if attribute else function, call, tensors)


def _write(generation: int, model: Json, tensors: List[Json], weights: str, path: str) -> Json:
    keras = keras_files.find_keras(generation)
    builder = building.Builder(keras, tensors, load_arrays(weights))
    with building.blamed_on(model):
        config = building.save(builder.layer(model), path)
    is_apart = generation == 3 or keras.__name__ == "tf_keras"
    return {"config": config, "module": keras.__name__ if is_apart else "tensorflow.keras"}


def _load_stock(module: str, path: str) -> None:
    """As the file's user will: with no custom objects, and in safe mode."""
    keras = tf.keras if module == "tensorflow.keras" else importlib.import_module(module)
    _held["result"] = Served(keras.models.load_model(path, compile=False))


def _close() -> None:
    _held.clear()
    gc.collect()
