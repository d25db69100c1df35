"""Named arrays through a file, without pickle. The client and the worker both use this."""

import json
from typing import Any, Dict, Mapping

import numpy as np


def save_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    entries = []
    stored: Dict[str, Any] = {}
    for number, (name, value) in enumerate(arrays.items()):
        # Text goes through `object`, as numpy's own string types drop trailing zero bytes.
        is_text = np.asarray(value).dtype.kind in "OSU"
        array = np.array(value, dtype=object) if is_text else np.asarray(value)
        entries.append({"name": name, "shape": array.shape, "text": is_text})
        if is_text:
            items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
            stored["lengths%d" % number] = np.array([len(item) for item in items], dtype=np.int64)
            array = np.array(bytearray(b"".join(items)), dtype=np.uint8)
        elif array.dtype.names:  # TensorFlow's quantized types
            array = array[array.dtype.names[0]]
        elif array.dtype.type.__module__ != "numpy":  # bfloat16, float8 and the like
            array = array.astype(np.float32)
        stored["values%d" % number] = array
    stored["entries"] = np.frombuffer(json.dumps(entries).encode(), dtype=np.uint8)
    with open(path, "wb") as file:
        np.savez(file, **stored)


def load_arrays(path: str) -> Dict[str, Any]:
    """The arrays that `save_arrays` wrote. Text comes back as object arrays of bytes."""
    arrays = {}
    with np.load(path, allow_pickle=False) as stored:
        for number, entry in enumerate(json.loads(stored["entries"].tobytes().decode())):
            array = stored["values%d" % number]
            if entry["text"]:
                data, lengths = array.tobytes(), stored["lengths%d" % number]
                array = np.empty(len(lengths), dtype=object)
                array[:] = [data[end - n : end] for n, end in zip(lengths, np.cumsum(lengths))]
                array = array.reshape(entry["shape"])
            arrays[entry["name"]] = array
    return arrays
