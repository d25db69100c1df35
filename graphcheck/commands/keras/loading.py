"""A Keras file, or weights with a --model-fn, as a live model in a worker."""

from __future__ import annotations

import copy
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphcheck import progress
from graphcheck.commands.keras import model_fn as model_functions
from graphcheck.commands.keras import problems
from graphcheck.commands.keras.hosts import keras_generation, keras_hosts, written_by
from graphcheck.commands.keras.lambdas import Lambdas, needs_another_python, take_lambdas
from graphcheck.commands.keras.options import KerasOptions
from graphcheck.errors import GraphcheckError, RefusedError, UsageError
from graphcheck.formats.keras.config import all_layers
from graphcheck.formats.keras.file import KerasFile
from graphcheck.formats.model import Model
from graphcheck.passes.keras.log import Log
from graphcheck.passes.keras.upgrade import to_float32, upgrade
from graphcheck.runtime.client import CrashError, JobError, Worker, open_worker
from graphcheck.runtime.interpreter import python_version
from graphcheck.targets.target import Target
from graphcheck.text import listing
from graphcheck.verify.options import VerifyOptions

_REBUILD = "Write the model anew, and name that function with --model-fn."
_WARNINGS = {
    "theano": "Theano trained this model, so its convolution kernels were flipped. Theano pads "
    "strided convolutions and poolings otherwise: check the outputs against known ones.",
    "sampler": "The model draws noise even in inference. The export draws anew on every run, and "
    "does not follow the sequence of Keras' seed.",
}


@dataclass(frozen=True)
class Loaded:
    worker: Worker
    folder: Path  # for temporary files
    answer: dict[str, Any]
    log: Log
    warnings: list[str] = field(default_factory=list)


@contextmanager
def loaded(
    model: Model, how: KerasOptions, targets: Sequence[Target], checks: VerifyOptions, saves: bool
) -> Iterator[Loaded]:
    """`saves` also writes the model into `folder`: as "model", a SavedModel, or "model.meta"."""
    log, shapes = Log(), list(checks.input_shapes.items())
    if model.keras and model.keras.reaches_out and not checks.allow_host_access:
        raise RefusedError(
            f"{model.path} has links that lead to other files.",
            "If you trust it, pass --allow-host-access.",
        )
    if how.model_fn is not None:
        request, lambdas = model_functions.request(model, how.model_fn), Lambdas()
    else:
        request, lambdas = _file_request(model, how, log)
    builds = bool(how.model_fn or how.custom_objects)
    hosts = keras_hosts(model, targets, builds, any_python=not lambdas.pythons)
    if lambdas.pythons:
        hosts = [host for host in hosts if python_version(host.python) in lambdas.pythons][:2]
        if not hosts:
            raise needs_another_python(model, lambdas, keras_generation(model) or 2)
    failures: list[GraphcheckError] = []
    for interpreter in hosts:
        with open_worker(interpreter) as worker, _scratch_folder(worker) as folder:
            progress.step(f"Building the model in TensorFlow {worker.version}")
            serving = {"shapes": shapes, "float32": how.float32, "saves": saves}
            try:
                answer = worker.call("keras", **request, folder=folder, serving=serving)
            except (JobError, CrashError) as error:  # another release's Keras may do better
                failures.append(problems.load_failure(model, how.model_fn, worker.version, error))
                continue
            if answer.get("problem") == "no-keras":
                continue
            if "problem" in answer:
                raise problems.error_for(model, how.model_fn, answer["problem"], answer["detail"])
            if narrow := answer.get("widened"):
                log.change("float32", "Layers that computed in 16 bits now do so in 32.", *narrow)
            warnings = [_WARNINGS[key] for key in answer.get("warnings", ())]
            yield Loaded(worker, folder, answer, log, warnings + _resizing_warnings(model))
            return
    raise failures[0] if failures else problems.no_keras(model, how.model_fn)


def _file_request(model: Model, how: KerasOptions, log: Log) -> tuple[dict[str, Any], Lambdas]:
    file = model.keras
    if file is None or file.config is None:
        raise RefusedError(
            f"{model.path} holds weights only, with no graph or architecture.",
            "Put its model.json beside it, or name the function that builds its model: "
            "--model-fn module:function.",
        )
    if how.custom_objects is not None and not Path(how.custom_objects).is_file():
        raise UsageError(
            f"--custom-objects names {how.custom_objects}, which is not a file.",
            "Give the path of a Python file that defines the custom classes and functions.",
        )
    config, version = copy.deepcopy(file.config), written_by(model)
    upgrade(config, version, log)
    if log.blockers:
        raise problems.blocked(f"No Keras of today reads {model.path}.", log.blockers, _REBUILD)
    if how.float32:
        to_float32(config, log)
    lambdas = take_lambdas(model, config) if how.allow_code else Lambdas()
    is_dated = file.keras_version is not None
    apart = file.container == "json" or bool(file.shards)
    path, kind = model_functions.weights_of(model) if apart else _whole(model, file)
    source = {
        "config": config,
        "is_edited": config != file.config,
        "weights": path.absolute(),
        "kind": kind,
        "apart": apart,
        "has_odd_paths": any(_is_odd(name) for name in file.arrays or ()),
        "allow_code": how.allow_code,
        "custom_objects": how.custom_objects and Path(how.custom_objects).absolute(),
        "functions": lambdas.functions,
        # Keras 3.16 stopped masks at recurrent layers.
        "hands_on_masks": version < (3, 16) if is_dated and (3, 0) <= version <= (3, 16) else None,
        "is_early": _ran_on_tensorflow_1(model),
    }
    return {"action": "load", "generation": keras_generation(model), "source": source}, lambdas


def _whole(model: Model, file: KerasFile) -> tuple[Path, str]:
    assert model.file
    return model.file, "h5" if file.container == "h5" else "keras"


def _is_odd(array: str) -> bool:
    """Keras once wrote Windows' separator into these paths, and up to 2.13 another word."""
    return "\\" in array or "_layer_checkpoint_dependencies" in array


def _ran_on_tensorflow_1(model: Model) -> bool:
    """TensorFlow 2.0 and 2.1 call their Keras 2.2.4-tf."""
    is_bundled = bool(model.keras and model.keras.keras_version == "2.2.4-tf")
    return (0, 0) < written_by(model) < (2, 3) and not is_bundled


def _resizing_warnings(model: Model) -> list[str]:
    file = model.keras
    if (
        not file
        or not file.config
        or written_by(model) >= (2, 4)
        or file.keras_version == "2.3.0-tf"
    ):
        return []
    layers = all_layers(file.config)
    names = [x.path for x in layers if x.settings.get("interpolation") == "bilinear"]
    if not names:
        return []
    return [
        f"Keras {file.keras_version} may have run {listing(names)} on TensorFlow 1, whose bilinear "
        "upsampling is shifted by half a pixel from that of TensorFlow 2, which this export has."
    ]


@contextmanager
def _scratch_folder(worker: Worker) -> Iterator[Path]:
    folder = worker.scratch()
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
