"""One graph on its way to some targets: what every pass is given, and what it reports to."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from graphcheck.checks.judge import Judge, graph_subject
from graphcheck.checks.subject import Subject
from graphcheck.ir import walk
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.read import colocated_with, find_values, read_graph
from graphcheck.ir.write import colocation
from graphcheck.results.changes import Blocker, Change
from graphcheck.schema import GraphDef
from graphcheck.targets.facts import op_lookup
from graphcheck.targets.target import Target

if TYPE_CHECKING:
    from graphcheck.analysis.facts import Facts


class Work:
    """`outputs`, `kept` and `init` must keep their names and values, whatever a pass does."""

    def __init__(
        self,
        graph: Graph,
        targets: Sequence[Target],
        outputs: Iterable[Value],
        *,
        init: Iterable[Node] = (),
        allow_ops: Collection[str] = (),
    ) -> None:
        self.graph = graph
        self.targets = tuple(targets)
        self.outputs = list(outputs)
        self.kept: list[Value] = []  # inputs that stay even if nothing reads them
        self.init = list(init)  # run once, before the outputs
        self.allow_ops = allow_ops  # custom ops that the runtime is known to have
        self.optimizes = False
        self.warnings: list[str] = []
        self._changes: dict[tuple[str, str], dict[str, None]] = {}
        self._blockers: dict[tuple[str, str], dict[str, None]] = {}
        self._facts: tuple[int, Facts] | None = None

    @classmethod
    def of_proto(
        cls,
        proto: GraphDef,
        targets: Sequence[Target],
        outputs: Iterable[str],
        init: Iterable[str] = (),
        allow_ops: Collection[str] = (),
    ) -> Work:
        graph = read_graph(proto, op_lookup(targets))
        nodes = [value.node for value in find_values(graph, init)]
        return cls(graph, targets, find_values(graph, outputs), init=nodes, allow_ops=allow_ops)

    @property
    def fetched(self) -> list[Value]:
        return [*self.outputs, *self.kept]

    @property
    def roots(self) -> list[Node | Value]:
        return [*self.fetched, *self.init]

    @property
    def named(self) -> set[Node]:
        """The nodes that a user feeds, fetches or runs."""
        return {*(value.node for value in self.fetched), *self.init}

    @property
    def facts(self) -> Facts:
        """True of the graph as it is now. A loop that edits should hold on to one."""
        if self._facts is None or self._facts[0] != self.graph.edits:
            from graphcheck.analysis.facts import Facts

            self._facts = self.graph.edits, Facts(self.graph)
        return self._facts[1]

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.graph, allow_ops=self.allow_ops)

    def rejects(self, node: Node) -> bool:
        return not all(self.judge.takes(node, target) for target in self.targets)

    def subject(self, device: str = "cpu") -> Subject:
        """The graph as it is now, for the judge."""
        outputs, init = [value.name for value in self.fetched], [node.name for node in self.init]
        return graph_subject(
            self.graph, outputs, init=init, device=device, allow_ops=self.allow_ops
        )

    def record(self, rewrite: str, message: str, nodes: Iterable[Node | str]) -> None:
        """Report an edit of some nodes. Those with the same words become one `Change`."""
        if labels := _labels(nodes):
            self._changes.setdefault((rewrite, message), {}).update(labels)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def block(self, op: str, reason: str, nodes: Iterable[Node | str]) -> None:
        """Report nodes that were left as they are although a target rejects them."""
        if labels := _labels(nodes):
            self._blockers.setdefault((op, reason), {}).update(labels)

    @property
    def changes(self) -> list[Change]:
        return [Change(*key, tuple(nodes)) for key, nodes in self._changes.items()]

    @property
    def blockers(self) -> list[Blocker]:
        return [Blocker(*key, tuple(nodes)) for key, nodes in self._blockers.items()]

    def prune(self, *more: Node | Value) -> None:
        """Keep only what the roots and `more` need."""
        walk.prune(self.graph, [*self.roots, *more])
        self.drop_dangling_colocation()

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Remove what an edit leaves unused, but not what was unused before it."""
        graph = self.graph
        used = walk.needed(self.roots), walk.called(graph, graph.main.nodes)
        spare_nodes = [node for node in graph.main.nodes if node not in used[0]]
        spare_functions = [scope for scope in graph.functions.values() if scope not in used[1]]
        yield
        walk.prune(graph, [*self.roots, *spare_nodes], spare_functions)
        self.drop_dangling_colocation()

    def drop_dangling_colocation(self) -> list[Node]:
        main, changed = self.graph.main, []
        for node in main.nodes:
            if "_class" in node.attrs:
                peers = colocated_with(node.proto)
                if len(present := [name for name in peers if name in main.by_name]) < len(peers):
                    node.set_attrs(_class=colocation(present))
                    changed.append(node)
        return changed


def _labels(nodes: Iterable[Node | str]) -> dict[str, None]:
    return dict.fromkeys(node if isinstance(node, str) else node.label for node in nodes)
