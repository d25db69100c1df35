"""Proving an export: the source and the result run on the same inputs and must agree."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from graphcheck import progress
from graphcheck.ir.read import node_name, tensor_name
from graphcheck.results.inspection import TensorSpec
from graphcheck.results.verification import Verification
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.runtime.pool import Workers
from graphcheck.runtime.running import Outcome
from graphcheck.schema import GraphDef, dtypes
from graphcheck.targets.hosts import hosts_for
from graphcheck.targets.target import Target
from graphcheck.verify.agreement import replay
from graphcheck.verify.inputs import Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.reference import Reference, programs_for, variables_among
from graphcheck.verify.releases import releases_that_run
from graphcheck.verify.runner import Runner
from graphcheck.verify.safety import require_no_host_access
from graphcheck.verify.session import Program, cause_of, error_line, open_session
from graphcheck.verify.trials import Evidence, first_run, gather
from graphcheck.versions import line_of

_WORST_FIRST = ("failed", "inconclusive", "skipped", "passed")
_MOST_OTHER_RELEASES = 2
# No release runs a model with one of these faults.
_UNINITIALIZED = {
    "not-frozen": "a variable",
    "unrestored-variable": "a variable",
    "uninitialized-table": "a table",
}


@dataclass(frozen=True)
class Result:
    """An export, by the names of its own tensors."""

    graph: GraphDef
    inputs: Sequence[TensorSpec]
    outputs: Sequence[str]  # those that the source has too
    init: Sequence[str] = ()
    source_names: Mapping[str, str] = field(default_factory=dict)  # where the source's differ
    aliases: Mapping[str, str] = field(default_factory=dict)  # signature key to input tensor
    program: Program | None = None  # how to load it, unless it is just `graph`
    next_state: Mapping[str, str] = field(default_factory=dict)  # output, to the input that it sets
    drawn: Collection[str] = ()  # the outputs that random numbers reach

    def in_source(self, name: str) -> str:
        return tensor_name(self.source_names.get(name, name))


class Prover:
    """Holds `result` to `source`, which runs once, however many runners of it are judged."""

    def __init__(
        self,
        source: Reference,
        result: Result,
        options: VerifyOptions,
        pool: Workers,
        targets: Sequence[Target] = (),
    ) -> None:
        self.result, self._source, self._options, self._pool = result, source, options, pool
        self._hosts, self._has_targets = hosts_for(targets), bool(targets)
        optional = _defaulted(result)
        if len(optional) == len(result.inputs):
            optional = optional[1:]  # some input must vary
        aliases = {**{result.in_source(s.name): s.name for s in result.inputs}, **result.aliases}
        folder = result.program.folder if result.program else None
        self._inputs = Inputs(result.graph, result.inputs, options, aliases, optional, folder)

    def in_releases(self) -> Verification:
        """Run the result in each target that is at hand, else in the source's TensorFlow."""
        hosts, result, verdicts = self._hosts, self.result, []
        program = result.program or Program(result.graph, init=tuple(result.init))
        is_target = bool(hosts.targets) or not self._has_targets
        evidence = self._evidence
        for interpreter in hosts.for_result:
            with self._pool.briefly(interpreter) as worker:
                progress.step(f"Running the result in TensorFlow {worker.version}")
                with open_session(worker, program) as session:
                    verdicts.append(judge(session, result, evidence, self._inputs, is_target))
        return self._with_reference(across_releases(verdicts, hosts.absent))

    def in_runner(self, runner: Runner, once: bool = False) -> Verification:
        """`once` is for a runner that cannot reset its state."""
        evidence = replace(self._evidence, trials=self._evidence.trials[: 1 if once else None])
        progress.step(f"Running the result in {runner.runtime} {runner.version}")
        verdict = judge(runner, self.result, evidence, self._inputs, is_target=True)
        return self._with_reference(verdict)

    def _with_reference(self, verdict: Verification) -> Verification:
        evidence = self._evidence
        return replace(verdict, reference_ran_on=evidence.version if evidence.trials else None)

    @cached_property
    def _evidence(self) -> Evidence:
        """What the source computes, in the first release that runs it, by the result's names."""
        source, result, inputs, options = self._source, self.result, self._inputs, self._options
        hosts = self._hosts.for_source
        optional = [spec.name for spec in inputs.optional]
        own = [*(spec.name for spec in inputs.specs), *optional, *result.outputs]
        names = {name: result.in_source(name) for name in own}
        next_state = {name: fed for name, fed in result.next_state.items() if fed in names}
        names.update({name: names[fed] for name, fed in next_state.items()})
        defaulted = _defaulted(result)
        variables = variables_among(source, (names[name] for name in defaulted if name in names))
        fed = {
            names[spec.name]: dtypes.BY_NAME.get(spec.dtype or "", dtypes.FLOAT32)
            for spec in inputs.specs
            if names[spec.name] not in variables
        }
        fetches = [names[name] for name in result.outputs]

        def predicted(installed: bool) -> Iterator[Target]:
            *_, pruned = programs_for(source, fed, fetches)
            cut = [pruned.renamed.get(name, name) for name in fetches]
            return releases_that_run(pruned.graph, cut, installed)

        def candidates() -> Iterator[Interpreter]:
            yield from hosts
            others = hosts_for(list(islice(predicted(True), _MOST_OTHER_RELEASES))).targets
            yield from (other for other in others if other not in hosts)

        failures = []
        for interpreter in candidates():
            worker = self._pool.of(interpreter)
            progress.step(f"Running the source in TensorFlow {worker.version}")
            for program in programs_for(source, fed, fetches):
                require_no_host_access(source.model, program, fetches, options)
                program = replace(program.by_other_names(names), variables=variables)
                with open_session(worker, program) as session:
                    evidence = gather(session, inputs, result.outputs, options, next_state)
                if evidence.failure is None or not _is_of_the_model(evidence.failure):
                    return evidence  # if the inputs are at fault, they would be in any release
                failures.append(evidence)
            if _uninitialized(evidence.failure):
                return evidence
        better = next(predicted(False), None)
        return replace(failures[0], better_release=line_of(better.version) if better else None)


