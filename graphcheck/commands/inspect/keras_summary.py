"""What a Keras model is: its inputs, outputs, size and writer."""

from __future__ import annotations

import math
from collections import Counter

from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.formats.keras.shapes import interface
from graphcheck.formats.model import Model
from graphcheck.results.inspection import ModelSummary

_DESCRIPTIONS = {
    "h5": "Keras model in HDF5",
    "keras": "Keras archive",
    "folder": "Keras model in a folder",
    "json": "Keras model in JSON, with weights",
}


def summary_of(model: Model, subject: KerasSubject) -> ModelSummary:
    file = subject.file
    kinds = Counter(layer.kind for layer in subject.layers[1:])
    arrays = (array for path, array in (file.arrays or {}).items() if "metrics/" not in path)
    inputs, outputs = interface(subject.layers[0])
    return ModelSummary(
        path=model.path,
        format=model.format,
        description=_DESCRIPTIONS[file.container],
        size_bytes=model.size_bytes,
        node_count=kinds.total(),
        parameters=sum(math.prod(array.shape) for array in arrays if "float" in array.dtype),
        written_by=file.keras_version,
        inputs=inputs,
        outputs=outputs,
        ops=dict(sorted(kinds.items(), key=lambda item: (-item[1], item[0]))),
        notes=tuple(model.notes),
    )
