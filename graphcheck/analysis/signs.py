"""The wiring of what belongs to training: dropout, statistics of a batch, and random draws."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from graphcheck.analysis.constants import fill_of
from graphcheck.analysis.scalars import Scalars
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Scope, Value
from graphcheck.ir.tensors import const_values, placeholder_shape
from graphcheck.schema import dtypes

if TYPE_CHECKING:
    from graphcheck.analysis.facts import Facts

_ON_THE_WAY_TO_A_ROOT = (
    traits.STATISTIC_STEPS | traits.SCALINGS | traits.ADDS | traits.IFS | {"Relu", "Abs"}
)
_KEEP_ZEROS = traits.FORWARDERS | {"BroadcastTo", "Cast"}
_TRUE_AT = {"GreaterEqual": 0, "Greater": 0, "Less": 1, "LessEqual": 1}


class Dropout(NamedTuple):
    uniform: Node
    test: Node  # where the random numbers meet the rate
    mask: Node
    rate: Value
    keeps_all_at: int
    uses: list[tuple[Node, Value]]  # each node that applies the mask, and what it applies it to

    def is_off(self, known: Scalars) -> bool:
        return known.value(self.rate) == self.keeps_all_at


def find_dropouts(scope: Scope, known: Scalars) -> Iterator[Dropout]:
    """`floor(keep + u)`, `u >= rate` and `u < keep` for uniform `u`, where they make zeros."""
    for uniform in scope.having(traits.UNIFORM):
        numbers = _unit_interval(uniform, known)
        for test, position in numbers.uses:
            masks, level = [test], _TRUE_AT.get(test.op)
            if test.op in traits.ADDS:
                masks, level = [node for node in test.consumers if node.op == "Floor"], 1
            elif level is not None and position:
                level = 1 - level
            for mask in masks if level is not None and len(test.inputs) == 2 else ():
                for kept_if in (True, False):
                    if uses := list(_masked(mask, kept_if, known)):
                        rate = test.inputs[1 - position]
                        yield Dropout(uniform, test, mask, rate, int(level == kept_if), uses)


def is_quantized_dropout(uniform: Node) -> bool:
    """`floor(keep + u)` in eight bits, where `keep` is an input: so the caller turns it off."""

    def steps(nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if "uantiz" in node.op or node.op in ("Reshape", "Floor")]

    after = walk.closure([uniform], lambda node: steps(node.consumers))
    sums = [node for node in after if node.op == "QuantizedAdd"]
    before = walk.closure(sums, lambda node: node.producers if steps([node]) else ())
    return any(n.op == "Floor" for n in after) and any(n.op in traits.PLACEHOLDERS for n in before)


def _unit_interval(node: Node, known: Scalars) -> Value:
    """The end of `random * (1 - 0) + 0`, which tf.random.uniform wraps its op in."""
    for ops, neutral in (({"Mul"}, 1), (traits.ADDS, 0)):
        # A branch also hands each of its values to the gradient, in an optional.
        users = [user for user in node.consumers if user.op != "OptionalFromValue"]
        if len(users) == 1 and users[0].op in ops and known.value(users[0].input(1)) == neutral:
            node = users[0]
    return node.out


def _masked(mask: Node, kept_if: bool, known: Scalars) -> Iterator[tuple[Node, Value]]:
    def carries(node: Node) -> bool:
        return node.op in ("Cast", "Identity", "Enter")

    for copy in walk.closure([mask], lambda node: filter(carries, node.consumers)):
        for user, position in copy.out.uses:
            if user.op == "Mul" and len(user.inputs) == 2 and kept_if:
                yield user, user.inputs[1 - position]
            elif user.op in traits.SELECTS and len(user.inputs) == 3 and not position:
                kept, other = user.inputs[1:] if kept_if else user.inputs[:0:-1]
                if known.value(other) == 0 or is_zeros(other):
                    yield user, kept


def is_zeros(value: Value) -> bool:
    return fill_of(value, _KEEP_ZEROS) == 0


def is_batch_mean(node: Node) -> bool:
    return node.op == "Mean" and 0 in (const_values(walk.origin(node.input(1)).node.proto) or ())


def batch_statistics(scope: Scope, nodes: Collection[Node]) -> list[Node]:
    """Those of `nodes` that normalise each example by the others in its batch."""
    fused = [n for n in nodes if n.op in traits.FUSED_BATCH_NORMS and _normalises_by_batch(n)]
    reductions, batches = [node for node in nodes if node.op in traits.AVERAGING], _Batches(scope)
    variances = [n for n in reductions if _is_square(n.input()) and batches.gives_deviation(n)]
    found = [node for node in variances if batches.reduces_batch(node)]
    return fused + (found or [n for n in reductions if _centres(n) and batches.reduces_batch(n)])


def may_be_a_statistic(reduction: Node) -> bool:
    """Whether it is wired as a variance or a mean is. It takes shapes to tell more."""
    return _is_square(reduction.input()) or _centres(reduction)


def _normalises_by_batch(node: Node) -> bool:
    # Keras builds layer normalisation from this op, with one "channel" an example.
    is_layer_norm = (
        node.attr("data_format").s == b"NCHW"
        and node.input(1).op in ("Fill", "Const")
        and node.input().op == "Reshape"
    )
    return node.attr("is_training").b and not is_layer_norm


def _is_square(value: Value) -> bool:
    node = value.node
    if node.op == "Pow":
        return const_values(node.input(1).node.proto, 1) == [2]
    is_product = node.op == "Mul" and node.input(0) is node.input(1)
    return is_product or node.op in ("Square", "SquaredDifference")


def _centres(mean: Node) -> bool:
    users = mean.consumers if mean.op == "Mean" else ()
    return any(user.op == "Sub" and user.inputs == [mean.input(), mean.out] for user in users)


class _Batches:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def gives_deviation(self, node: Node) -> bool:
        return node in self._under_roots

    def reduces_batch(self, node: Node) -> bool:
        axes = self._facts.constant(node.input(1)) or ()
        shape = self._facts.shape(node.input())
        has_first = 0 in axes or (shape is not None and -len(shape) in axes)
        if not has_first or node.input().node not in self._data:
            return False
        if shape and len(axes) == len(shape) and (len(shape) in (1, 3) or shape[0] is not None):
            return False  # one whole image or signal is standardised
        is_variance = node.op == "Mean" and _is_square(node.input())
        return is_variance or (shape[0] if shape else None) in self._batch_sizes

    @cached_property
    def _facts(self) -> Facts:
        from graphcheck.analysis.facts import Facts

        return Facts(self._scope.graph)

    @cached_property
    def _under_roots(self) -> set[Node]:
        """What is on its way into a square root that scales something."""
        scalings = self._scope.having(traits.SCALINGS)
        steps = traits.STATISTIC_STEPS | traits.ADDS | {"Reciprocal"}
        roots = [node for node in _back_from(scalings, steps) if node.op in traits.ROOTS]
        return _back_from(roots, _ON_THE_WAY_TO_A_ROOT)

    @cached_property
    def _data(self) -> set[Node]:
        """What is not computed from weights alone."""
        weights, inputs = traits.VARIABLES | {"Const"}, traits.DRAWS | traits.PLACEHOLDERS
        sources = [
            node
            for node in self._scope.nodes
            if node.op in inputs or not (node.inputs or node.op in weights)
        ]
        arguments = [v.node for v in self._scope.arguments if v.dtype != dtypes.RESOURCE]
        return walk.downstream(sources + arguments)

    @cached_property
    def _batch_sizes(self) -> set[int | None]:
        inputs = self._scope.having(traits.PLACEHOLDERS)
        shapes = [placeholder_shape(node.proto, self._scope.graph.producer) for node in inputs]
        return {None, *(shape[0] for shape in shapes if shape and shape[0] != 1)}


def _back_from(ends: Collection[Node], steps: Collection[str]) -> set[Node]:
    starts = [value.node for node in ends for value in node.inputs]
    return set(walk.closure(starts, lambda n: [v.node for v in n.inputs] if n.op in steps else ()))
