"""A Keras model's inputs and outputs. A file states only the inputs' shapes, so the outputs' are
worked out through the common layers, and are unknown behind any other."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import Any

from graphcheck.formats.keras.config import Layer, as_list, references
from graphcheck.results.inspection import Shape, TensorSpec

_SAME = re.compile(
    r"Activation|ActivityRegularization|.*Dropout.*|GaussianNoise|(Batch|Layer|Group|Unit|RMS|)"
    r"Normalization(V1)?|.*ReLU|ELU|Softmax|Masking|Rescaling|Identity|InputLayer"
)
_ELEMENTWISE = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum")
_WINDOWED = re.compile(r"((Separable|Depthwise)?Conv|(Max|Average)Pooling)\dD(Transpose)?")
_UNWORKABLE = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)


def interface(model: Layer) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...]]:
    layers = model.own_layers
    if not layers:
        return (), ()
    by_name = {layer.name: layer for layer in layers}
    starts = [by_name[n] for n, _, _ in _ends(model, "input_layers") if n in by_name] or layers[:1]
    inputs = tuple(
        TensorSpec(
            layer.name if layer.kind == "InputLayer" else f"{layer.name}_input",
            _dtype(layer),
            _stated_shape(layer) or (_stated_shape(model) if len(starts) == 1 else None),
        )
        for layer in starts
    )
    ends = [name for name, _, _ in _ends(model, "output_layers")] or [layers[-1].name]
    shapes = _outputs(model, [spec.shape for spec in inputs])
    return inputs, tuple(
        TensorSpec(name, _dtype(by_name[name]) if name in by_name and shape else None, shape)
        for name, shape in zip(ends, shapes, strict=True)
    )


def _ends(model: Layer, key: str) -> list[tuple[str, int, int]]:
    return list(references(model.settings.get(key)))


def _dtype(layer: Layer) -> str | None:
    dtype = layer.settings.get("input_dtype") or layer.settings.get("dtype")
    if isinstance(dtype, dict) and isinstance(dtype.get("config"), dict):
        dtype = dtype["config"].get("name")
    return dtype.removeprefix("mixed_") if isinstance(dtype, str) else None


def _stated_shape(layer: Layer) -> Shape | None:
    for key in ("batch_shape", "batch_input_shape", "build_input_shape"):
        sizes = as_list(layer.settings.get(key))
        if sizes and all(size is None or type(size) is int for size in sizes):
            return tuple(sizes)
    inner = layer.own_layers
    return _stated_shape(inner[0]) if inner else None


def _outputs(model: Layer, inputs: list[Shape | None]) -> list[Shape | None]:
    layers, ends = model.own_layers, _ends(model, "output_layers")
    if not ends:
        shape = inputs[0]
        for layer in layers:
            shape = _after(layer, [shape])
        return [shape]
    starts = (name for name, _, _ in _ends(model, "input_layers"))
    known = dict(zip(starts, inputs, strict=False))
    for layer in layers:
        # A layer that is called twice, or gives several tensors, has more than one shape.
        if len(layer.nodes) == 1:
            read = [None if at else known.get(name) for name, _, at in references(layer.nodes)]
            known[layer.name] = _after(layer, read)
    return [None if at else known.get(name) for name, _, at in ends]


def _after(layer: Layer, inputs: list[Shape | None]) -> Shape | None:
    if layer.own_layers and layer.kind != "Pipeline":
        return _outputs(layer, inputs or [None])[0]
    if inputs and None not in inputs and layer.settings.get("data_format") != "channels_first":
        with suppress(*_UNWORKABLE):  # a size is unknown, or the config is not as Keras writes it
            shape = tuple(_through(layer.kind, layer.settings, inputs))
            if all(size is None or type(size) is int for size in shape):
                return shape
    return None


def _through(kind: str, config: dict[str, Any], inputs: list[Any]) -> list[Any]:
    batch, *sizes = first = list(inputs[0])
    if _SAME.fullmatch(kind) or (kind in _ELEMENTWISE and len({*inputs}) == 1 < len(inputs)):
        return first
    if kind == "Dense":
        return [*first[:-1], config.get("units") or config["output_dim"]]
    if kind == "Embedding":
        return [*first, config["output_dim"]]
    if kind == "Flatten":
        return [batch, None if None in sizes else math.prod(sizes)]
    if kind == "Reshape":
        target = as_list(config["target_shape"])
        rest = None if None in sizes else math.prod(sizes) // abs(math.prod(target))
        return [batch, *(rest if size == -1 else size for size in target)]
    if kind == "Concatenate":
        along = [shape[config["axis"]] for shape in inputs]
        first[config["axis"]] = None if None in along else sum(along)
        return first
    if re.fullmatch(r"Global\w+Pooling\dD", kind):
        return [batch, *[1] * (len(sizes) - 1) * bool(config.get("keepdims")), sizes[-1]]
    if kind in ("LSTM", "GRU", "SimpleRNN") and not config.get("time_major"):
        return [batch, *sizes[: config["return_sequences"]], config["units"]]
    if kind == "Bidirectional":
        *outer, units = _through(config["layer"]["class_name"], config["layer"]["config"], inputs)
        return [*outer, units * (2 if config["merge_mode"] == "concat" else 1)]
    if kind == "TimeDistributed":
        step: Any = _after(Layer("", config["layer"]), [(batch, *sizes[1:])])
        return [batch, sizes[0], *step[1:]]
    if kind in ("UpSampling2D", "ZeroPadding2D"):
        by = as_list(config.get("size") or config["padding"])
        pairs = zip(sizes[:-1], by, strict=True)
        grown = (s and (s * n if kind[0] == "U" else s + sum(as_list(n))) for s, n in pairs)
        return [batch, *grown, sizes[-1]]
    if _WINDOWED.fullmatch(kind) and not config.get("output_padding"):
        channels = config.get("filters") or sizes[-1] * config.get("depth_multiplier", 1)
        return [batch, *_slid(sizes[:-1], config, kind.endswith("Transpose")), channels]
    raise LookupError(kind)


def _slid(sizes: list[Any], config: dict[str, Any], is_transposed: bool) -> list[int | None]:
    windows = as_list(config.get("kernel_size") or config["pool_size"])
    rates = as_list(config.get("dilation_rate")) or [1] * len(sizes)
    found = []
    for size, window, rate, step in zip(
        sizes, windows, rates, as_list(config["strides"]), strict=True
    ):
        reach = (window - 1) * rate + 1 if config["padding"] == "valid" else 1
        grown = size and size * step + max(reach - step, 0)
        found.append(grown if is_transposed else size and (size - reach) // step + 1)
    return found
