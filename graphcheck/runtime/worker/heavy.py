"""Feeding a graph its largest constants, of which an import would hold a dozen copies."""

import operator
from functools import reduce
from typing import Any, Dict, Tuple

import numpy as np

from .sessions import v1

_HEAVY_GRAPH_BYTES = 2**26
_HEAVY_TENSOR_BYTES = 2**20
_ALIGNMENT = 64  # TensorFlow copies a fed array that lacks it
_PLAIN_TYPES = {
    dtype.as_datatype_enum: np.dtype(dtype.as_numpy_dtype)
    for dtype in (v1.float16, v1.float32, v1.float64, v1.int8, v1.uint8, v1.int32, v1.int64)
}


def lightened(graph_def: Any, size: int) -> Tuple[Any, Dict[str, Any]]:
    """A graph of `size` bytes with placeholders for those constants, and their values."""
    if size < _HEAVY_GRAPH_BYTES:
        return graph_def, {}
    light, values = v1.GraphDef(), {}
    for node in graph_def.node:
        value = _heavy_value(node)
        if value is None:
            light.node.add().CopyFrom(node)
            continue
        values[node.name + ":0"] = value
        stand_in = light.node.add(name=node.name, op="Placeholder", device=node.device)
        for key in set(node.attr) - {"value"}:
            stand_in.attr[key].CopyFrom(node.attr[key])
        stand_in.attr["shape"].shape.CopyFrom(node.attr["value"].tensor.tensor_shape)
    light.versions.CopyFrom(graph_def.versions)
    light.library.CopyFrom(graph_def.library)
    return light, values


def _heavy_value(node: Any) -> Any:
    """None for any other node, and for a damaged constant, which is TensorFlow's to judge."""
    if node.op != "Const" or node.input or not all(key in node.attr for key in ("value", "dtype")):
        return None
    tensor = node.attr["value"].tensor
    if tensor.dtype not in _PLAIN_TYPES or tensor.dtype != node.attr["dtype"].type:
        return None
    dtype, shape = _PLAIN_TYPES[tensor.dtype], [dim.size for dim in tensor.tensor_shape.dim]
    content = tensor.tensor_content
    size = len(content)
    if size < _HEAVY_TENSOR_BYTES or min(shape, default=0) < 1:
        return None
    if size != reduce(operator.mul, shape, dtype.itemsize):
        return None
    space = np.empty(size + _ALIGNMENT, np.uint8)
    aligned = space[-space.ctypes.data % _ALIGNMENT :][:size]
    aligned[:] = np.frombuffer(content, np.uint8)
    return aligned.view(dtype).reshape(shape)
