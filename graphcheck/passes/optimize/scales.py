"""Folding batch normalisation, and other steps that scale or shift each channel, into weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphcheck import limits
from graphcheck.ir import traits
from graphcheck.ir.arrays import Array
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.optimize.purity import anchors, new_constant, stored
from graphcheck.passes.work import Work
from graphcheck.schema import dtypes

# Ops that are linear in their weights, which are input 1: the rank of the result, the input that
# holds the data, and the axes of the weights that make up the result's channels.
_LINEAR = {
    "MatMul": (2, 0, (1,)),
    "Conv2D": (4, 0, (3,)),
    "Conv3D": (5, 0, (4,)),
    "DepthwiseConv2dNative": (4, 0, (2, 3)),
    "Conv2DBackpropInput": (4, 2, (2,)),
}


class _Layer(NamedTuple):
    node: Node
    weights: Array
    channels: int
    rank: int
    is_channels_first: bool


def fold_scales(work: Work) -> None:
    named = work.named
    for node in [node for node in work.graph.all_nodes() if node.op in _LINEAR]:
        if node not in named and (folded := _fold(node, named)):
            work.record("fold-scales", "Scales and shifts went into weights and biases.", folded)


def _fold(node: Node, named: set[Node]) -> list[Node]:
    rank, data, axes = _LINEAR[node.op]
    axes = (0,) if node.op == "MatMul" and node.attr("transpose_b").b else axes
    weights, dtype = stored(node.input(1)), node.attr("T").type
    if weights is None or weights.ndim != rank or dtype not in (dtypes.FLOAT32, dtypes.FLOAT64):
        return []
    if len(node.input(1).uses) > 1 and weights.size > limits.FOLDED_ELEMENTS:
        return []  # it would be stored twice
    sizes = [size if axis in axes else 1 for axis, size in enumerate(weights.shape)]
    layer = _Layer(node, weights, int(np.prod(sizes)), rank, _is_channels_first(node))
    scale, shift, steps, last = np.ones(layer.channels), np.zeros(layer.channels), [], node
    while (last is node or last not in named) and not last.followers and len(last.out.uses) == 1:
        (user,) = last.out.consumers
        if (step := _affine(layer, user, last.out)) is None:
            break
        scale, shift, last = scale * step[0], shift * step[0] + step[1], user
        steps.append(user)
    factor, unscaled = _input_factor(node, data, named)
    is_scaled = factor != 1 or bool(np.any(scale != 1))
    with np.errstate(all="ignore"):
        scaled = (weights * (factor * scale).reshape(sizes)).astype(weights.dtype)
    is_finite = np.isfinite(scaled).all() and np.isfinite(shift.astype(weights.dtype)).all()
    if not is_finite or not (is_scaled or len(steps) > 1):
        return []
    after = anchors([node.input(1)])
    folded = [*steps, *([node.input(data).node] if unscaled is not node.input(data) else [])]
    if is_scaled:
        node.set_input(1, new_constant(node, "weights", scaled, dtype, after))
        node.set_input(data, unscaled)
    if steps:
        waits = [
            n
            for s in steps
            for n in (*s.controls, *anchors(v for v in s.inputs if v.op == "Const"))
        ]
        bias = new_constant(last, "bias", shift, dtype, after)
        layout = "NCHW" if layer.is_channels_first else "NHWC"
        last.become("BiasAdd", [node.out, bias], T=dtype, data_format=layout)
        last.set_inputs(controls=waits)
    return folded


def _input_factor(node: Node, position: int, named: set[Node]) -> tuple[float, Value]:
    """A single number that the data is multiplied by, and the data before that."""
    value = node.input(position)
    source = value.node
    is_private = len(value.uses) == 1 and source not in named and not source.controls
    for at in {"Mul": (0, 1), "RealDiv": (1,)}.get(source.op, ()) if is_private else ():
        number = stored(source.input(at))
        if number is not None and number.shape == () and number != 0:
            return float(number if source.op == "Mul" else 1 / float(number)), source.input(1 - at)
    return 1.0, value


def _affine(layer: _Layer, node: Node, value: Value) -> tuple[Array | float, Array | float] | None:
    """The scale and the shift that `node` gives each channel of `value`, if that is all it does."""
    others = [stored(each) for each in node.inputs if each is not value]
    known = [array.astype(np.float64) for array in others if array is not None]
    if len(known) != len(node.inputs) - 1 or not known:
        return None
    is_first = node.input() is value
    if node.op == "BiasAdd" or node.op in traits.FUSED_BATCH_NORMS:
        fits = is_first and all(array.shape == (layer.channels,) for array in known)
        if not fits or _is_channels_first(node) != layer.is_channels_first:
            return None
        return (1.0, known[0]) if node.op == "BiasAdd" else _normalisation(node, known)
    operand = _by_channel(layer, known[0]) if len(known) == 1 else None
    if operand is None:
        return None
    if node.op == "Sub":
        return (1.0, -operand) if is_first else (-1.0, operand)
    if node.op == "RealDiv":
        return (1 / operand, 0.0) if is_first and operand.all() else None
    return (
        (operand, 0.0) if node.op == "Mul" else (1.0, operand) if node.op in traits.ADDS else None
    )


def _normalisation(node: Node, operands: list[Array]) -> tuple[Array, Array] | None:
    is_read_further = any(value.uses for value in node.outputs[1:])
    if node.attr("is_training").b or len(operands) != 4 or is_read_further:
        return None
    gamma, beta, mean, variance = operands
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + node.attr("epsilon").f)
    return scale, beta - mean * scale


def _by_channel(layer: _Layer, array: Array) -> Array | None:
    sizes = [1] * (layer.rank - array.ndim) + list(array.shape)
    along = sizes[1 if layer.is_channels_first else -1]
    fits = len(sizes) == layer.rank and array.size == along and along in (1, layer.channels)
    return array.reshape(-1) if fits else None


def _is_channels_first(node: Node) -> bool:
    return node.attr("data_format").s.startswith(b"NC")
