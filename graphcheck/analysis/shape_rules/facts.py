"""What is known about one tensor, and what a shape rule is given."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from graphcheck.ir.tensors import shape_of
from graphcheck.results.inspection import Shape
from graphcheck.schema import NodeDef

Dim = int | None
MOST_VALUES = 64
MOST_DIMS = 254  # TensorFlow's own limit


class Fact(NamedTuple):
    """True of the tensor in every run and every iteration. None is "unknown" throughout."""

    shape: Shape | None = None
    values: tuple[Dim, ...] | None = None  # flat, of a small integer tensor
    element: Shape | None = None  # of a variable's value, or of each item of a list
    empty: bool = False  # a list that holds no item yet, and declares no shape for one
    dtype: int | None = None  # set by `Facts.of`; rules need not give it


UNKNOWN = Fact()
SCALAR = Fact(())


class Call:
    """A node, with the facts about its inputs. A rule may raise on anything malformed."""

    __slots__ = ("inputs", "node", "producer")

    def __init__(self, node: NodeDef, inputs: list[Fact], producer: int) -> None:
        self.node = node
        self.inputs = inputs
        self.producer = producer

    def dims(self, position: int, rank: int | None = None) -> list[Dim]:
        """An input's dimensions. Without `rank`, an unknown rank ends the rule."""
        shape = self.inputs[position].shape
        if shape is None and rank is not None:
            return [None] * rank
        if shape is None or rank not in (None, len(shape)):
            raise LookupError
        return list(shape)

    def vector(self, position: int, length: int | None = None) -> list[Dim]:
        """An integer input's values, some perhaps unknown. An unknown length ends the rule."""
        fact = self.inputs[position]
        if fact.values is not None:
            return list(fact.values)
        length = size_of(fact.shape) if length is None else length
        if length is None or length > 2 * MOST_DIMS:
            raise LookupError
        return [None] * length

    def ints(self, position: int) -> list[int]:
        """An integer input's values. An unknown one ends the rule."""
        values = self.vector(position)
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            raise LookupError
        return known

    def scalar(self, position: int) -> Dim:
        (value,) = self.vector(position, 1)
        return value

    def attr(self, name: str, field: str, default: Any = None) -> Any:
        value = self.node.attr.get(name)
        if value is not None and value.HasField(field):  # type: ignore[arg-type]
            return getattr(value, field)
        if default is None:
            raise LookupError
        return default

    def int_list(self, name: str) -> list[int]:
        return list(self.node.attr[name].list.i) if name in self.node.attr else []

    def shape_attr(self, name: str) -> Shape | None:
        return shape_of(self.attr(name, "shape")) if name in self.node.attr else None


# A rule gives the facts about the first outputs, or just the dimensions of the first.
Rule = Callable[[Call], "Fact | Sequence[Dim] | Outputs | None"]
RULES: dict[str, Rule] = {}


class Outputs(NamedTuple):
    facts: Sequence[Fact]


def rule(ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), function))
        return function

    return register


def shaped(dims: Iterable[Dim] | None, values: Iterable[Dim] | None = None) -> Fact:
    if dims is None:
        return UNKNOWN
    shape = tuple(dim if dim is not None and 0 <= dim < 2**63 else None for dim in dims)
    if len(shape) > MOST_DIMS:
        return UNKNOWN
    if values is None:
        return Fact(shape)
    # Past int32, a value may have wrapped round.
    flat = tuple(v if v is not None and -(2**31) <= v < 2**31 else None for v in values)
    return Fact(shape, flat if len(flat) == size_of(shape) and len(flat) <= MOST_VALUES else None)


def size_of(dims: Sequence[Dim] | None) -> Dim:
    if dims is None:
        return None
    known = [dim for dim in dims if dim is not None]
    return math.prod(known) if len(known) == len(dims) else None


def times(a: Dim, b: Dim) -> Dim:
    return None if a is None or b is None else a * b


def total(dims: Sequence[Dim]) -> Dim:
    return None if None in dims else sum(dim or 0 for dim in dims)


def over(a: Dim, b: Dim) -> Dim:
    return None if a is None or b is None else a // b


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError
    return axis % rank


def both(a: Sequence[Dim] | None, b: Sequence[Dim] | None) -> Shape | None:
    """The shape of a tensor that has both shapes."""
    if a is None or b is None:
        return None if a is None and b is None else tuple(a or b or ())
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def agree(a: Sequence[Dim] | None, b: Sequence[Dim] | None) -> bool:
    """Whether one tensor can have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))


def _common(a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def either(a: Fact, b: Fact) -> Fact:
    """What holds of a tensor that may be either."""
    if a == b:
        return a
    element = b.element if a.empty else a.element if b.empty else _common(a.element, b.element)
    values = _common(a.values, b.values) if a.shape == b.shape else None
    return Fact(_common(a.shape, b.shape), values, element, a.empty and b.empty)


def broadcast(a: Sequence[Dim], b: Sequence[Dim]) -> list[Dim]:
    rank = max(len(a), len(b))
    dims: list[Dim] = []
    for x, y in zip([*[1] * (rank - len(a)), *a], [*[1] * (rank - len(b)), *b], strict=True):
        if x not in (None, 1, y) and y not in (None, 1):
            raise ValueError
        dims.append(y if x == 1 or (x is None and y != 1) else x)
    return dims
