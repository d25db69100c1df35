"""Running the two models of a comparison. Both go by the tensor names of the first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from graphcheck import progress
from graphcheck.commands.compare.matching import Matching
from graphcheck.commands.compare.sides import Side
from graphcheck.errors import LimitError, WorkerError
from graphcheck.ir import traits
from graphcheck.ir.read import node_name, short_name
from graphcheck.ir.write import to_proto
from graphcheck.passes.lower.inline import inline_all
from graphcheck.passes.work import Work
from graphcheck.results.comparison import Parting
from graphcheck.results.inspection import TensorSpec
from graphcheck.runtime.client import Worker
from graphcheck.runtime.running import Outcome
from graphcheck.schema import dtypes
from graphcheck.text import shape_text, shell_command
from graphcheck.verify.agreement import Disagreement
from graphcheck.verify.difference import Tolerance
from graphcheck.verify.inputs import Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.parting import fetchable, first_parting
from graphcheck.verify.reference import programs_for
from graphcheck.verify.safety import require_no_host_access
from graphcheck.verify.session import Session, cause_of, error_line, open_session


class Contender:
    """One side, ready to run. `column` is its place in the pairs of `matching`."""

    def __init__(
        self, side: Side, column: int, matching: Matching, options: VerifyOptions, worker: Worker
    ) -> None:
        self.worker, self._path = worker, side.model.path
        self.fetches = [pair[0] for pair in matching.outputs]
        self.next_state = {f"{state} after a run": state for state in matching.next_state}
        names = {p[0]: p[column] for p in matching.inputs + matching.optional + matching.outputs}
        names |= {name: matching.next_state[fed][column] for name, fed in self.next_state.items()}
        state = (pair[column] for pair in matching.optional)
        variables = frozenset(tensor for tensor in state if side.op_of(tensor) in traits.VARIABLES)
        inputs = [pair[column] for pair in matching.inputs]
        outputs = [names[name] for name in [*self.fetches, *self.next_state]]
        fed = {t: dtypes.BY_NAME.get(side.spec(t).dtype or "", dtypes.FLOAT32) for t in inputs}
        self.programs = []
        for program in programs_for(side.source(outputs, inputs), fed, outputs):
            require_no_host_access(side.model, program, outputs, options)
            self.programs.append(replace(program.by_other_names(names), variables=variables))

    @contextmanager
    def session(self) -> Iterator[Session]:
        progress.step(f"Running {self._path} in TensorFlow {self.worker.version}")
        for program in self.programs:
            with open_session(self.worker, program) as session:
                if not session.failure or program is self.programs[-1]:
                    yield session
                    return

    def require_running(self, failure: Outcome | None, or_rejecting: bool = False) -> None:
        """With `or_rejecting`, a model may refuse some inputs: that is a difference."""
        if failure is None:
            return
        path, version = self._path, self.worker.version
        if cause_of(failure).on_any_input or failure.stage == "load":
            hint = f"`{shell_command('graphcheck', 'inspect', path, '-t', version)}` tells why."
        elif or_rejecting:
            return
        else:
            hint = "Give its inputs with --feed, or their shapes with --input-shape."
        raise WorkerError(
            f"{path} does not run in TensorFlow {version}: {error_line(failure)}.", hint
        )


def shared_inputs(a: Side, b: Side, matching: Matching, options: VerifyOptions) -> Inputs:
    """Inputs that both take. Where B takes fewer shapes than A, `matching` is told."""
    specs, aliases = [], {}
    for ours, theirs in matching.inputs + matching.optional:
        spec, other = a.spec(ours), b.spec(theirs)
        shape = other.shape if spec.shape is None else spec.shape
        if spec.shape and other.shape and len(spec.shape) == len(other.shape):
            shape = tuple(x or y for x, y in zip(spec.shape, other.shape, strict=True))
        specs.append(TensorSpec(ours, spec.dtype or other.dtype, shape))
        names = (b.key_of.get(theirs), theirs, short_name(theirs), a.key_of.get(ours))
        aliases.update({name: ours for name in names if name})
    aliases.update({name: s.name for s in specs for name in (s.name, short_name(s.name))})
    # A frozen graph holds its vocabularies and the sizes of its tables, so it tells more.
    same_names = all(ours == theirs for ours, theirs in matching.inputs)
    teller = b if same_names and a.model.checkpoint and not b.model.checkpoint else a
    optional = [ours for ours, _ in matching.optional]
    inputs = Inputs(teller.graph.source, specs, options, aliases, optional, a.model.folder)
    for (ours, theirs), shared in zip(matching.inputs, specs, strict=False):
        own = a.spec(ours).shape
        is_narrower = own not in (None, shared.shape) and a.op_of(ours) in traits.PLACEHOLDERS
        if is_narrower and ours not in inputs.stated:
            matching.doubts.append(
                f"{b.model.path} takes {theirs} only as {shape_text(shared.shape)}, and "
                f"{a.model.path} as {shape_text(own)}. "
                "If that is meant, state it with --input-shape."
            )
    return inputs


def first_difference(
    a: Contender, b: Contender, found: Sequence[Disagreement], tolerance: Tolerance
) -> Parting | None:
    """Where the models part on the first trial that shows a difference."""
    trial = found[0].trial
    if trial.continues:
        return None  # one run does not show it
    progress.step("Looking for the first node that differs")
    with ExitStack() as stack:
        nodes, runs = [], []
        for contender in (a, b):
            program = contender.programs[-1]  # a pruned copy, so it may be edited
            work = Work.of_proto(program.graph, (), ())
            with suppress(LimitError):  # nodes in a function cannot be fetched
                inline_all(work)
                program.graph.CopyFrom(to_proto(work.graph))
            outputs = [program.renamed[each.name] for each in found if each.trial is trial]
            nodes.append(fetchable(work.graph, outputs))
            feeds = {program.renamed[name]: value for name, value in trial.feeds.items()}
            unnamed = replace(program, renamed={})
            session = stack.enter_context(open_session(contender.worker, unnamed))
            runs.append(partial(_values, session, feeds))
            for state in program.variables:  # it is set alike in both, and read only after the run
                nodes[-1].pop(node_name(state), None)
        return first_parting(nodes[0], nodes[1], (runs[0], runs[1]), tolerance)


def _values(
    session: Session, feeds: Mapping[str, Any], tensors: Sequence[str]
) -> Mapping[str, Any] | None:
    session.reset()
    outcome = session.run(tensors, feeds)
    return outcome.outputs if outcome.ok else None
