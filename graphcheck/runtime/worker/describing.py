"""A live model of Keras 2 or 3 as plain data: its layers, their calls and the tensors between."""

import inspect
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import tensorflow as tf

from .serving import ModelProblem, input_structure, output_structure

Json = Dict[str, Any]

_OWN_PACKAGES = ("keras", "tf_keras", "tensorflow")
_NETWORKS = ("Functional", "Sequential", "Model")
# The arguments that are layers, and the attributes that hold the ones with the weights.
PARTS = {
    "Bidirectional": {"layer": "forward_layer", "backward_layer": "backward_layer"},
    "TimeDistributed": {"layer": "layer"},
    "RNN": {"cell": "cell"},
    "StackedRNNCells": {"cells": "cells"},
}
_FUNCTIONS = ("activation", "recurrent_activation")


def is_symbolic(value: Any) -> bool:
    return hasattr(value, "_keras_history")


def has_mask(tensor: Any) -> bool:
    return getattr(tensor, "_keras_mask", None) is not None


def dtype_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype))


class Describer:
    def __init__(self, keras: Any) -> None:
        self._keras = keras
        self.layers: List[Any] = []  # by the number in each description
        self.weights: Dict[str, Any] = {}
        self.tensors: List[Json] = []
        self._numbers: Dict[Tuple[int, ...], int] = {}
        self._described: Dict[int, Json] = {}

    def model(self, model: Any, specs: Any) -> Json:
        if not _is_network(model):
            inputs = tf.nest.map_structure(self._input_like, specs)
            is_sole = isinstance(inputs, (list, tuple)) and len(inputs) == 1
            model = self._inlined(model, [inputs[0] if is_sole else inputs], {})
            if model is None:
                raise ModelProblem("subclassed")
        return self._layer(model)

    def _layer(self, layer: Any) -> Json:
        if id(layer) in self._described:
            return self._described[id(layer)]
        kind = type(layer).__name__
        found = self._described[id(layer)] = {
            "number": len(self.layers),
            "kind": kind,
            "name": layer.name,
            "module": type(layer).__module__,
            "is_builtin": _is_own(type(layer)),
            "is_operation": not isinstance(layer, self._keras.layers.Layer),
            "weight_count": len(getattr(layer, "weights", ())),
        }
        self.layers.append(layer)
        if _is_network(layer):
            found.update(is_builtin=True, network=self._network(layer))
        elif found["is_builtin"] and kind != "Lambda":
            parts = {key: getattr(layer, name) for key, name in PARTS.get(kind, {}).items()}
            found["parts"] = {
                key: [self._layer(p) for p in part] if key == "cells" else self._layer(part)
                for key, part in parts.items()
            }
            found["config"] = {k: v for k, v in _config(layer).items() if k not in parts}
            found["defaults"] = _defaults(type(layer))
            if hasattr(layer, "get_vocabulary"):
                found["weight_count"] = 0
            elif not parts:
                found["weights"] = [self._weight(w) for w in getattr(layer, "weights", ())]
        else:
            found["weights"] = [self._weight(w) for w in getattr(layer, "weights", ())]
        return found

    def _weight(self, variable: Any) -> str:
        key = str(len(self.weights))
        self.weights[key] = variable.numpy()
        return key

    def _network(self, model: Any) -> Json:
        calls = []
        done = {_place(tensor)[:2] for tensor in model.inputs}
        pending = list(reversed(model.outputs))
        while pending:
            tensor = pending[-1]
            if _place(tensor)[:2] in done:
                pending.pop()
                continue
            layer, node = _producer(tensor)
            args, kwargs = _arguments(layer, node)
            needed = filter(is_symbolic, tf.nest.flatten([args, kwargs]))
            waiting = [other for other in needed if _place(other)[:2] not in done]
            pending += reversed(waiting)
            if not waiting:
                done.add(_place(tensor)[:2])
                calls.append(self._call(layer, args, kwargs, node.outputs))
        return {
            "inputs": self._encoded(input_structure(model)),
            "outputs": self._encoded(output_structure(model)),
            "calls": calls,
            "trainable": model.trainable,
            "is_sequential": isinstance(model, self._keras.Sequential),
        }

    def _call(self, layer: Any, args: List[Any], kwargs: Json, outputs: Any) -> Json:
        is_custom = not _is_own(type(layer)) and not _is_network(layer)
        if is_custom and len(getattr(layer, "weights", ())):
            tensors = [t for t in tf.nest.flatten([args, kwargs]) if is_symbolic(t)]
            inner = tf.nest.map_structure(
                lambda t: self._input_like(t) if is_symbolic(t) else t, [args, kwargs]
            )
            inlined = id(layer) not in self._described and self._inlined(layer, *inner)
            if inlined:
                self._described[id(layer)] = dict(self._layer(inlined), was=type(layer).__name__)
                self.layers.append(layer)  # keeps its id taken
            if "was" in self._described.get(id(layer), ()):
                args, kwargs = [tensors[0] if len(tensors) == 1 else tensors], {}
        return {
            "layer": self._layer(layer),
            "args": [self._encoded(value) for value in args],
            "kwargs": {key: self._encoded(value) for key, value in kwargs.items()},
            "outputs": [self._tensor(tensor) for tensor in tf.nest.flatten(outputs)],
        }

    def _input_like(self, tensor: Any) -> Any:
        name = tensor.name if isinstance(tensor, tf.TensorSpec) else None
        shape, dtype = tuple(tensor.shape), dtype_name(tensor.dtype)
        return self._keras.Input(shape[1:], batch_size=shape[0], dtype=dtype, name=name)

    def _inlined(self, layer: Any, args: List[Any], kwargs: Json) -> Optional[Any]:
        """A custom layer or model as a functional one, if its `call` only connects other layers."""
        inputs = [tensor for tensor in tf.nest.flatten([args, kwargs]) if is_symbolic(tensor)]
        parameter = inspect.signature(layer.call).parameters.get("training")
        if parameter and parameter.default is parameter.empty and "training" not in kwargs:
            kwargs = dict(kwargs, training=None)
        try:
            outputs = layer.call(*args, **kwargs)
            sole = inputs[0] if len(inputs) == 1 else inputs
            model = self._keras.Model(sole, outputs, name=layer.name)
        except Exception:  # anything but layers and operations fails on symbolic tensors
            return None
        kept = {id(weight) for weight in model.weights}
        return model if kept == {id(weight) for weight in layer.weights} else None

    def _tensor(self, tensor: Any) -> int:
        place = _place(tensor)
        if place not in self._numbers:
            self._numbers[place] = len(self.tensors)
            shape = None if getattr(tensor.shape, "rank", 0) is None else list(tensor.shape)
            self.tensors.append(
                {
                    "name": tensor._keras_history[0].name,
                    "shape": shape,
                    "dtype": dtype_name(tensor.dtype),
                    "masked": has_mask(tensor),
                }
            )
        return self._numbers[place]

    def _encoded(self, value: Any) -> Any:
        if is_symbolic(value):
            known = getattr(value, "_inferred_value", None)  # sizes that tf.shape found
            if known is None or None in known:
                return {"tensor": self._tensor(value)}
            value = np.array(known, dtype_name(value.dtype)).reshape(value.shape)
        return encoded(value, self._encoded)


