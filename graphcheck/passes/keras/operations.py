"""A TensorFlow operation as layers that a stock Keras loads, for layers that have no equal."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, Protocol

from graphcheck.passes.keras.dialect import Dialect
from graphcheck.results.changes import Refusal

Json = dict[str, Any]

# fmt: off
_SAME_NAME = (
    "Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Square", "Sin", "Cos", "Tan", "Sinh", "Cosh",
    "Tanh", "Sigmoid", "Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "Floor", "Ceil",
    "Round", "Sign", "Erf", "Reciprocal", "LogicalNot", "StopGradient", "ZerosLike", "OnesLike",
    "Softmax", "LogSoftmax",
)
_UNARY = {
    "Abs": "absolute", "Neg": "negative", "IsNan": "isnan", "IsInf": "isinf", "Atan": "arctan",
    "IsFinite": "isfinite", "Asin": "arcsin", "Acos": "arccos",
    **{op: re.sub(r"(?<=.)([A-Z])", r"_\1", op).lower() for op in _SAME_NAME},
}
# Those that keras.ops and tf.math spell alike.
_BINARY = {
    "Add": "add", "AddV2": "add", "Sub": "subtract", "Mul": "multiply", "Maximum": "maximum",
    "Minimum": "minimum", "Equal": "equal", "NotEqual": "not_equal", "Less": "less",
    "LessEqual": "less_equal", "Greater": "greater", "GreaterEqual": "greater_equal",
    "LogicalAnd": "logical_and", "LogicalOr": "logical_or", "DivNoNan": "divide_no_nan",
}
_OF_KERAS_3 = {
    **_UNARY, **_BINARY, "RealDiv": "divide", "Pow": "power", "FloorDiv": "floor_divide",
    "FloorMod": "mod", "Atan2": "arctan2", "SelectV2": "where",
}
_OF_KERAS_2 = {**_BINARY, "RealDiv": "truediv", "Pow": "pow"}
_REDUCTIONS = ("Mean", "Sum", "Max", "Min", "Prod", "Any", "All")
_RESIZES = {"ResizeBilinear": "bilinear", "ResizeNearestNeighbor": "nearest"}
# fmt: on


class Emit(Protocol):
    def __call__(
        self, kind: str, config: Json, args: list[Any], kwargs: Json, outputs: list[Json]
    ) -> list[Json]:
        """Add a call of a new layer, and return its tensors."""


def lowered(
    operation: Json, dialect: Dialect, emit: Emit, shape_of: Callable[[Json], Any]
) -> list[Json]:
    """The results of an operation from the worker's `trace`, whose operands are resolved."""
    op, operands, outputs = operation["op"], list(operation["operands"]), operation["outputs"]
    shape: Any = outputs[0]["shape"] if outputs else None
    # Sizes that are computed from the input's own would be lost between layers.
    is_nearly_fixed = shape is not None and shape.count(None) < 2
    if op == "Reshape" and is_nearly_fixed and operation["attrs"]["Tshape"] == "int32":
        operands[1] = {"array": [size or -1 for size in shape], "dtype": "int32"}
    operation = {**operation, "operands": operands}
    if dialect.generation == 2:
        return _in_keras_2(operation, dialect, emit)
    results = _Keras3(operation, dialect, emit, shape_of).results()
    return results if isinstance(results, list) else [results]


