"""Elementwise ops. They choose with Select, as Maximum and Minimum lose NaN in old releases."""

from __future__ import annotations

from graphcheck.passes.legalize.expression import Operation, Tensor, const, op
from graphcheck.passes.legalize.nodes.sizes import cast, clamped, zeros_like
from graphcheck.results.changes import Refusal
from graphcheck.schema import dtypes

_SELU_SCALE = 1.0507009873554805
_SELU_SCALE_TIMES_ALPHA = 1.7580993408473768


def leaky_relu(node: Operation) -> Tensor:
    (x,) = node.inputs
    return op("Select", op("Greater", x, 0), x, x * node.get("alpha"))


def selu(node: Operation) -> Tensor:
    (x,) = node.inputs
    negative = (op("Exp", x) - 1) * _SELU_SCALE_TIMES_ALPHA
    return op("Select", op("Less", x, 0), negative, x * _SELU_SCALE)


def clip(node: Operation) -> Tensor:
    x, low, high = node.inputs
    clipped = clamped(x, low, high)
    if x.dtype not in dtypes.FLOATS:
        return clipped
    return op("Select", op("IsNan", x), x, clipped)


def div_no_nan(node: Operation) -> Tensor:
    x, y = node.inputs
    return _zero_where_zero(y, x / y)


def mul_no_nan(node: Operation) -> Tensor:
    x, y = node.inputs
    return _zero_where_zero(y, x * y)


def x_div_y(node: Operation) -> Tensor:
    x, y = node.inputs
    return _zero_where_zero(x, x / y)


def x_log_y(node: Operation) -> Tensor:
    x, y = node.inputs
    return _zero_where_zero(x, x * op("Log1p" if node.op == "Xlog1py" else "Log", y))


def _zero_where_zero(operand: Tensor, result: Tensor) -> Tensor:
    zeros = zeros_like(result)  # comparing with these broadcasts the condition too
    return op("Select", op("Equal", operand, zeros), zeros, result)


def ones_like(node: Operation) -> Tensor:
    (x,) = node.inputs
    return op("Fill", op("Shape", x), const(1, x.dtype))


def comparison(node: Operation) -> list[Tensor]:
    """Equal and NotEqual that answer False and True for shapes that do not broadcast."""
    if not any(value.shape == () for value in node.inputs):
        x, y = (value.shape for value in node.inputs)
        pairs = [(None, None)] if x is None or y is None else zip(x[::-1], y[::-1], strict=False)
        if not all(1 in pair or pair[0] == pair[1] is not None for pair in pairs):
            raise Refusal("it tolerates shapes that do not broadcast, and its shapes are not known")
    return node.again(*node.inputs, incompatible_shape_error=None)


def where(node: Operation) -> Tensor:
    (x,) = node.inputs
    return op("Where", op("NotEqual", x, 0).shaped_like(x))


def bucketize(node: Operation) -> Tensor:
    """Counts from the top, since NaN belongs in the last bucket."""
    (x,) = node.inputs
    boundaries = node.get("boundaries")
    if x.dtype not in dtypes.FLOATS:
        x = cast(x, dtypes.FLOAT32)  # as the kernel compares them
    above = op("Less", op("ExpandDims", x, -1), boundaries)
    return len(boundaries) - op("Sum", cast(above, dtypes.INT32), op("Rank", x))
