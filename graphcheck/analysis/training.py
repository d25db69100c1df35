"""Which signs of training are on the way to some outputs, and which inputs switch them off."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from graphcheck.analysis.constants import Scalar
from graphcheck.analysis.scalars import STEERING_OPS, Scalars, predicate_of
from graphcheck.analysis.signs import Dropout, batch_statistics, find_dropouts, is_quantized_dropout
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node, Scope, Value
from graphcheck.ir.tensors import const_values, shape_of
from graphcheck.schema import dtypes

_HINTS = traits.ASSIGNMENTS | traits.REQUIRED_INPUTS | traits.PIPELINE_READS
_TRAINING_NAME = r"(?i)(^|/)(is_?|use_|keras_|phase_)?(train(ing)?|learning_phase)(_\w*)?$"


class Sign(NamedTuple):
    kind: Literal["dropout", "batch-norm", "noise", "random"]
    node: Node


class Flag(NamedTuple):
    node: Node
    value: Scalar  # for inference
    kind: Literal["training flag", "dropout rate"]


@dataclass(frozen=True)
class Training:
    flags: list[Flag] = field(default_factory=list)
    hard_wired: list[Sign] = field(default_factory=list)  # dropout and batch-norm, whatever is fed
    random: list[Node] = field(default_factory=list)  # other draws, with the flags set
    unexplained: list[Node] = field(default_factory=list)  # only their names say they are flags


def find_training(
    graph: Graph,
    outputs: Iterable[Value],
    given: Mapping[Node, Scalar] | None = None,
    *,
    constants_too: bool = False,
) -> Training:
    """What is on the way to `outputs`. `constants_too` lets boolean constants be flags.

    A flag is an input whose value switches dropout, batch statistics or noise off. So is a boolean
    that is named like one, if false spares a random draw, an update or another input.
    """
    outputs, main = list(outputs), graph.main
    if not any(node.op in traits.TELLTALES for node in graph.all_nodes()):
        return Training()
    needed = walk.needed(outputs)
    nodes = [node for node in main.nodes if node in needed]
    # As after a restore, so that random initial values do not count.
    given = {**dict.fromkeys(main.having(traits.INITIALIZED_TESTS), True), **(given or {})}
    constants = [
        node for node in (nodes if constants_too else ()) if node.op == "Const" and _is_switch(node)
    ]
    signs = _Signs(main, nodes, outputs, Scalars(main, given, {*constants} - given.keys()), {})
    flags, unexplained = [], []
    for node, choices in _candidates(nodes, signs.dropouts.values(), constants):
        if node in given:
            continue
        is_rate = isinstance(choices[0], float)
        low, high = (signs.effect_of(node, choice) for choice in choices)
        if is_rate and not (low.rescales or high.rescales):
            continue  # such as the chance of exploring
        own = const_values(node.proto, 1)
        if low.signs != high.signs:
            value = choices[high.signs > low.signs]
        elif own:
            value = own[0]
        elif not (_is_switch(node) and re.search(_TRAINING_NAME, node.name)):
            continue
        elif low.hints:
            value = False
        else:
            unexplained.append(node)
            continue
        signs.effect_of(node, value, lasting=True)
        if own != [value]:
            flags.append(Flag(node, value, "dropout rate" if is_rate else "training flag"))
    left = signs.left()
    hard_wired = [sign for sign in left if sign.kind in ("dropout", "batch-norm")]
    random = [sign.node for sign in left if sign.node.op in traits.DRAWS]
    return Training(flags, hard_wired, random, [node for node in unexplained if signs.uses(node)])


class _Effect(NamedTuple):
    signs: int  # how many it switches off
    hints: int  # draws, updates and inputs that it spares, which training alone need not explain
    rescales: bool  # it multiplies or divides data, as dropout does to make up for its zeros


class _Signs:
    """The signs in a scope that reach its results through branches that may be taken."""

    def __init__(
        self,
        scope: Scope,
        nodes: Collection[Node],
        results: list[Value],
        known: Scalars,
        bodies: dict[Scope, _Signs],
    ) -> None:
        self._graph, self._results, self._known, self._bodies = scope.graph, results, known, bodies
        self._nodes = dict.fromkeys(nodes)
        self._within: dict[Scope, list[Sign]] = {}
        dropouts = list(find_dropouts(scope, known))
        # A rate that comes in as an argument may well be off: only constants count there.
        passed = walk.downstream(v.node for v in scope.arguments) if dropouts else set()
        self.dropouts = {each.test: each for each in dropouts if each.rate.node not in passed}
        masks = {dropout.uniform for dropout in dropouts}
        masks.update(filter(is_quantized_dropout, scope.having(traits.UNIFORM)))
        seeds = walk.upstream(v.node for uniform in masks for v in uniform.inputs[1:])
        self._steady = {node: Sign("batch-norm", node) for node in batch_statistics(scope, nodes)}
        for node in nodes:
            if node.op in traits.NOISE or (
                node.op in traits.DRAWS and node not in masks and node not in seeds
            ):
                self._steady[node] = Sign("noise" if node.op in traits.NOISE else "random", node)
        self._live = self._reach()  # each node, with the nodes that it reads
        self._readers = Counter(source for sources in self._live.values() for source in sources)
        self._readers.update(value.node for value in results)

    def uses(self, node: Node) -> bool:
        return node in self._live

    def left(self) -> list[Sign]:
        found = (sign for node in self._nodes if node in self._live for sign in self._at(node))
        return list(dict.fromkeys(found))

    def effect_of(self, node: Node, value: Scalar, lasting: bool = False) -> _Effect:
        """It looks only at what the value changes, so many flags take linear time."""
        with self._known.assuming(node, value) as touched:
            changed = {user: self._sources(user) for user in touched if user in self._live}
            unread, lost = self._without(changed)
            after = [sign for user in changed.keys() - lost for sign in self._at(user)]
            dead = [user for user in touched if user in self._known.dead and user in self._nodes]
            rescales = any(
                n.op in traits.SCALINGS and self._known.value(n.out) is None for n in changed
            )
        before = [sign for user in changed.keys() | lost for sign in self._at(user)]
        off = Counter(sign.kind for sign in before) - Counter(sign.kind for sign in after)
        hints = off.pop("random", 0) + sum(n.op in _HINTS for n in {*lost, *dead} - {node})
        if lasting:
            self._known.assume(node, value)
            self._readers.subtract(unread)
            self._live.update(changed)
            for gone in lost:
                del self._live[gone]
        return _Effect(off.total(), hints, rescales)

    def _without(self, changed: Mapping[Node, set[Node]]) -> tuple[Counter[Node], set[Node]]:
        """How many readers each node loses, and the nodes that lose them all."""
        unread: Counter[Node] = Counter()
        lost: set[Node] = set()
        pending = [source for node, now in changed.items() for source in self._live[node] - now]
        for node in pending:
            unread[node] += 1
            if unread[node] == self._readers[node]:
                lost.add(node)
                pending += changed.get(node, self._live[node])
        if any(node.op in traits.EXITS for node in lost):  # the nodes of a loop read each other
            live = self._reach()
            lost = self._live.keys() - live.keys()
            unread = Counter(s for n, was in self._live.items() for s in was - live.get(n, set()))
        return unread, lost

    def _reach(self) -> dict[Node, set[Node]]:
        live: dict[Node, set[Node]] = {}
        starts = [value.node for value in self._results if not self._known.is_dead(value)]
        walk.closure(starts, lambda node: live.setdefault(node, self._sources(node)))
        return live

    def _sources(self, node: Node) -> set[Node]:
        known, inputs = self._known, node.inputs
        if node.op == "Mul":
            inputs = [value for value in inputs if known.value(value) == 0][:1] or inputs
        elif node.op in traits.SELECTS and (way := known.taken(node)) is not None:
            inputs = [node.input(1 if way else 2)]
        elif node.op in traits.IFS and len(branches := self._callees(node)) == 1:
            pairs = zip(branches[0].arguments, inputs[1:], strict=False)
            inputs = [value for argument, value in pairs if argument.uses]
        return {value.node for value in inputs if not known.is_dead(value)}

    def _callees(self, node: Node) -> Sequence[Scope]:
        if node.op in traits.IFS and (way := self._known.taken(node)) is not None:
            name = node.attr("then_branch" if way else "else_branch").func.name
            return [self._graph.functions[name]] if name in self._graph.functions else []
        runs = node.op in traits.RUNS_FUNCTIONS or node.op in self._graph.functions
        return self._graph.callees(node) if runs else ()

    def _own(self, node: Node) -> list[Sign]:
        if (dropout := self.dropouts.get(node)) and not dropout.is_off(self._known):
            return [Sign("dropout", dropout.mask)]
        return [self._steady[node]] if node in self._steady else []

    def _at(self, node: Node) -> list[Sign]:
        """Its own sign, and those of the functions that it runs."""
        for scope in (callees := self._callees(node)):
            if scope not in self._within:
                bodies = map(self._body, walk.closure([scope], lambda s: self._body(s)._called()))
                self._within[scope] = [s for b in bodies for n in b._live for s in b._own(n)]
        return self._own(node) + [sign for scope in callees for sign in self._within[scope]]

    def _called(self) -> list[Scope]:
        return [scope for node in self._live for scope in self._callees(node)]

    def _body(self, scope: Scope) -> _Signs:
        if scope not in self._bodies:
            results = scope.returns.inputs
            self._bodies[scope] = _Signs(scope, scope.nodes, results, Scalars(scope), self._bodies)
        return self._bodies[scope]


def _candidates(
    nodes: list[Node], dropouts: Iterable[Dropout], constants: list[Node]
) -> list[tuple[Node, tuple[Scalar, Scalar]]]:
    """The inputs that steer a branch or a dropout, with the two values to try; switches first."""
    stops = {node for node in nodes if node.op not in STEERING_OPS}
    rates = walk.upstream((dropout.rate.node for dropout in dropouts), stops)
    predicates = (predicate_of(node).node for node in nodes if node.op in traits.CHOICES)
    steering = walk.upstream(predicates, stops) | rates
    switches: list[tuple[Node, tuple[Scalar, Scalar]]] = []
    numbers: list[tuple[Node, tuple[Scalar, Scalar]]] = []
    for node in filter(steering.__contains__, nodes):
        is_input, dtype = node.op in traits.PLACEHOLDERS, node.attr("dtype").type
        shape = shape_of(node.attr("shape").shape)
        if (is_input or node.op in traits.VARIABLES) and _is_switch(node):
            switches.append((node, (False, True)))
        elif is_input and dtype in dtypes.FLOATS and node in rates and None not in (shape or ()):
            numbers.append((node, (0.0, 1.0)))
        elif is_input and dtype in (dtypes.INT32, dtypes.UINT8) and not shape and _is_tested(node):
            switches.append((node, (0, 1)))
    return [*switches, *numbers, *((node, (False, True)) for node in constants)]


def _is_switch(node: Node) -> bool:
    shape = node.attr("value").tensor.tensor_shape if node.op == "Const" else None
    return node.attr("dtype").type == dtypes.BOOL and not (shape or node.attr("shape").shape).dim


def _is_tested(node: Node) -> bool:
    copies = walk.downstream([node], lambda user: user.op in traits.FORWARDERS)
    users = {user for copy in copies for user in copy.consumers} - copies
    return all(user.op in ("Cast", "Equal", "NotEqual") for user in users)