def _in_keras_2(operation: Json, dialect: Dialect, emit: Emit) -> list[Json]:
    op, operands, outputs = operation["op"], operation["operands"], operation["outputs"]
    dtypes = {operand.get("dtype") for operand in operands}
    if not operation["is_portable"] or "resource" in dtypes or "Func" in op or not outputs:
        raise Refusal(f"no layer can hold its {op} operation")
    if not dialect.has_op(op, operation["stated"]):
        raise Refusal(f"its {op} operation is too new for {dialect.title}")
    scalars = all(not isinstance(operand.get("array"), list) for operand in operands)
    if op in _OF_KERAS_2 and scalars and dialect.arguments("TFOpLambda") is not None:
        args = [operand.get("array", operand) for operand in operands]
        return emit("TFOpLambda", {"function": f"math.{_OF_KERAS_2[op]}"}, args, {}, outputs)
    if dialect.arguments("TensorFlowOpLayer") is None:
        raise Refusal(f"{dialect.title} has no layer for its {op} operation")
    constants = {str(place): each for place, each in enumerate(operands) if "array" in each}
    config = {"node_def": operation["node"], "constants": constants}
    tensors = [operand for operand in operands if "tensor" in operand]
    if not tensors:
        raise Refusal(f"its {op} operation has no input")
    return emit("TensorFlowOpLayer", config, [tensors], {}, outputs)


