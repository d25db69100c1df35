"""What `reexport` would make of a graph, for many targets at once and without weights.

The export's own passes run on a copy: freezing once, and the others once for all the targets that
ask for the same ones. The last pass, which replaces single nodes, is planned and not carried out.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from graphcheck.checks.judge import errors_in, judge_of, objections_to
from graphcheck.checks.objection import Objection
from graphcheck.checks.registry import RULES
from graphcheck.checks.subject import Subject
from graphcheck.errors import GraphcheckError
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.read import find_values
from graphcheck.results.inspection import Finding
from graphcheck.targets import catalog
from graphcheck.targets.target import Target

if TYPE_CHECKING:
    from graphcheck.passes.legalize.planner import Planner

# The rules whose objections ask for passes, and the ops to lower.
_Asked = tuple[frozenset[str], frozenset[str]]
# Lowering replaces these too, each whatever becomes of the others.
_LOWERED_ALONE = traits.KEY_MAKERS | traits.KEYED_RANDOM | {"CombinedNonMaxSuppression"}


class Forecast:
    """For a frozen export of `signature`, else of `subject.outputs`, to any of `targets`.

    With `is_frozen`, freezing has been done or is not wanted. The `ignored` rules stop nothing.
    """

    def __init__(
        self,
        subject: Subject,
        targets: Sequence[Target],
        *,
        signature: str | None = None,
        is_frozen: bool = False,
        ignored: Collection[str] = (),
    ) -> None:
        self._subject = subject
        self._targets = list(dict.fromkeys(targets))
        self._signature, self._is_frozen, self._ignored = signature, is_frozen, ignored
        self._stages: dict[_Asked, _Stage | None] = {}

    def reaches(self, target: Target) -> bool:
        """Whether the re-exported graph runs on `target`."""
        if self._frozen and not errors_in(self._frozen.subject, target):
            return True
        stage = self._stage_for(target)
        return stage is not None and all(
            rule in self._ignored or stage.cures(target, rule, objection)
            for rule, objection in errors_in(stage.subject, target)
        )

    def removes(self, target: Target, finding: Finding) -> bool:
        """Whether the graph that is re-exported for `target` is free of one of its findings."""
        is_of_file = RULES[finding.rule].group == "loaders"  # and so not of a frozen graph
        stage = self._stage_for(target) if finding.nodes or is_of_file else None
        if stage is None:
            return False
        is_source = stage.subject is self._subject
        alike = [
            objection
            for objection in objections_to(stage.subject, target).get(finding.rule, ())
            if (objection.op, objection.attr) == (finding.op, finding.attr)
            and (not is_source or objection.message == finding.message)
        ]
        return all(stage.cures(target, finding.rule, objection) for objection in alike)

    @cached_property
    def _frozen(self) -> _Stage | None:
        """None if the export would be refused, whatever its target."""
        subject, model = self._subject, self._subject.model
        lacks_weights = model.checkpoint and model.checkpoint.damage
        if not subject.outputs or (lacks_weights and subject.running(traits.VARIABLES)):
            return None
        if self._is_frozen or not self._asks_for_freezing():
            return _Stage(subject, self._targets)
        from graphcheck.passes.freeze.options import Reading
        from graphcheck.passes.freeze.start import begin
        from graphcheck.passes.manager import run_passes
        from graphcheck.passes.table import passes_of

        outputs = () if self._signature else subject.outputs
        reading = Reading(outputs, signature=self._signature, allow_ops=[*subject.allow_ops])
        try:
            work = begin(model, subject.graph, reading, self._targets)
            run_passes(work, passes_of("freeze"))
        except GraphcheckError:
            return None
        return _Stage(work.subject(subject.device), self._targets)

    def _asks_for_freezing(self) -> bool:
        subject = self._subject
        unfrozen = traits.VARIABLES | traits.PIPELINE_READS | traits.FIXED_TABLES
        is_training = "training-mode" in objections_to(subject, self._targets[0])
        return bool(subject.model.meta or subject.running(unfrozen) or is_training)

    def _stage_for(self, target: Target) -> _Stage | None:
        """The graph as the node rewrites for `target` would find it; None if a pass refuses."""
        frozen = self._frozen
        if frozen is None or not any(asked := frozen.asked_by(target)):
            return frozen
        if asked not in self._stages:
            alike = [each for each in self._targets if frozen.asked_by(each) == asked]
            subject = frozen.passed(target, asked[0])
            self._stages[asked] = _Stage(subject, alike) if subject else None
        return self._stages[asked]


class _Stage:
    """A graph, as if it were pruned."""

    def __init__(self, subject: Subject, targets: Sequence[Target]) -> None:
        self.subject = subject
        self._bits = {target: 1 << position for position, target in enumerate(targets)}
        self._kept: dict[int, tuple[Sequence[Node], list[Node]]] = {}
        self._reached: dict[int, int] = {}
        self._asked: dict[Target, _Asked] = {}

    def cures(self, target: Target, rule: str, objection: Objection) -> bool:
        nodes = self._kept_of(objection.nodes)
        if not nodes:
            return bool(objection.nodes)
        if rule == "bad-wiring":
            return self._follows_from_replaced(target, nodes)
        if objection.subject is None:
            return False
        if id(nodes) not in self._reached:
            self._reached[id(nodes)] = -1
            for plan in self._planner.plans_for(nodes):
                self._reached[id(nodes)] &= plan.reached
        return bool(self._reached[id(nodes)] & self._bits[target])

    def asked_by(self, target: Target) -> _Asked:
        if target not in self._asked:
            rules = frozenset(
                rule
                for rule, objections in objections_to(self.subject, target).items()
                for each in objections
                if not each.subject and rule in _curable() and not self.cures(target, rule, each)
                if each.severity == "error" or each.has_pass or rule != "kernel-limit"
            )
            self._asked[target] = rules, self._to_lower(target)
        return self._asked[target]

    def passed(self, target: Target, rules: frozenset[str]) -> Subject | None:
        from graphcheck.passes.manager import run_passes
        from graphcheck.passes.table import PASSES
        from graphcheck.passes.work import Work

        subject = self.subject
        graph = subject.graph.copy(self._survivors)
        init = [value.node for value in find_values(graph, subject.init)]
        outputs = find_values(graph, subject.outputs)
        work = Work(graph, [target], outputs, init=init, allow_ops=subject.allow_ops)
        work.prune()
        # A repair that no objection asks for cannot change the verdict.
        later = (each for each in PASSES if each.stage != "freeze")
        try:
            run_passes(work, [p for p in later if p.stage == "lower" or rules & {*p.cures}])
        except GraphcheckError:
            return None
        return work.subject(subject.device)

    def _to_lower(self, target: Target) -> frozenset[str]:
        """Replacing lists lowers all control flow too, and lowering that inlines all calls."""
        judge = judge_of(self.subject)
        ops = {node.op for node in self._structural if not judge.takes(node, target)}
        alone = _LOWERED_ALONE & ops
        if lists := {op for op in ops if "TensorList" in op}:
            return alone | lists
        if ops & traits.CONTROL_FLOW:
            return alone | traits.CONTROL_FLOW
        return alone | traits.CALLS if ops - alone else alone

    @cached_property
    def _structural(self) -> list[Node]:
        """One node of each kind that lowering may replace."""
        lowered = {*traits.RUNS_FUNCTIONS, *_LOWERED_ALONE, *self.subject.graph.functions}
        return [
            kept[0]
            for op, sites in self.subject.sites.items()
            if op in lowered or "TensorList" in op
            for site in sites
            if (kept := self._kept_of(site.nodes))
        ]

    def _follows_from_replaced(self, target: Target, nodes: Sequence[Node]) -> bool:
        """A target that lacks a dtype's attr sees wrong dtypes until that node is replaced."""
        errors = errors_in(self.subject, catalog.releases()[-1])
        if any(rule == "bad-wiring" and self._kept_of(each.nodes) for rule, each in errors):
            return False

        def is_replaced(node: Node) -> bool:
            plan = self._planner.plan_for(node)
            return bool(plan.reached & plan.rejecting & self._bits[target])

        return all(any(map(is_replaced, [n, *(v.node for v in n.inputs)])) for n in nodes)

    def _kept_of(self, nodes: Sequence[Node]) -> list[Node]:
        """Those that survive pruning. Rules give the same list for every target, hence the id."""
        if id(nodes) not in self._kept:
            self._kept[id(nodes)] = nodes, [node for node in nodes if node in self._survivors]
        return self._kept[id(nodes)][1]

    @cached_property
    def _survivors(self) -> set[Node]:
        subject, graph = self.subject, self.subject.graph
        main = subject.needed_by_outputs
        if subject.init:
            main = main | walk.needed(find_values(graph, subject.init))
        called = walk.called(graph, main)
        return main.union(*(scope.nodes for scope in called)) if called else main

    @cached_property
    def _planner(self) -> Planner:
        from graphcheck.passes.legalize.needs import Needs
        from graphcheck.passes.legalize.planner import Planner

        subject, graph = self.subject, self.subject.graph
        needs = Needs([[target] for target in self._bits], judge_of(subject), graph.kinds)
        return Planner(graph, needs, subject.output_values, self._survivors)


@cache
def _curable() -> frozenset[str]:
    from graphcheck.passes.table import PASSES

    return frozenset(rule for each in PASSES if each.stage != "freeze" for rule in each.cures)


def reachable_releases(subject: Subject, has_values: bool = False) -> list[str]:
    """The catalog releases that the passes after freezing can take a graph to, oldest first.

    With `has_values`, a loader sets up its variables and tables.
    """
    ignored = ("not-frozen", "uninitialized-table") if has_values else ()
    releases = catalog.releases()
    forecast = Forecast(subject, releases, is_frozen=True, ignored=ignored)
    return [release.version for release in releases if forecast.reaches(release)]