def encoded(value: Any, inner: Any = None) -> Any:
    """An argument of a call as JSON that keeps its type. `decoded` undoes it."""
    inner = inner or encoded
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [inner(item) for item in value]}
    if isinstance(value, dict):
        return {"dict": {key: inner(item) for key, item in value.items()}}
    if isinstance(value, slice):
        return {"slice": [inner(item) for item in (value.start, value.stop, value.step)]}
    if value is Ellipsis:
        return {"ellipsis": None}
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return {"array": _plain(np.asarray(value)), "dtype": tf.as_dtype(value.dtype).name}
    return _plain(value)


def decoded(value: Any, tensors: Dict[int, Any]) -> Any:
    if isinstance(value, list):
        return [decoded(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    if "array" in value:
        return np.array(value["array"], tf.as_dtype(value["dtype"]).as_numpy_dtype)
    if "dict" in value:
        return {key: decoded(item, tensors) for key, item in value["dict"].items()}
    if "slice" in value:
        return slice(*decoded(value["slice"], tensors))
    return tuple(decoded(value["tuple"], tensors)) if "tuple" in value else Ellipsis


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, (np.ndarray, np.generic, tf.Tensor)):
        array = np.asarray(value)
        return _plain((array.astype(float) if array.dtype.kind == "V" else array).tolist())
    if isinstance(value, dict):
        if value.get("class_name") in ("__numpy__", "__tensor__"):
            return _plain(value["config"]["value"])
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, tf.TensorShape)):
        return [_plain(item) for item in value]
    if hasattr(value, "get_config"):
        return {"class_name": type(value).__name__, "config": _plain(value.get_config())}
    return dtype_name(value)


