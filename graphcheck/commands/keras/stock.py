"""Proving a written Keras file: a stock `load_model` must read it, and it must compute the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphcheck import progress
from graphcheck.commands.keras.held import Held
from graphcheck.ir.build import const_node, make_node, small_tensor
from graphcheck.passes.keras.translate import tensors_in
from graphcheck.results.export import Port
from graphcheck.results.verification import Verification
from graphcheck.runtime.client import JobError, Worker
from graphcheck.schema import GraphDef, dtypes
from graphcheck.text import listing
from graphcheck.verify.inputs import Feeds, Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.proof import Result, judge
from graphcheck.verify.runner import Nature
from graphcheck.verify.trials import Trial, gather

Json = dict[str, Any]

_REPEATS_OF_A_DRAW = 12


class Proof:
    """What the source in `worker` computes, to hold any number of Keras releases to."""

    def __init__(
        self,
        worker: Worker,
        described: Json,
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        options: VerifyOptions,
    ) -> None:
        progress.step(f"Running the source in TensorFlow {worker.version}")
        specs, self._outputs = [port.spec for port in inputs], [port.name for port in outputs]
        graph = _outline(described, [spec.name for spec in specs])
        self._result = Result(graph, specs, self._outputs)
        self._inputs = Inputs(graph, specs, options, {port.source: port.name for port in inputs})
        names = [spec.name for spec in specs]
        self._source = Held(worker, "source", names, self._outputs, _nature(described))
        self._evidence = evidence = gather(self._source, self._inputs, self._outputs, options)
        if evidence.random:
            evidence.doubt = f"{listing(evidence.random)} is random, so its values prove nothing."
        for feeds in _padded(described, evidence.trials[0].feeds) if evidence.trials else ():
            outcome = self._source.run(self._outputs, feeds)
            trial = Trial(feeds, outcome.outputs, "with steps that are masked")
            evidence.trials += [trial] if outcome.ok and not trial.has_nan else []

    def verdict(self, worker: Worker, module: str, path: Path) -> Verification:
        progress.step(f"Loading the result in TensorFlow {worker.version}")
        try:
            worker.call("keras", action="load_stock", module=module, path=path)
        except JobError as error:
            cause = " ".join(error.text.split()).rstrip(".")[-300:]
            reason = f"The Keras of TensorFlow {worker.version} does not load the result: {cause}."
            return Verification("failed", worker.version, reason=reason, crashed=True)
        result = replace(self._source, worker=worker, side="result")
        verdict = judge(result, self._result, self._evidence, self._inputs, is_target=True)
        if verdict.status != "failed" and self._evidence.random and not self._draws(result):
            reason = (
                f"The source draws noise, and in TensorFlow {worker.version} the result does not."
            )
            verdict = replace(verdict, status="failed", reason=reason)
        return replace(verdict, reference_ran_on=self._source.version)

    def _draws(self, result: Held) -> bool:
        names, feeds = list(self._evidence.random), self._evidence.trials[0].feeds
        runs = (result.run(names, feeds).outputs for _ in range(_REPEATS_OF_A_DRAW))
        first = next(runs)
        return any(not np.array_equal(first[name], run[name]) for run in runs for name in first)


def _calls(network: Json) -> Iterator[Json]:
    for call in network["calls"]:
        yield call
        if "network" in call["layer"]:
            yield from _calls(call["layer"]["network"])


def _nature(described: Json) -> Nature:
    types = {tensor["dtype"] for tensor in described["tensors"]}
    calls = list(_calls(described["model"]["network"]))
    return Nature(
        draws=any(call["kwargs"].get("training") for call in calls),
        precision=next((name for name in ("bfloat16", "float16") if name in types), "float32"),
        picks=any("argm" in call["layer"]["name"] for call in calls),
    )


def _outline(described: Json, names: Sequence[str]) -> GraphDef:
    """A graph that tells `Inputs` which inputs are indices, and into how many rows."""
    graph, network = GraphDef(), described["model"]["network"]
    for place, number in enumerate(tensors_in(network["inputs"])):
        graph.node.append(make_node(names[place], "Placeholder"))
        if rows := min(_table_sizes(network, {number}), default=0):
            size = const_node(f"rows {place}", small_tensor(rows, dtypes.INT32))
            graph.node.extend(
                [size, make_node(f"use {place}", "OneHot", [names[place], size.name])]
            )
    return graph


def _table_sizes(network: Json, indices: set[int]) -> Iterator[int]:
    for call in network["calls"]:
        layer, operands = call["layer"], list(tensors_in(call["args"]))
        if indices.isdisjoint(operands):
            continue
        if "network" in layer:
            pairs = zip(operands, tensors_in(layer["network"]["inputs"]), strict=False)
            yield from _table_sizes(layer["network"], {i for outer, i in pairs if outer in indices})
        elif "Embedding" in layer["kind"] and "config" in layer:
            yield layer["config"]["input_dim"]
        elif not layer["weight_count"] and "vocabulary" not in layer.get("config", ()):
            indices.update(call["outputs"])


def _padded(described: Json, feeds: Feeds) -> Iterator[Feeds]:
    """Random inputs have no padding, and so would leave every mask untried."""
    if not any(tensor["masked"] for tensor in described["tensors"]):
        return
    layers = (call["layer"] for call in _calls(described["model"]["network"]))
    fill = next((x["config"]["mask_value"] for x in layers if x["kind"] == "Masking"), 0)
    for at_the_end in (True, False):
        padded = {name: array.copy() for name, array in feeds.items()}
        for array in padded.values():
            if array.ndim > 1 and array.shape[1] > 1 and array.dtype.kind in "fiu":
                count = (array.shape[1] + 2) // 3
                array[:, slice(-count, None) if at_the_end else slice(count)] = fill
        yield padded
