"""What to tell a person when a Keras file or a --model-fn cannot be used."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from graphcheck.commands.keras.hosts import keras_generation
from graphcheck.errors import GraphcheckError, InputError, RefusedError, UsageError, WorkerError
from graphcheck.formats.model import Model
from graphcheck.results.changes import Blocker
from graphcheck.results.export import ExportRefusedError
from graphcheck.runtime.client import CrashError, JobError
from graphcheck.text import did_you_mean, listing

_SAME_MODEL = "The function must build the very model that was saved."
_UNKNOWN_CLASS = re.compile(
    r"Unknown (?:layer|activation function|initializer|regularizer|constraint): '?([\w>]+)"
    r"|Could not locate (?:class|function) '([^']+)'"
)
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
OTHER_FORMS = "Export it with --to frozen or --to saved-model, which need no Keras."


def error_for(model: Model, model_fn: str | None, problem: str, detail: Any) -> GraphcheckError:
    """The error for a `ModelProblem` that the worker raised."""
    path, builder = model.path, model_fn or "its architecture"
    same_model = _SAME_MODEL if model_fn else "Keep the weights with the JSON of their own model."
    items = listing(detail) if isinstance(detail, list) else " ".join(str(detail).split())[:400]
    errors = {
        "code": RefusedError(
            f"Loading {path} would run code that it holds or names: {items}.",
            "If you trust the file, pass --allow-code. Give classes of your own with "
            "--custom-objects FILE.py, or build the model with --model-fn.",
        ),
        "composite": RefusedError(
            f"The model of {path} has a sparse or ragged input or output.",
            "Wrap it in one that takes and gives dense tensors, and name that with --model-fn.",
        ),
        "no-inputs": UsageError(
            f"The model of {path} does not declare its inputs.",
            "Give --input-shape for float32 inputs, or have --model-fn return "
            "(model, [tf.TensorSpec(...)]).",
        ),
        "not-a-model": UsageError(
            f"{model_fn} returned a {items}, which cannot take the weights in {path}.",
            "Return a Keras model or a callable tf.Module; for a TensorFlow 1 checkpoint, "
            "build the graph and return its output tensors.",
        ),
        "no-function": UsageError(
            f"--model-fn {model_fn} names nothing in that module.",
            did_you_mean((model_fn or "").rpartition(":")[2], detail) or "Check the name.",
        ),
        "no-variables": RefusedError(
            f"{model_fn} made no variables in the default graph.",
            f"{path} is a TensorFlow 1 checkpoint: build its graph without opening another.",
        ),
        "mismatch": RefusedError(f"{path} does not fit {builder}: {items}", same_model),
        "unmatched": RefusedError(
            f"{path} has no values for these variables of {builder}: {items}.", same_model
        ),
        "unused": RefusedError(
            f"{path} has weights for which {builder} has no variables, among: {items}.",
            same_model,
        ),
        "subclassed": RefusedError(
            f"The model of {path} is a class with code of its own, which no Keras file can hold.",
            OTHER_FORMS,
        ),
        "ambiguous": RefusedError(
            f"Several parts of {path} fit {model_fn}: {items}.",
            "Choose one by returning tf.train.Checkpoint(NAME=model).",
        ),
    }
    return errors[problem]


def load_failure(
    model: Model, model_fn: str | None, version: str, error: JobError | CrashError
) -> GraphcheckError:
    text = f"{error.error_type}: {error.text}" if isinstance(error, JobError) else error.message
    cause = " ".join(text.split())[:400].rstrip(".")
    if model_fn is not None:
        return UsageError(
            f"--model-fn {model_fn} failed in TensorFlow {version}. {cause}.",
            "Use -v for its traceback.",
        )
    if unknown := _UNKNOWN_CLASS.search(text):
        return RefusedError(
            f"{model.path} uses {unknown[1] or unknown[2]}, which is not part of Keras.",
            "Give the file that defines it with --custom-objects FILE.py, "
            "or build the model with --model-fn.",
        )
    if undefined := _UNDEFINED.search(text):
        return RefusedError(
            f"Code that {model.path} runs uses {undefined[1]}, which a Keras file does not keep.",
            "Define it in a Python file, and give that with --custom-objects FILE.py.",
        )
    return InputError(
        f"The Keras of TensorFlow {version} cannot load {model.path}. {cause}.",
        "Install the release that wrote it with `graphcheck targets install`, "
        "or build the model with --model-fn. Use -v for the traceback.",
    )


def blocked(headline: str, blockers: Sequence[Blocker], hint: str) -> ExportRefusedError:
    lines = [f"{each.op}: {each.reason} ({listing(each.nodes, 3)})." for each in blockers]
    facts = {"blockers": [each.to_json() for each in blockers]}
    return ExportRefusedError("\n".join([headline, *lines]), hint, facts)


def no_keras(model: Model, model_fn: str | None) -> GraphcheckError:
    if model_fn is not None:
        return WorkerError(
            "--model-fn needs a TensorFlow to run in, and none is at hand.",
            "Install one, or get one with `graphcheck targets install RELEASE`.",
        )
    return keras_absent(model.path, keras_generation(model))


def keras_absent(subject: str, generation: int | None) -> WorkerError:
    if generation == 3:
        cure = "Install TensorFlow 2.16 or later, or run `graphcheck targets install 2.22`."
    else:
        cure = "Run `pip install tf-keras` beside TensorFlow, or `graphcheck targets install 2.15`."
    return WorkerError(f"{subject} needs Keras {generation}, which is not at hand.", cure)