def _config(layer: Any) -> Json:
    config = dict(layer.get_config())
    policy = getattr(layer, "dtype_policy", None)
    if policy is not None:
        config["dtype"] = policy.name
    for key in _FUNCTIONS:
        function = getattr(layer, key, None)
        if key in config and callable(function):
            name = getattr(function, "__name__", type(function).__name__)
            config[key] = name if inspect.isroutine(function) and _is_own(function) else "<custom>"
    if hasattr(layer, "get_vocabulary"):
        lookup = getattr(layer, "_lookup_layer", layer)
        config["vocabulary"] = layer.get_vocabulary()
        if lookup.output_mode == "tf_idf":
            config["idf_weights"] = lookup.idf_weights.numpy()[: len(config["vocabulary"])]
    return dict(_plain(config))


def _defaults(kind: type) -> Json:
    found: Json = {}
    for base in reversed(kind.__mro__[:-1]):
        if "__init__" in vars(base):
            for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items():
                if parameter.default is not parameter.empty:
                    found[name] = _plain(parameter.default)
    return found


def _is_own(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] in _OWN_PACKAGES


def _is_network(layer: Any) -> bool:
    """Whether its graph of layers is all that it computes."""
    caller = next(base for base in type(layer).__mro__ if "call" in vars(base))
    return _is_own(caller) and caller.__name__ in _NETWORKS and bool(getattr(layer, "inputs", ()))


def _place(tensor: Any) -> Tuple[int, ...]:
    layer, node, index = tensor._keras_history
    return id(layer), node, index


def _producer(tensor: Any) -> Tuple[Any, Any]:
    layer, node, _ = tensor._keras_history
    return layer, layer._inbound_nodes[node]


def _arguments(layer: Any, node: Any) -> Tuple[List[Any], Json]:
    """Those that someone chose: not defaults, nor the masks that Keras 3 writes in by itself."""
    if not hasattr(node, "arguments"):
        args, kwargs = node.call_args, node.call_kwargs
    else:
        args, kwargs = node.arguments.args, node.arguments.kwargs
    parameters = inspect.signature(layer.call).parameters
    bound = dict(zip(parameters, args), **kwargs)
    chosen = {}
    for key, value in kwargs.items():
        default = parameters[key].default if key in parameters else inspect.Parameter.empty
        masked = bound.get(next(iter(parameters), "") if key == "mask" else key[: -len("_mask")])
        own = [getattr(tensor, "_keras_mask", None) for tensor in tf.nest.flatten(masked)]
        is_implied = key.endswith("mask") and _are_same(tf.nest.flatten(value), own)
        is_noise = key == "training" and hasattr(node, "arguments") and not value
        if value is not default and not is_implied and not is_noise:
            chosen[key] = value
    return list(args), chosen


def _are_same(first: List[Any], second: List[Any]) -> bool:
    """Whether the same operations make both. Loading makes each mask a second time."""

    def recipe(tensor: Any) -> Tuple[Any, List[Any]]:
        layer, node = _producer(tensor)
        if not hasattr(node, "arguments") or hasattr(layer, "weights"):
            return _place(tensor), []
        settings = {k: v for k, v in _plain(layer.get_config()).items() if k != "name"}
        operands = tf.nest.flatten([node.arguments.args, node.arguments.kwargs])
        return (type(layer), settings), operands

    def is_same(one: Any, other: Any) -> bool:
        if one is other or not (is_symbolic(one) and is_symbolic(other)):
            return one is other or (
                is_symbolic(one) == is_symbolic(other) and _same_value(one, other)
            )
        (kind, operands), (other_kind, others) = recipe(one), recipe(other)
        return kind == other_kind and _are_same(operands, others)

    return len(first) == len(second) and all(map(is_same, first, second))


def _same_value(one: Any, other: Any) -> bool:
    return bool(_plain(one) == _plain(other))
