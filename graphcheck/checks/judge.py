"""The one judge: what a target has against a kind of node, and against a whole graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from graphcheck.checks import bad_attr_value, kernel_limit, no_kernel, unknown_op
from graphcheck.checks.objection import Objection, findings_of, worst_first
from graphcheck.checks.registry import RULES
from graphcheck.checks.rule import Fault, Setting
from graphcheck.checks.strictness import Strictness, dropped_default
from graphcheck.checks.subject import Site, Subject
from graphcheck.formats.model import Model
from graphcheck.ir.graph import Graph, Node
from graphcheck.ir.kinds import Kind
from graphcheck.ir.read import read_graph
from graphcheck.ir.signature import input_types
from graphcheck.results.inspection import Finding
from graphcheck.schema import GraphDef
from graphcheck.targets.facts import op_lookup
from graphcheck.targets.target import Op, Target

RuleFault = tuple[str, Fault]  # with its rule's id
# One thing that a target judges an op by, as a function of a kind and these arguments. Targets that
# agree on it give an equal key.
_Ground = tuple[Hashable, Callable[..., Iterable[RuleFault]], tuple[Any, ...]]
_BY_DEFINITION = [(rule.id, rule.faults) for rule in RULES.values() if rule.faults]


class Judge:
    """Judges a kind once for each form of its op, so many releases cost little more than one."""

    def __init__(self, graph: Graph, device: str = "cpu", allow_ops: Collection[str] = ()) -> None:
        self._graph = graph
        self._device = device
        self._allow_ops = allow_ops
        self._settings: dict[Target, tuple[Setting, frozenset[int]]] = {}
        self._memo: dict[Hashable, list[RuleFault]] = {}

    def faults(self, kind: Kind, target: Target) -> list[RuleFault]:
        grounds = self.grounds(kind.op, kind.dtypes, target)
        return [each for ground in grounds for each in self.on(ground, kind)]

    def on(self, ground: _Ground, kind: Kind) -> list[RuleFault]:
        key, find, arguments = ground
        found = self._memo.get((key, kind))
        if found is None:
            found = self._memo[key, kind] = list(find(kind, *arguments))
        return found

    def grounds(self, name: str, used: set[int], target: Target) -> list[_Ground]:
        """For nodes of that op whose attrs name no other dtypes than `used`."""
        if name in self._graph.functions:
            return [(name, _uncallable, ())] if target.does("function_calls") is False else []
        setting, dtypes = self._settings.get(target) or self._setting_of(target)
        op = target.op(name)
        grounds: list[_Ground] = []
        if op is not None:
            grounds += [
                ((id(op.definition), setting.ignores_attrs), _by_definition, (op, setting)),
                ((op, setting.knows_gpu), _by_kernels, (op, setting)),
            ]
            if name == "Cast":
                grounds.append((target, _by_casts, (target,)))
        elif name not in self._allow_ops:
            grounds.append((target, _absent, (target,)))
        if dtypes and not used <= dtypes:
            grounds.append((dtypes, _by_dtypes, (dtypes,)))
        return grounds

    def takes(self, node: Node, target: Target) -> bool:
        """Whether `target` has the node's op in this form, once spare attrs are dropped."""
        if any(fault.remedy == "rewrite" for _, fault in self.faults(node.kind, target)):
            return False
        definition = target.op_def(node.op)
        wanted = input_types(definition, node.attrs) if definition else None
        return wanted is None or len(wanted) == len(node.inputs)

    def _setting_of(self, target: Target) -> tuple[Setting, frozenset[int]]:
        knows_gpu = self._device == "gpu" and target.has_gpu_kernels
        ignores_attrs = bool(target.does("ignores_unknown_attr"))
        setting = Setting(self._graph.producer, self._device, knows_gpu, ignores_attrs)
        self._settings[target] = setting, frozenset(target.probes.get("dtypes") or ())
        return self._settings[target]


def _by_definition(kind: Kind, op: Op, setting: Setting) -> Iterator[RuleFault]:
    for rule, faults in _BY_DEFINITION:
        for fault in faults(kind, op, setting):
            yield rule, fault