def across_releases(verdicts: Sequence[Verification], absent: Sequence[str]) -> Verification:
    """One verdict on a result that ran in several releases, and not in those that are `absent`."""
    worst = worst_of(verdicts)
    others = tuple(v.ran_on for v in verdicts if v.ran_on and v.ran_on != worst.ran_on)
    return replace(worst, also_ran_on=others, not_run_on=tuple(absent))


def worst_of(verdicts: Sequence[Verification]) -> Verification:
    """The first verdict with the worst status, and the largest difference of them all."""
    worst = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.status))
    gaps = (verdict.max_abs_diff for verdict in verdicts if verdict.max_abs_diff is not None)
    notes = dict.fromkeys(note for verdict in verdicts for note in verdict.notes)
    return replace(worst, max_abs_diff=max(gaps, default=None), notes=tuple(notes))


def _defaulted(result: Result) -> list[str]:
    nodes = {node.name for node in result.graph.node if node.op == "PlaceholderWithDefault"}
    return [spec.name for spec in result.inputs if node_name(spec.name) in nodes]


def judge(
    runner: Runner, result: Result, evidence: Evidence, inputs: Inputs, is_target: bool
) -> Verification:
    """The verdict on `result`, which `runner` has loaded."""
    if evidence.failure is not None:
        return _judge_alone(runner, result, evidence, inputs, is_target)
    if not runner.nature.keeps_state:
        evidence = evidence.without_carried_state()
    agreement = replay(runner, evidence, result.outputs)
    if agreement.failure:
        is_binding = is_target or runner.version == evidence.version
        return _not_run(runner, agreement.failure, agreement.error, is_binding)
    verdict = Verification(
        "passed", runner.version, agreement.max_abs_diff, notes=tuple(agreement.left_out)
    )
    for found in sorted(
        agreement.disagreements, key=lambda d: (d.name in result.drawn, d.is_near_tie)
    ):
        if found.name in result.drawn:
            # On a small output, two runs of the source can draw the same numbers.
            reason = f"The output {found.name} is random. Export with --inference or --set."
            return replace(verdict, status="inconclusive", reason=reason)
        if not found.is_near_tie:
            reason = f"In {runner.runtime} {runner.version}, {found.describe()}."
            return replace(verdict, status="failed", reason=reason)
        reason = (
            f"{found.describe()}, which rounding near a tie can cause. "
            "Export the scores behind it to be sure."
        )
        return replace(verdict, status="inconclusive", reason=reason)
    if evidence.doubt:
        return replace(verdict, status="inconclusive", reason=evidence.doubt)
    return replace(verdict, max_abs_diff=verdict.max_abs_diff or 0.0)


def _not_run(runner: Runner, failure: Outcome, error: str, is_binding: bool) -> Verification:
    """Unless it `is_binding`, the release may fail on a result that its targets would run."""
    reason = f"The result does not run in {runner.runtime} {runner.version}: {error}."
    if not is_binding and _is_of_the_model(failure) and not _uninitialized(failure):
        return Verification("inconclusive", reason=f"{reason} It is no target.")
    return Verification("failed", runner.version, reason=reason, crashed=True)


def _judge_alone(
    runner: Runner, result: Result, evidence: Evidence, inputs: Inputs, is_target: bool
) -> Verification:
    """With no reference, the result can still be seen to be broken."""
    assert evidence.failure
    _, outcome = first_run(runner, inputs, result.outputs)
    if not outcome.ok and (runner.failure or cause_of(outcome).on_any_input):
        return _not_run(runner, outcome, error_line(outcome), is_target)
    said = error_line(evidence.failure)
    did = f"The result {'ran' if outcome.ok else 'loads'} in {runner.runtime} {runner.version}"
    if what := _uninitialized(evidence.failure):
        reason = (
            f"{did}, but was not compared: the source reads {what} that nothing initialises "
            f"or restores ({said}). Export from a checkpoint that holds it."
        )
    elif evidence.better_release:
        reason = (
            f"{did}, but was not compared, as no TensorFlow here can run the source. Set one up "
            f"with `graphcheck targets install {evidence.better_release}`, and export again."
        )
    elif outcome.ok or _is_of_the_model(evidence.failure):
        reason = f"{did}, but the source does not run in TensorFlow {evidence.version}: {said}."
    elif inputs.given:
        reason = f"Neither the source nor the result runs on the inputs in --feed: {said}."
    else:
        reason = f"No inputs could be guessed ({said}). Give --input-shape or --feed."
    return Verification("inconclusive", runner.version if outcome.ok else None, reason=reason)


def _is_of_the_model(failure: Outcome) -> bool:
    """As opposed to the inputs that were tried."""
    cause = cause_of(failure)
    return cause.on_any_input or cause.rule == "kernel-limit" or failure.stage == "load"


def _uninitialized(failure: Outcome | None) -> str | None:
    return _UNINITIALIZED.get(cause_of(failure).rule or "") if failure else None
