"""Folding constants. Real TensorFlow computes them, so every op is covered and none is imitated."""

from __future__ import annotations

from typing import Any

from graphcheck import limits
from graphcheck.analysis.shape_rules.facts import size_of
from graphcheck.ir import walk
from graphcheck.ir.arrays import numpy_dtype, to_tensor
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.tensors import element_count
from graphcheck.ir.write import to_proto
from graphcheck.passes.editing import Beside, const_attrs
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.optimize.purity import is_pure
from graphcheck.runtime.client import Worker
from graphcheck.runtime.running import run_graph
from graphcheck.schema import GraphDef, dtypes

_MOST_RUNS = 24  # spent on telling the constants that fail to compute from the others


class Folder:
    def __init__(self) -> None:
        self._left: set[Node] = set()  # too large, or TensorFlow cannot compute them
        self._runs = 0

    def fold(self, work: Freezing) -> None:
        if work.worker is None:
            return
        named = work.named
        while True:
            sizes, waits = self._constant_nodes(work, named)
            wanted = [
                value
                for node in sizes
                if node.op != "Const"
                for value in node.outputs
                if node in named or any(user not in sizes for user in value.consumers)
            ]
            arrays = self._compute(work.worker, wanted)
            unfit = {
                value.node
                for value in wanted
                if value not in arrays or not _fits(arrays[value].size, sizes[value.node])
            }
            for value in (value for value in wanted if value.node not in unfit):
                _replace(value, arrays[value], waits[value.node])
                work.record("fold-constants", "Constant expressions were computed.", [value.node])
            if not unfit:
                return
            self._left |= unfit

    def _constant_nodes(
        self, work: Freezing, named: set[Node]
    ) -> tuple[dict[Node, int], dict[Node, dict[Node, None]]]:
        """Each with the number of stored elements that it is made of, and what it waits for."""
        sizes: dict[Node, int] = {}
        waits: dict[Node, dict[Node, None]] = {}
        facts = work.facts
        for node in (node for scope in work.graph.scopes for node in walk.in_order(scope.nodes)):
            sources = dict.fromkeys(value.node for value in node.inputs)
            if node.op == "Const":
                size = element_count(node.attr("value").tensor)
            elif sources and all(source in sizes for source in sources) and node not in self._left:
                types = node.output_types or [dtypes.INVALID]
                size = sum(map(sizes.__getitem__, sources))
                is_held = all(map(_can_hold, types)) and not (node in named and len(types) > 1)
                if not (is_held and is_pure(node) and _fits(size_of(facts.shape(node.out)), size)):
                    continue
            else:
                continue
            sizes[node] = size
            waits[node] = dict.fromkeys(node.controls)
            for source in sources:
                waits[node] |= waits[source]
        return sizes, waits

    def _compute(self, worker: Worker, wanted: list[Value]) -> dict[Value, Any]:
        if not wanted:
            return {}
        proto, names = _alone(wanted)
        outcome = run_graph(worker, proto, names)
        if outcome.ok:
            return {value: outcome.outputs[n] for value, n in zip(wanted, names, strict=True)}
        self._runs += 1
        if len(wanted) == 1 or self._runs > _MOST_RUNS:
            return {}  # as in a branch that is never taken
        half = len(wanted) // 2
        return self._compute(worker, wanted[:half]) | self._compute(worker, wanted[half:])


def _fits(count: int | None, made_of: int) -> bool:
    return count is None or count <= max(limits.FOLDED_ELEMENTS, made_of)


def _can_hold(dtype: int) -> bool:
    is_plain = not dtypes.name(dtype).startswith(("q", "bfloat", "dtype"))
    return is_plain and not dtypes.is_ref(dtype) and numpy_dtype(dtype) is not None


def _alone(wanted: list[Value]) -> tuple[GraphDef, list[str]]:
    """A graph of just these values, from whichever scopes, and their names in it."""
    source = wanted[0].node.scope.graph
    graph = Graph(GraphDef(versions=source.source.versions), source.lookup)
    nodes = walk.closure((value.node for value in wanted), lambda n: [v.node for v in n.inputs])
    twins = {node: graph.main.adopt("node", node.proto) for node in nodes}
    for node, twin in twins.items():
        twin.set_inputs(twins[value.node].output(value.index) for value in node.inputs)
        twin.set_attrs(_class=None, _output_shapes=None)
        if node.proto.device:  # an edit copies the node, weights and all
            twin.set_attrs(device="")
    return to_proto(graph), [twins[value.node].output(value.index).name for value in wanted]


def _replace(value: Value, array: Any, waits: dict[Node, None]) -> None:
    node, tensor = value.node, to_tensor(array, value.dtype or dtypes.INVALID)
    if len(node.output_types or ()) > 1:
        value.replace_uses(Beside(node).tensor("folded", tensor, *waits))
    else:
        node.become("Const", **const_attrs(tensor))
        node.set_inputs(controls=waits)
