"""Proving a SavedModel that was written, through each of TensorFlow's two loaders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphcheck.commands.reexport.job import Job
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.ir.read import tensor_name
from graphcheck.results.export import unverified
from graphcheck.results.inspection import Signature
from graphcheck.results.verification import Verification
from graphcheck.runtime.client import Worker
from graphcheck.schema import dtypes
from graphcheck.targets.hosts import hosts_for
from graphcheck.verify.proof import Prover, Result, worst_of
from graphcheck.verify.reference import Reference, saved_model_program
from graphcheck.verify.session import open_session


def prove(
    job: Job, folder: Path, signatures: Sequence[Signature]
) -> tuple[Verification, list[str]]:
    """The verdict, and a warning if tf.saved_model.load, which the source is for, fails."""
    written, checks = load_model(folder, weights=True), job.options.checks
    unfed = replace(checks, feed=None, input_shapes={})  # the user's inputs are the first's
    verdicts, main = [], None
    for signature in signatures:  # each loaded as Serving loads it
        result, own = _result(written, signature), unfed if main else checks
        prover = Prover(Reference(job.model), result, own, job.pool, job.targets)
        verdict, main = prover.in_releases(), main or prover
        if verdict.reason and len(signatures) > 1:
            verdict = replace(verdict, reason=f"Signature {signature.key!r}: {verdict.reason}")
        if verdict.status == "failed":
            raise unverified(verdict, "--signature keeps one signature alone.")
        verdicts.append(verdict)
    assert main
    for interpreter in hosts_for(job.targets).for_result if job.model.has_objects else ():
        with job.pool.briefly(interpreter) as worker:
            if reason := _object_load_failure(worker, main, signatures[0]):
                advice = "Use tf.compat.v1.saved_model.load: tf.saved_model.load fails on it."
                return worst_of(verdicts), [f"{advice} {reason}"]
    return worst_of(verdicts), []


def _object_load_failure(worker: Worker, prover: Prover, signature: Signature) -> str | None:
    assert prover.result.program
    if not worker.call("session", action="has_object_loader", key="")["answer"]:
        return None
    keys = {spec.name: f"in {key}" for key, spec in signature.inputs.items()}
    keys.update({spec.name: f"out {key}" for key, spec in signature.outputs.items()})
    program = replace(prover.result.program, signature=signature.key, restore=(), renamed=keys)
    with open_session(worker, program) as session:
        verdict = prover.in_runner(session, once=True)
    return verdict.reason if verdict.status == "failed" else None


def _result(written: Model, signature: Signature) -> Result:
    assert written.graph
    # Some signatures misstate dtypes, and no loader minds.
    types = {
        tensor_name(node.name): dtypes.name(node.attr["dtype"].type)
        for node in written.graph.node
        if node.op == "Placeholder" and "dtype" in node.attr
    }
    return Result(
        written.graph,
        [
            replace(spec, dtype=types.get(spec.name, spec.dtype))
            for spec in signature.inputs.values()
        ],
        list(dict.fromkeys(spec.name for spec in signature.outputs.values())),
        aliases={key: spec.name for key, spec in signature.inputs.items()},
        program=saved_model_program(written, {}, lenient=False),
    )
