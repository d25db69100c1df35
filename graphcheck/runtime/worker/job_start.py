"""Import TensorFlow, and with it any libraries and modules that register more ops."""

import importlib
import os
import sys
from typing import Any, Dict, List


def handle(op_libraries: List[str], imports: List[str]) -> Dict[str, Any]:
    import tensorflow as tf

    for library in op_libraries:
        tf.load_op_library(library)
    if imports:
        sys.path.append(os.getcwd())
    for module in imports:
        importlib.import_module(module)
    return {"version": tf.__version__}
