"""The real models in ../shared/corpus, and the recorded results of their export tasks."""

import json

import numpy as np
import pytest

from tests.support.paths import SHARED

_INDEX = SHARED / "corpus" / "corpus.json"
MODELS = {m["id"]: m for m in json.loads(_INDEX.read_text())} if _INDEX.exists() else {}


def model_ids(wanted=lambda model: True):
    """Parameters for a test; one skipped parameter where ../shared is absent."""
    absent = pytest.param(None, marks=pytest.mark.skip(reason="needs the models in ../shared"))
    return [name for name, model in MODELS.items() if wanted(model)] or [absent]


def entry_path(name):
    return SHARED / "corpus" / name / MODELS[name]["entry"]


def task_inputs(task):
    """The value of each input, by its name in the source."""
    return {spec["name"]: _input_value(n, spec) for n, spec in enumerate(task["inputs"])}


def _input_value(number, spec):
    dtype = object if spec["dtype"] == "string" else np.dtype(spec["dtype"])
    if "value" in spec:
        return np.array(spec["value"], dtype)
    shape = [size or (32 if axis else 1) for axis, size in enumerate(spec["shape"])]
    if shape and np.dtype(dtype).kind == "f":
        return np.random.RandomState(number).uniform(0, 1, shape).astype(dtype)
    return np.ones(shape, dtype)


def assert_expected(task, outputs):
    """`outputs` are the values of the task's outputs, in its order."""
    for expected, output in zip(task["expected"], outputs, strict=True):
        output = np.asarray(output)
        assert list(output.shape) == expected["shape"]
        positions = np.linspace(0, output.size - 1, min(48, output.size)).astype(int)
        sample = output.reshape(-1)[positions]
        if sample.dtype.kind in "OS":
            assert [item.decode() for item in sample] == expected["values"]
        else:
            floor = max(1e-4 * np.abs(expected["values"]).max(), 1e-7)
            np.testing.assert_allclose(sample, expected["values"], rtol=1e-3, atol=floor)
