"""An export to ONNX or TFLite: the graph is fitted, converted, and proved in the real runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from graphcheck import progress
from graphcheck.checks.convertible import WAY_OUT
from graphcheck.commands.reexport.converted_ports import fixing_flags, written_ports
from graphcheck.commands.reexport.draft import Contents, Draft
from graphcheck.commands.reexport.frozen import Frozen, contents_of, frozen_for, write_graph
from graphcheck.commands.reexport.job import Job
from graphcheck.commands.reexport.proving import LOOK_INTO_IT, result_of, source_of
from graphcheck.ir import walk
from graphcheck.ir.read import find_values
from graphcheck.passes.convert.loops import unroll
from graphcheck.passes.fitting import fit_for_converter, legalize_for_converter
from graphcheck.passes.freeze.start import check_size
from graphcheck.results.changes import Blocker
from graphcheck.results.export import ExportRefusedError, unverified
from graphcheck.results.inspection import Finding
from graphcheck.results.verification import Verification
from graphcheck.runtime.client import CrashError
from graphcheck.targets.converters import host_of
from graphcheck.text import count_of, listing
from graphcheck.verify.defaults import WithDefaults
from graphcheck.verify.proof import Prover
from graphcheck.verify.runner import Runner
from graphcheck.verify.runtimes import open_file
from graphcheck.verify.session import Program, error_line, open_session
from graphcheck.versions import ONNX, RUNTIMES

_Proof = Callable[[Runner], Verification]
_CONVERTERS = {"onnx": "tf2onnx", "tflite": "TensorFlow's converter"}


class ConvertedDraft(Draft):
    """The converter has the last word, so the judge alone refuses only a dry run."""

    def __init__(self, job: Job) -> None:
        self._job, self._frozen = job, frozen_for(job)
        self.assets = self._frozen.work.assets.used.values()
        if job.options.dry_run and (errors := _errors(self._fit())):
            raise _refusal(job, self._frozen, errors)

    def write(self, path: Path, skipped: Verification | None) -> Verification:
        """If the converter fails, loops are unrolled."""
        job, frozen = self._job, self._frozen
        job.pool.of(host_of(job.options.form))  # it imports TensorFlow meanwhile
        proof = skipped or self._proof()
        findings = self._fit()
        try:
            return _attempt(job, frozen, findings, path, proof)
        except ExportRefusedError:
            if not unroll(frozen.work):
                raise
        return _attempt(job, frozen, legalize_for_converter(frozen.work), path, proof)

    def contents(self) -> Contents:
        inputs, outputs = written_ports(self._frozen, self._job.options.form)
        return replace(
            contents_of(self._job, self._frozen), inputs=inputs, outputs=outputs, init=()
        )

    def _fit(self) -> list[Finding]:
        """Edit the graph for its converter. Returns what the judge still has against it."""
        work, names = self._frozen.work, (port.name for port in self._frozen.outputs)
        return fit_for_converter(work, find_values(work.graph, names))

    def _proof(self) -> _Proof:
        """It is made before any edit, while the inputs still have their defaults."""
        job, work, result = self._job, self._frozen.work, result_of(self._job, self._frozen)
        prover = Prover(source_of(work), result, job.options.checks, job.pool)
        if not any(port.optional for port in self._frozen.inputs):
            return prover.in_runner
        assert job.worker
        file = job.pool.enter_context(job.worker.temporary(".pb"))
        work.weights.write(work.graph.copy(walk.needed(work.kept)), file, job.worker)
        program = Program(result.graph, file=file, lenient=True)
        defaults = job.pool.enter_context(open_session(job.worker, program))
        names = [spec.name for spec in result.inputs]
        return lambda runner: prover.in_runner(WithDefaults(runner, defaults, names))


def _attempt(
    job: Job, frozen: Frozen, findings: Sequence[Finding], path: Path, proof: _Proof | Verification
) -> Verification:
    """`proof` is the verdict itself if the result is not to be run."""
    work, form, target = frozen.work, job.options.form, job.targets[0]
    worker, errors = job.pool.of(host_of(form)), _errors(findings)
    if work.init or any(finding.rule == "python-callback" for finding in errors):
        raise _refusal(job, frozen, errors)
    reaching = [finding for finding in findings if finding.rule == "host-access"]
    if reaching and not (callable(proof) or work.reading.allow_host_access):
        # A converter runs the nodes whose inputs are constants, so --no-verify is no way round.
        raise _refusal(job, frozen, reaching)
    check_size(work.graph)
    inputs, outputs = written_ports(frozen, form)
    fed, fetched = (
        {old.name: new.name for old, new in zip(*ports, strict=True)}
        for ports in ((frozen.inputs, inputs), (frozen.outputs, outputs))
    )
    with worker.temporary(".pb") as graph:
        write_graph(job, frozen, graph)
        progress.step(f"Converting to {target.title}")
        try:
            failure = worker.call(
                "convert",
                form=form,
                graph=graph,
                inputs=list(fed.items()),
                outputs=[(v.name, new.name) for v, new in zip(work.outputs, outputs, strict=True)],
                path=path.absolute(),
                opset=int(target.version) if form == ONNX else None,
            )
        except CrashError as crash:
            failure = {"error": crash.message, "ops": []}
    if failure:
        raise _refusal(job, frozen, errors, failure["error"], failure["ops"])
    like = Program(frozen.proto) if callable(proof) else None
    with open_file(worker, form, path, fed, fetched, like) as session:
        if session.failure:
            said = f"{RUNTIMES[form]} does not load its result: {error_line(session.failure)}"
            raise _refusal(job, frozen, errors, said)
        verification = proof(session) if callable(proof) else proof
    if verification.status == "failed":
        if errors and verification.crashed:
            raise _refusal(job, frozen, errors, verification.reason or "")
        raise unverified(verification, " ".join([*fixing_flags(frozen.inputs), LOOK_INTO_IT]))
    return verification


def _errors(findings: Sequence[Finding]) -> list[Finding]:
    return [f for f in findings if f.severity == "error" or f.rule == "python-callback"]


def _refusal(
    job: Job, frozen: Frozen, errors: Sequence[Finding], said: str = "", ops: Sequence[str] = ()
) -> ExportRefusedError:
    """It names each op that the judge or the converter blames."""
    converter, work = _CONVERTERS[job.options.form], frozen.work
    lines = [f"The model cannot be converted to {job.targets[0].title}, so nothing was written."]
    for finding in errors:
        nodes = finding.nodes
        where = f" ({count_of(len(nodes), 'node')}: {listing(nodes, 1)})" if nodes else ""
        lines.append(f"{finding.rule}: {finding.message.rstrip('.')}{where}.")
    if others := [op for op in ops if op not in {finding.op for finding in errors}]:
        lines.append(
            f"{converter} cannot convert {', '.join(others)} in the form that it has here."
        )
    elif said and not errors:
        first = said.strip().partition("\n")[0][:400].rstrip(". ")
        lines.append(f"{converter} failed: {first}.")
    needs_sizes = not errors or any("Tensor" in (finding.op or "") for finding in errors)
    hints = [*(fixing_flags(frozen.inputs) if needs_sizes else ()), WAY_OUT]
    blamed = [
        Blocker(op, f"{converter} cannot convert it", labels)
        for op in others
        if (labels := tuple(node.label for node in work.graph.all_nodes() if node.op == op))
    ]
    facts = {
        "findings": [finding.to_json() for finding in errors],
        "blockers": [blocker.to_json() for blocker in (*work.blockers, *blamed)],
    }
    return ExportRefusedError("\n".join(lines), "\n".join(hints), facts)
