"""Which inputs and which variables each value of a training graph is computed from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from heapq import heappop, heappush
from operator import or_

from graphcheck.analysis.predictions.ends import NO_RESULT
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.tensors import placeholder_shape
from graphcheck.schema import dtypes

_GRADIENT_OPS = traits.NamedLike(r".*Grad(V\d)?|.*BackpropFilter.*|BroadcastGradientArgs")
_GRADIENT_SCOPE = r"(?:^|.*/)(?:gradients|gradient_tape)(?:_\d+)?/(?:(.+?)_grad(?:_\d+)?/)?"
_BOOKKEEPING_SCOPE = r"(^|/)(zero_fraction|AssignMovingAvg)(_\d+)?/"
_SETTING_NAME = r"(?i)keep|drop|learn|(^|[/_])(lr|rate|phase|batch_?size)(_\d+)?$"
_RECORD_PARSERS = traits.ops("ParseExample ParseExampleV2 DecodeCSV")
_NOISE = traits.ops("RandomStandardNormal RandomUniform TruncatedNormal")
_SHIFTS_AND_SCALES = traits.ADDS | traits.ops("Mul Reshape Identity")
_ONLY_FIRST_INPUT = traits.SWITCHES | traits.ops("Reshape Tile BroadcastTo")
# Taking a gradient adds inputs to the forward loops and branches.
_SHARED_WITH_GRADIENTS = traits.MERGES | traits.CONTROL_FLOW
_BLIND = traits.SHAPE_ONLY | _NOISE | {"Fill"}


class Flow:
    """A set of sources is an int with one bit for each input tensor and each variable."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        nodes = graph.main.nodes
        scopes = {n: m for n in nodes if "gradient" in n.name if (m := _gradient_scope(n))}
        self.differentiated = {match[1] for match in scopes.values() if match[1]}  # by name
        self.gradients = walk.downstream(
            [*scopes, *graph.main.having(_GRADIENT_OPS)],
            lambda node: node.op not in _SHARED_WITH_GRADIENTS,
        )
        is_bookkeeping = re.compile(_BOOKKEEPING_SCOPE).search
        self.order = walk.in_order(
            [
                node
                for node in nodes
                if not (node in self.gradients or node.op in NO_RESULT or is_bookkeeping(node.name))
            ]
        )
        self.position = {node: number for number, node in enumerate(self.order)}
        self._bits: dict[Value, int] = {}
        self._sources: list[Value] = []
        self._reads: dict[Node, int] = {}
        self.variables = self._add(
            node.out
            for node in graph.main.having(traits.VARIABLES)
            if node.attr("dtype").type in dtypes.FLOATS
        )
        self.inputs = self._add(value for node in self._input_nodes() for value in node.outputs)
        self._propagate()
        # What is computed from variables alone, and is not yet summed into a penalty.
        self.weights = walk.downstream(
            [value.node for value in self.members(self.variables)],
            lambda n: bool(self.of(n)) and not self.is_data(n) and n.op not in traits.TOTALS,
        )

    def of(self, item: Node | Value) -> int:
        if isinstance(item, Node):
            return self._reads.get(item, 0)
        return self._bits.get(item) or self._reads.get(item.node, 0)

    def of_all(self, items: Iterable[Node | Value]) -> int:
        return reduce(or_, map(self.of, items), 0)

    def is_data(self, item: Node | Value) -> bool:
        return bool(self.of(item) & self.inputs)

    def members(self, sources: int) -> Iterator[Value]:
        while sources:
            yield self._sources[(sources & -sources).bit_length() - 1]
            sources &= sources - 1

    def operands(self, node: Node) -> Sequence[Value]:
        """The inputs whose values are in its result."""
        if node.op in _BLIND or node.out in self._bits:
            return ()
        return node.inputs[:1] if node.op in _ONLY_FIRST_INPUT else node.inputs

    def readers(self, node: Node) -> list[Node]:
        """The nodes that compute with its values."""
        return [
            user
            for user in node.consumers
            if user in self.position and any(value.node is node for value in self.operands(user))
        ]

    def in_order(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(filter(self.position.__contains__, nodes), key=self.position.__getitem__)

    def before(self, nodes: Iterable[Node]) -> set[Node]:
        """`nodes` and those whose values they are computed from."""
        return set(walk.closure(nodes, lambda n: [value.node for value in self.operands(n)]))

    def after(self, nodes: Iterable[Node]) -> set[Node]:
        return set(walk.closure(nodes, self.readers))

    def _add(self, values: Iterable[Value]) -> int:
        added = 0
        for value in values:
            if value not in self._bits:
                self._bits[value] = bit = 1 << len(self._sources)
                self._sources.append(value)
                self._reads[value.node] = self.of(value.node) | bit
                added |= bit
        return added

    def _input_nodes(self) -> list[Node]:
        main = self.graph.main
        piped = main.having(traits.PIPELINE_READS | _RECORD_PARSERS)
        computed = walk.downstream(main.having(traits.VARIABLES | traits.REQUIRED_INPUTS) + piped)
        fed = [n for n in main.having(traits.PLACEHOLDERS) if n.input().node not in computed]
        fed = [n for n in fed if n.attr("dtype").type != dtypes.BOOL and not _is_file_name(n)]
        # A generator may draw its own noise.
        drawn = filter(None, map(_noise_behind, main.having(traits.PRODUCTS)))
        return [*(n for n in fed if not self._is_setting(n)), *piped, *drawn] or fed

    def _is_setting(self, node: Node) -> bool:
        """A rate or a size, which may steer weights without making them data."""
        is_scalar = placeholder_shape(node.proto, self.graph.producer) == ()
        is_number = node.attr("dtype").type != dtypes.STRING
        return is_number and (is_scalar or bool(re.search(_SETTING_NAME, node.name)))

    def _propagate(self) -> None:
        """In order, and again for whatever then comes round a loop."""
        pending = list(range(len(self.order)))
        waiting = set(pending)
        while pending:
            waiting.remove(turn := heappop(pending))
            node = self.order[turn]
            if (reads := self.of_all(self.operands(node))) & ~self.of(node):
                self._reads[node] = reads
                for user in node.consumers:
                    if (turn := self.position.get(user, -1)) >= 0 and turn not in waiting:
                        waiting.add(turn)
                        heappush(pending, turn)


def _is_file_name(node: Node) -> bool:
    return node.op == "PlaceholderWithDefault" and node.attr("dtype").type == dtypes.STRING


def _noise_behind(product: Node) -> Node | None:
    data = product.input(2 if product.op == "Conv2DBackpropInput" else 0)
    source = walk.origin(data, _SHIFTS_AND_SCALES).node
    return source if source.op in _NOISE and walk.variable_behind(product.input(1)) else None


def _gradient_scope(node: Node) -> re.Match[str] | None:
    return re.match(_GRADIENT_SCOPE, node.name)
