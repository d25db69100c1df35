"""A Keras model or tf.Module as one function of flat, named tensors, and as a SavedModel."""

import re
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np
import tensorflow as tf


class ModelProblem(Exception):
    """Something that the user must put right. `kind` tells the client what to advise."""

    def __init__(self, kind: str, detail: Any = "") -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail


class Served:
    def __init__(self, model: Any, specs: Any = None, shapes: Sequence[Any] = ()) -> None:
        """`specs` and then `shapes`, as (name, sizes), describe inputs that the model does not."""
        self.model = model
        self.is_keras = hasattr(model, "get_config") and hasattr(model, "weights")
        self._function = model if self.is_keras else _function_of(model)
        self.structure = specs or _declared_inputs(model, self._function) or _of_shapes(shapes)
        flat = tf.nest.flatten(self.structure)
        if any(getattr(x, "sparse", False) or not _is_dense(x) for x in flat):
            raise ModelProblem("composite")
        names = _dict_keys(self.structure) or [_input_name(x) for x in flat]
        self.input_keys = _keys(names, "input")
        self._specs = [
            tf.TensorSpec(x.shape, x.dtype, key) for x, key in zip(flat, self.input_keys)
        ]
        self.output_keys: List[str] = []
        self.draws_anew = False  # whether the last trace replaced a seed of Keras 3
        self._state = [v for layer in layers_in(model) for v in _rnn_state(layer)]

    def __call__(self, *tensors: Any) -> Dict[str, Any]:
        inputs = tf.nest.pack_sequence_as(self.structure, list(tensors))
        if self.is_keras:
            is_sole = isinstance(inputs, (list, tuple)) and len(inputs) == 1
            result = self.model(inputs[0] if is_sole else inputs, training=False)
        else:
            result = self._function(*(inputs if isinstance(inputs, (list, tuple)) else [inputs]))
        flat = tf.nest.flatten(result)
        if not all(map(_is_dense, flat)):
            raise ModelProblem("composite")
        names = _dict_keys(result) or list(getattr(self.model, "output_names", None) or ())
        self.output_keys = _keys(names if len(names) == len(flat) else [""] * len(flat), "output")
        return dict(zip(self.output_keys, flat))

    def run(self, arrays: Sequence[Any]) -> Dict[str, Any]:
        """One call, after which a stateful model is as it was before."""
        if not tf.executing_eagerly():
            self.model.reset_states()
            values = self.model.predict(list(arrays), batch_size=len(arrays[0]))
            return {str(place): value for place, value in enumerate(tf.nest.flatten(values))}
        before = [(variable, variable.numpy()) for variable in self._state]
        tensors = [tf.cast(tf.constant(a), spec.dtype) for a, spec in zip(arrays, self._specs)]
        try:
            return {key: np.asarray(value) for key, value in self(*tensors).items()}
        finally:
            for variable, value in before:
                variable.assign(value)

    def trace(self) -> Any:
        def serve(*tensors: Any) -> Dict[str, Any]:
            return self(*tensors)

        return tf.function(serve, autograph=False).get_concrete_function(*self._specs)

    def _fresh_seed(self, ordered: bool = True) -> Any:
        self.draws_anew = True
        return tf.random.uniform([2], maxval=2**31 - 1, dtype=tf.int32)

    def save(self, folder: str) -> None:
        """Write only what serving needs, since saving a Keras 2 model traces every layer anew."""
        for layer in layers_in(self.model):
            for generator in getattr(layer, "_seed_generators", ()):
                generator.next = self._fresh_seed  # frozen, its state would repeat one draw
        traced = self.trace()
        self._state = [variable for variable in traced.variables if not variable.trainable]
        root = tf.Module()
        # They come from a set, and their order here becomes that of the export's nodes.
        root.used_variables = sorted(traced.variables, key=lambda variable: variable.name)
        if hasattr(tf.train, "TrackableView"):
            parts = [self.model, *layers_in(self.model)]
            found = (item for part in parts for item in tf.train.TrackableView(part).descendants())
            root.tables = list({id(t): t for t in found if hasattr(t, "resource_handle")}.values())
        else:
            root.model = self.model
        tf.saved_model.save(root, folder, signatures={"serving_default": traced})


def layers_in(model: Any) -> List[Any]:
    return list(model._flatten_layers()) if hasattr(model, "_flatten_layers") else []


def input_structure(model: Any) -> Any:
    for attribute in ("_inputs_struct", "_nested_inputs"):  # dicts stay dicts
        nested = getattr(getattr(model, "_functional", None) or model, attribute, None)
        if nested is not None:
            return nested
    return list(model.inputs)


def output_structure(model: Any) -> Any:
    graph = getattr(model, "_functional", None) or model
    return getattr(graph, "_outputs_struct", getattr(graph, "_nested_outputs", model.outputs))


def _rnn_state(layer: Any) -> List[Any]:
    states = getattr(layer, "states", None) if getattr(layer, "stateful", False) else None
    return [state for state in tf.nest.flatten(states) if hasattr(state, "assign")]


def _function_of(module: Any) -> Callable[..., Any]:
    public = [name for name in dir(module) if not name.startswith("_")]
    members: List[Any] = [getattr(module, name, None) for name in public]
    typed = [member for member in members if getattr(member, "input_signature", None)]
    if callable(module):
        return module.__call__
    if len(typed) != 1:
        raise ModelProblem("not-a-model", type(module).__name__)
    return typed[0]


def _declared_inputs(model: Any, function: Any) -> Any:
    if getattr(model, "inputs", None):
        nested = input_structure(model)
        return nested if tf.nest.is_nested(nested) else [nested]
    return getattr(function, "input_signature", None)


def _of_shapes(shapes: Sequence[Any]) -> Any:
    if not shapes:
        raise ModelProblem("no-inputs")
    return [tf.TensorSpec(sizes, tf.float32, name or None) for name, sizes in shapes]


def _is_dense(value: Any) -> bool:
    names = type(value).__name__ + type(getattr(value, "type_spec", None)).__name__
    return "Sparse" not in names and "Ragged" not in names


def _input_name(tensor: Any) -> str:
    return (tensor.name or "").partition(":")[0]


def _dict_keys(structure: Any) -> Optional[List[str]]:
    if isinstance(structure, dict) and len(structure) == len(tf.nest.flatten(structure)):
        return [str(key) for key in sorted(structure)]  # the order in which tf.nest flattens
    return None


def _keys(names: Sequence[str], stem: str) -> List[str]:
    """Distinct identifiers, which is what a signature takes."""
    keys: List[str] = []
    for number, name in enumerate(names):
        key = re.sub(r"[^A-Za-z0-9_]", "_", name)
        if not key[:1].isalpha():
            key = "%s_%s" % (stem, key or number)
        while key.lower() in (taken.lower() for taken in keys):
            key += "_%d" % number
        keys.append(key)
    return keys
