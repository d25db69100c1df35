"""A graph under judgement, with the work that its rules share across targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphcheck.analysis.origins import Origins
from graphcheck.checks.objection import Objection
from graphcheck.checks.places import Place, places_in_functions
from graphcheck.formats.model import Model
from graphcheck.ir import walk
from graphcheck.ir.graph import Graph, Node, Scope
from graphcheck.ir.kinds import Kind
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import Storage, storage_of
from graphcheck.ir.twins import per_proto
from graphcheck.schema import NodeDef
from graphcheck.targets.target import Target

if TYPE_CHECKING:
    from graphcheck.analysis.facts import Facts
    from graphcheck.analysis.predictions import Predictions

_T = TypeVar("_T")


class Site(NamedTuple):
    """The nodes that share a kind and a place, and so a verdict."""

    kind: Kind
    place: Place
    nodes: list[Node]

    @property
    def in_function(self) -> bool:
        return bool(self.nodes[0].scope.name)


class Constants(NamedTuple):
    """Const nodes of one kind and place whose tensors are stored alike."""

    nodes: list[Node]
    stored: Storage


class Subject:
    """`outputs` are what a user wants; `init` runs before them; `also_run` has to run too.

    So do `functions`, which Python calls directly.
    """

    def __init__(
        self,
        model: Model,
        graph: Graph,
        outputs: Sequence[str],
        *,
        init: Sequence[str] = (),
        also_run: Sequence[str] = (),
        functions: Sequence[str] = (),
        fed: Collection[str] = (),
        guess: Predictions | None = None,
        device: str = "cpu",
        allow_ops: Collection[str] = (),
    ) -> None:
        self.model = model
        self.graph = graph
        self.outputs = outputs
        self.output_values = find_values(graph, outputs)
        self.guess = guess  # where nothing named the outputs
        self.init = init
        self.also_run = also_run
        self.device = device
        self.allow_ops = allow_ops
        self._memo: dict[Hashable, Any] = {}
        self.needed_by_outputs = walk.needed(self.output_values)
        self._running = self.needed_by_outputs
        others = find_values(graph, [*init, *also_run])
        if fed or not self._running.issuperset(value.node for value in others):
            self._running = walk.needed([*self.output_values, *others], {*find_values(graph, fed)})
        called = [graph.functions[name] for name in functions if name in graph.functions]
        self._places = places_in_functions(graph, self._running, called)
        self.ops = self._sites_by_op()
        # Only tf.saved_model.load looks into functions that nothing calls.
        self.sites = {
            op: [site for site in sites if model.has_objects or site.place is not Place.UNCALLED]
            for op, sites in self.ops.items()
        }
        self.dtypes = {t for sites in self.sites.values() for s in sites for t in s.kind.dtypes}
        # The ops that a target has to know, as opposed to the graph's own functions.
        self.registry_ops = [op for op, s in self.sites.items() if s and op not in graph.functions]

    def place(self, node: Node) -> Place:
        if node.scope.name:
            return self._places.get(node, Place.UNCALLED)
        return Place.PATH if node in self._running else Place.IDLE

    def nodes_of(self, ops: Iterable[str]) -> list[Node]:
        sites = (site for op in sorted(self.ops.keys() & ops) for site in self.ops[op])
        return [node for site in sites for node in site.nodes]

    def running(self, ops: Iterable[str]) -> list[Node]:
        return [node for node in self.nodes_of(ops) if self.place(node).runs]

    @cached_property
    def facts(self) -> Facts:
        from graphcheck.analysis.facts import Facts

        return Facts(self.graph)

    @cached_property
    def shallow_facts(self) -> Facts:
        from graphcheck.analysis.facts import Facts

        is_recorded = any(s.kind.recorded_outputs for sites in self.sites.values() for s in sites)
        return Facts(self.graph, shallow=True) if is_recorded else self.facts

    @cached_property
    def callers(self) -> dict[Scope, list[Node]]:
        return walk.callers(self.graph)

    @cached_property
    def origins(self) -> Origins:
        return Origins(self.graph, self.callers)

    @cached_property
    def constants(self) -> list[Constants]:
        """Every Const that holds a tensor."""
        found: list[Constants] = []
        storage = per_proto(_storage_in)
        for kind, _, nodes in self.sites.get("Const", ()):
            if "value" in kind.attrs and kind.attrs["value"].HasField("tensor"):
                alike: dict[Storage, list[Node]] = defaultdict(list)
                for node in nodes:
                    alike[storage(node.proto)].append(node)
                found += map(Constants, alike.values(), alike)
        return found

    def remembered(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def _sites_by_op(self) -> dict[str, list[Site]]:
        by_kind: dict[Kind, list[Node]] = {}
        for node in self.graph.main.nodes:
            by_kind.setdefault(node.kind, []).append(node)
        sites = []
        for kind, nodes in by_kind.items():
            sites.append(Site(kind, Place.PATH, [n for n in nodes if n in self._running]))
            if len(sites[-1].nodes) < len(nodes):
                sites.append(Site(kind, Place.IDLE, [n for n in nodes if n not in self._running]))
        in_functions: dict[tuple[Kind, int], list[Node]] = {}
        for scope in self.graph.functions.values():
            for node in scope.nodes:
                in_functions.setdefault((node.kind, id(self.place(node))), []).append(node)
        sites += [Site(kind, self.place(ns[0]), ns) for (kind, _), ns in in_functions.items()]
        by_op: dict[str, list[Site]] = {}
        for site in sorted(sites, key=lambda site: site.kind.op):
            if site.nodes:
                by_op.setdefault(site.kind.op, []).append(site)
        return by_op


def _storage_in(constant: NodeDef) -> Storage:
    return storage_of(constant.attr["value"].tensor)


def same_for_all_targets(
    check: Callable[[Subject], Iterable[Objection]],
) -> Callable[[Subject, Target], list[Objection]]:
    @wraps(check)
    def once(subject: Subject, target: Target) -> list[Objection]:
        return subject.remembered(check, lambda: list(check(subject)))

    return once
