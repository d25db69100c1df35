"""Write out the ops and kernels that this TensorFlow registers."""

import ctypes
import importlib
import os
import sys
import tempfile
from typing import Any, Dict, Optional

import tensorflow as tf

from .sessions import v1

_C_API_MODULES = (
    "tensorflow.python.client.pywrap_tf_session",
    "tensorflow.python.pywrap_tensorflow",
)
_LOG_KERNELS_SYMBOL = "_ZN10tensorflow23LogAllRegisteredKernelsEv"


def handle(ops: str, kernels: str, contrib: bool) -> Dict[str, Any]:
    if contrib:
        importlib.import_module("tensorflow.contrib")
    with open(ops, "wb") as file:
        file.write(_op_list())
    registry = importlib.import_module("tensorflow.python.framework.op_def_registry")
    listed = getattr(registry, "get_registered_ops", None)
    return {
        "version": tf.__version__,
        "graph_def_version": v1.GRAPH_DEF_VERSION,
        "min_producer": v1.GRAPH_DEF_VERSION_MIN_PRODUCER,
        "ops_complete": _c_api() is not None,
        "python_ops": sorted(listed()) if listed else None,
        "kernel_format": _write_kernels(kernels),
    }


def _c_api() -> Any:
    for name in _C_API_MODULES:
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        if hasattr(module, "TF_GetAllOpList") and hasattr(module, "TF_GetBuffer"):
            return module
    return None


def _op_list() -> bytes:
    c_api = _c_api()
    if c_api:
        return bytes(c_api.TF_GetBuffer(c_api.TF_GetAllOpList()))
    from tensorflow.core.framework import op_def_pb2
    from tensorflow.python.framework import op_def_registry

    return op_def_pb2.OpList(op=op_def_registry.get_registered_ops().values()).SerializeToString()


def _write_kernels(path: str) -> Optional[str]:
    try:
        kernels = importlib.import_module("tensorflow.python.framework.kernels")
        data, kind = kernels.get_all_registered_kernels().SerializeToString(), "proto"
    except ImportError:
        data, kind = _logged_kernels(), "log"
    with open(path, "wb") as file:
        file.write(data)
    return kind if data else None


def _logged_kernels() -> bytes:
    """Older releases can only print their kernels, from C++ to stderr."""
    function = _exported(_LOG_KERNELS_SYMBOL)
    if function is None:
        return b""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            function()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        return log.read()


def _exported(symbol: str) -> Any:
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__file__", None) if "_pywrap_tensorflow" in name else None
        if path and not path.endswith(".py"):
            function = getattr(ctypes.CDLL(path), symbol, None)
            if function is not None:
                return function
    return None