class _Keras3:
    def __init__(
        self, operation: Json, dialect: Dialect, emit: Emit, shape_of: Callable[[Json], Any]
    ) -> None:
        self._op, self._attrs = operation["op"], operation["attrs"]
        self._operands, self._outputs = operation["operands"], operation["outputs"]
        self._dialect, self._emit, self._shape_of = dialect, emit, shape_of

    def results(self) -> Any:
        op, attrs, call, known = self._op, self._attrs, self._call, self._known
        operands = [_scalar_or_same(operand) for operand in self._operands]
        x = operands[0] if operands else None
        if op in _OF_KERAS_3:
            return call(_OF_KERAS_3[op], *operands)
        if op in _REDUCTIONS:
            return call(op.lower(), x, axis=known(1), keepdims=attrs["keep_dims"])
        if op in _RESIZES and attrs["half_pixel_centers"]:
            height, width = known(1)
            config = {"height": height, "width": width, "interpolation": _RESIZES[op]}
            return self._emit("Resizing", config, [x], {}, self._outputs)
        ways: dict[str, Callable[[], Any]] = {
            "Cast": lambda: call("cast", x, attrs["DstT"]),
            "Erfc": lambda: call("subtract", 1.0, call("erf", x)),
            "LeakyRelu": lambda: call("leaky_relu", x, negative_slope=attrs["alpha"]),
            "SquaredDifference": lambda: call("square", call("subtract", *operands)),
            "AddN": lambda: functools.reduce(functools.partial(call, "add"), operands),
            "BiasAdd": lambda: self._if(attrs["data_format"] == "NHWC") or call("add", *operands),
            "ArgMax": lambda: call("argmax", x, axis=known(1)),
            "ArgMin": lambda: call("argmin", x, axis=known(1)),
            "ConcatV2": lambda: call("concatenate", self._operands[:-1], axis=known(-1)),
            "Pack": lambda: call("stack", self._operands, axis=attrs["axis"]),
            "Unpack": lambda: call("unstack", x, num=attrs["num"], axis=attrs["axis"]),
            "Split": lambda: call("split", operands[1], attrs["num_split"], axis=known(0)),
            "SplitV": lambda: call("split", x, self._cuts(known(2)), axis=known(2)),
            "Reshape": lambda: call("reshape", x, {"tuple": known(1)}),
            "Transpose": lambda: call("transpose", x, known(1)),
            "ExpandDims": lambda: call("expand_dims", x, known(1)),
            "Squeeze": lambda: call("squeeze", x, axis=_one_or_all(attrs["squeeze_dims"])),
            "ReverseV2": lambda: call("flip", x, axis=known(1)),
            "Tile": lambda: call("tile", x, known(1)),
            "Pad": lambda: call("pad", x, known(1)),
            "PadV2": lambda: call("pad", x, known(1), constant_values=known(2)),
            "MirrorPad": lambda: call("pad", x, known(1), mode=attrs["mode"].lower()),
            "GatherV2": lambda: (
                self._if(not attrs["batch_dims"]) or call("take", x, operands[1], axis=known(2))
            ),
            "Cumsum": lambda: (
                self._if(not attrs["exclusive"] and not attrs["reverse"])
                or call("cumsum", x, axis=known(1))
            ),
            "OneHot": lambda: (
                self._if((known(2), known(3)) == (1, 0))
                or call("one_hot", x, known(1), axis=attrs["axis"], dtype=attrs["T"])
            ),
            "Einsum": lambda: call("einsum", attrs["equation"], *operands),
            "MatMul": lambda: self._product("transpose_a", "transpose_b"),
            "BatchMatMulV2": lambda: self._product("adj_x", "adj_y"),
            "StridedSlice": lambda: call("get_item", x, {"tuple": self._key()}),
            "DepthToSpace": self._depth_to_space,
        }
        self._if(op in ways)
        return ways[op]()

    def _call(self, function: str, *args: Any, **kwargs: Any) -> Any:
        """Every step has the type of the whole. Only the last one's shape is looked at."""
        results = self._emit(f"ops.{function}", {}, list(args), kwargs, self._outputs)
        return results if len(results) > 1 else results[0]

    def _if(self, holds: bool) -> Any:
        if not holds:
            raise Refusal(f"{self._dialect.title} has no equal of its {self._op} operation")

    def _known(self, place: int) -> Any:
        if "array" not in self._operands[place]:
            raise Refusal(f"{self._dialect.title} needs fixed sizes for its {self._op} operation")
        return self._operands[place]["array"]

    def _cuts(self, axis: int) -> list[int]:
        sizes = [output["shape"] and output["shape"][axis] for output in self._outputs[:-1]]
        self._if(None not in sizes)
        return [sum(sizes[: count + 1]) for count in range(len(sizes))]

    def _product(self, *flags: str) -> Any:
        pairs = zip(self._operands, flags, strict=True)
        factors = [self._call("swapaxes", x, -1, -2) if self._attrs[f] else x for x, f in pairs]
        return self._call("matmul", *factors)

    def _key(self) -> list[Any]:
        key: list[Any] = []
        for place, (start, stop, step) in enumerate(zip(*map(self._known, (1, 2, 3)), strict=True)):
            flags = {name for name, mask in self._attrs.items() if _has_bit(name, mask, place)}
            if "ellipsis_mask" in flags:
                key.append({"ellipsis": None})
            elif "new_axis_mask" in flags:
                key.append(None)
            elif "shrink_axis_mask" in flags:
                key.append(start)
            else:
                first = None if "begin_mask" in flags else start
                key.append({"slice": [first, None if "end_mask" in flags else stop, step]})
        return key

    def _depth_to_space(self) -> Any:
        (x,), size = self._operands, self._attrs["block_size"]
        shape = self._shape_of(x)
        self._if(self._attrs["data_format"] == "NHWC" and bool(shape) and bool(shape[3]))
        _, height, width, depth = shape
        each = depth // size**2
        if height and width:
            x = self._call("reshape", x, {"tuple": [-1, height, width, size, size, each]})
            x = self._call("transpose", x, [0, 1, 3, 2, 4, 5])
            return self._call("reshape", x, {"tuple": [-1, height * size, width * size, each]})
        # With sizes unknown, a transposed convolution puts each channel in its place.
        ones = [[float(row == column) for column in range(depth)] for row in range(depth)]
        blocks = [ones[start : start + each] for start in range(0, depth, each)]
        kernel = [blocks[row * size : (row + 1) * size] for row in range(size)]
        constant = {"array": kernel, "dtype": self._attrs["T"]}
        return self._call("conv_transpose", x, constant, strides=size, data_format="channels_last")


def _scalar_or_same(operand: Json) -> Any:
    """A Python number takes the type of the tensor beside it."""
    return operand if isinstance(operand.get("array", []), list) else operand["array"]


def _one_or_all(axes: list[int]) -> Any:
    return axes[0] if len(axes) == 1 else {"tuple": axes} if axes else None


def _has_bit(name: str, mask: Any, place: int) -> bool:
    return name.endswith("_mask") and bool(mask >> place & 1)
