"""Stateless random ops that take a key and a counter, as the ones that take the seed of those."""

from __future__ import annotations

from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import const_values
from graphcheck.passes.work import Work

_PHILOX, _AUTOMATIC = 1, 3  # which on a CPU is Philox too
_HELPERS = traits.KEY_MAKERS | {"StatelessRandomGetAlg"}


def take_seeds(work: Work) -> None:
    for scope in work.graph.scopes:
        makers: dict[Node, list[Node]] = {}
        for node in scope.having(traits.KEYED_RANDOM):
            maker = walk.origin(node.input(1), traits.COPIES).node
            if _draws_by_philox(node, maker):
                makers.setdefault(maker, []).append(node)
        ends = walk.unconsumed(scope) if makers else []
        edits = work.graph.edits
        for maker, nodes in makers.items():
            sources = (walk.origin(node.input(3)).node for node in nodes)
            if any(map(work.rejects, [maker, *nodes, *sources])):
                for node in nodes:
                    _take_seed(work, node, maker)
        if work.graph.edits > edits:
            scope.keep(walk.needed([*ends, *([scope.returns] if scope.name else work.roots)]))


def _draws_by_philox(node: Node, maker: Node) -> bool:
    counter, algorithm = (walk.origin(node.input(at), traits.COPIES).node for at in (2, 3))
    is_philox = algorithm.op in _HELPERS or const_values(algorithm.proto) in (
        [_PHILOX],
        [_AUTOMATIC],
    )
    return maker.op in traits.KEY_MAKERS and counter is maker and is_philox


def _take_seed(work: Work, node: Node, maker: Node) -> None:
    first = node.op.removesuffix("V2")
    work.record("stateless-seeds", f"{node.op} became {first}.", [node])
    types = {"dtype": node.attr("dtype"), "T": node.attr("Tshape"), "Tseed": maker.attr("Tseed")}
    node.become(first, [node.input(0), maker.input(), *node.inputs[4:]], **types)
    node.wait_for(*maker.controls)