def _by_kernels(kind: Kind, op: Op, setting: Setting) -> Iterable[RuleFault]:
    return zip(repeat("no-kernel"), no_kernel.kernel_faults(kind, op, setting))


def _by_casts(kind: Kind, target: Target) -> Iterable[RuleFault]:
    return zip(repeat("kernel-limit"), kernel_limit.cast_faults(kind, target))


def _by_dtypes(kind: Kind, known: frozenset[int]) -> Iterable[RuleFault]:
    return zip(repeat("bad-attr-value"), bad_attr_value.dtype_faults(kind, known))


def _absent(kind: Kind, target: Target) -> Iterable[RuleFault]:
    return [("unknown-op", unknown_op.absent(kind.op, target))]


def _uncallable(kind: Kind) -> Iterable[RuleFault]:
    return [("unknown-op", unknown_op.uncallable(kind.op))]


def judge_of(subject: Subject) -> Judge:
    return subject.remembered(
        Judge, lambda: Judge(subject.graph, subject.device, subject.allow_ops)
    )


def objections_to(subject: Subject, target: Target) -> dict[str, list[Objection]]:
    """By rule id, in the order of the rules. One that finds nothing is absent."""
    return subject.remembered((objections_to, target), lambda: _objections(subject, target))


def errors_in(subject: Subject, target: Target) -> list[tuple[str, Objection]]:
    found = objections_to(subject, target).items()
    return [(rule, each) for rule, group in found for each in group if each.severity == "error"]


def findings_in(subject: Subject, target: Target) -> list[Finding]:
    findings = []
    for rule, objections in objections_to(subject, target).items():
        # Neighbouring releases mostly share the very same objections.
        key = (rule, *[(each[:4], id(each.nodes), each.attr) for each in objections])
        findings += subject.remembered(key, partial(findings_of, rule, objections))
    return worst_first(findings)


def _objections(subject: Subject, target: Target) -> dict[str, list[Objection]]:
    strictness = Strictness.of(target)
    found: dict[str, list[Objection]] = {name: [] for name in RULES}
    for name, fault, site in _faults_in(subject, target):
        place = partial(_placed, subject, name, fault, site, strictness)
        if objection := subject.remembered((id(fault), id(site), strictness), place):
            found[name].append(objection)
    for name, rule in RULES.items():
        found[name] += rule.check(subject, target) if rule.check else ()
    return {name: objections for name, objections in found.items() if objections}


def _faults_in(subject: Subject, target: Target) -> list[tuple[str, Fault, Site]]:
    judge, found = judge_of(subject), []
    known: dict[Hashable, list[tuple[str, Fault, Site]]] = subject.remembered(_faults_in, dict)
    for op, sites in subject.sites.items():
        for ground in judge.grounds(op, subject.dtypes, target):
            faults = known.get((op, ground[0]))
            if faults is None:
                faults = known[op, ground[0]] = [
                    (*each, site) for site in sites for each in judge.on(ground, site.kind)
                ]
            found += faults
    return found


def _placed(
    subject: Subject, rule: str, fault: Fault, site: Site, strictness: Strictness
) -> Objection | None:
    dropped = dropped_default(subject, site, fault.subject) if rule == "unknown-attr" else None
    weight = dropped or fault.weigh(strictness, site)
    if weight is None:
        return None
    to_cure = None if fault.remedy == "none" else fault.subject
    return weight.of(site, *fault.words(), fault.attr)._replace(subject=to_cure)


def graph_subject(
    graph: Graph,
    outputs: Sequence[str],
    *,
    init: Sequence[str] = (),
    device: str = "cpu",
    allow_ops: Collection[str] = (),
) -> Subject:
    """A graph that stands alone, as a frozen one does."""
    model = Model("", "graphdef", graph.source)
    return Subject(model, graph, outputs, init=init, device=device, allow_ops=allow_ops)


def check_graph(
    proto: GraphDef,
    target: Target,
    outputs: Sequence[str],
    *,
    init: Sequence[str] = (),
    device: str = "cpu",
    allow_ops: Collection[str] = (),
) -> list[Finding]:
    graph = read_graph(proto, op_lookup([target]))
    subject = graph_subject(graph, outputs, init=init, device=device, allow_ops=allow_ops)
    return findings_in(subject, target)
