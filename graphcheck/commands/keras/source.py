"""Making a graph of a source that holds none: a Keras file, or weights with a --model-fn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphcheck.commands.keras.loading import loaded
from graphcheck.commands.keras.options import KerasOptions
from graphcheck.commands.keras.proof import check_conversion
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.results.changes import Change
from graphcheck.runtime.pool import Workers
from graphcheck.targets.target import Target
from graphcheck.verify.options import VerifyOptions


@dataclass(frozen=True)
class Built:
    model: Model  # a SavedModel, or for a TF1 builder a checkpoint; its path is the user's own
    inputs: tuple[str, ...]  # keys of "serving_default", in Keras' order; none for a TF1 builder
    outputs: tuple[str, ...]  # likewise; for a TF1 builder, the tensors that it returned
    version: str  # of the TensorFlow that built it
    warnings: Sequence[str]
    changes: Sequence[Change]


def built(
    source: Model,
    how: KerasOptions,
    targets: Sequence[Target],
    checks: VerifyOptions,
    pool: Workers,
    verify: bool = True,
) -> Built:
    """Its files are temporary. They last as long as `pool`, which gains the worker."""
    live = pool.enter_context(loaded(source, how, targets, checks, saves=True))
    pool.adopt(live.worker)
    is_keras = "inputs" in live.answer
    model = load_model(live.folder / ("model" if is_keras else "model.meta"), weights=True)
    model = replace(
        model, path=source.path, members=source.members, size_bytes=source.size_bytes, notes=[]
    )
    inputs, outputs = tuple(live.answer.get("inputs", ())), tuple(live.answer["outputs"])
    if is_keras:
        try:
            if verify:
                live.warnings.extend(check_conversion(live.worker, model, inputs, outputs, checks))
        finally:
            live.worker.call("keras", action="close")
    else:
        model = replace(
            model, format="checkpoint", checkpoint=source.checkpoint, folder=source.folder
        )
    return Built(model, inputs, outputs, live.worker.version, live.warnings, live.log.changes)
