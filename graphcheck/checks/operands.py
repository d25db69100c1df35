"""A node as the limits of kernels see it: its attrs, and what is known of each input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from graphcheck.checks.subject import Subject
from graphcheck.ir import walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.tensors import recorded_shape
from graphcheck.results.inspection import Shape
from graphcheck.schema import AttrValue
from graphcheck.targets.facts import first_defaults

if TYPE_CHECKING:
    from graphcheck.analysis.facts import Facts

_UNSET = AttrValue()


class Operand(Protocol):
    """An input, of which None is "unknown"."""

    @property
    def dtype(self) -> int: ...
    @property
    def shape(self) -> Shape | None: ...
    @property
    def rank(self) -> int | None: ...
    @property
    def values(self) -> tuple[Any, ...] | None: ...
    @property
    def origin(self) -> str | None: ...
    def size(self, axis: int) -> int | None: ...


class Asked(Protocol):
    """A node of a graph, or one that a rewrite proposes."""

    @property
    def op(self) -> str: ...
    @property
    def attrs(self) -> Mapping[str, AttrValue]: ...
    @property
    def inputs(self) -> Sequence[Operand]: ...


class HasFacts(Protocol):
    @property
    def facts(self) -> Facts: ...


class GraphOperand:
    def __init__(self, value: Value, of: HasFacts) -> None:
        self.value, self.of = value, of

    @property
    def dtype(self) -> int:
        return self.value.dtype or 0

    @property
    def shape(self) -> Shape | None:
        return self.of.facts.shape(self.value)

    @property
    def rank(self) -> int | None:
        return None if (shape := self.shape) is None else len(shape)

    @property
    def values(self) -> tuple[Any, ...] | None:
        return self.of.facts.constant(self.value)

    @property
    def origin(self) -> str | None:
        """The op that makes it, past any that only hand it on."""
        op = walk.origin(self.value).op
        return op if op[:1].isalpha() else None  # not a function's argument, nor a missing node

    def size(self, axis: int) -> int | None:
        return None if (shape := self.shape) is None else shape[axis]


class _RecordedOperand(GraphOperand):
    """Starts from the shapes that the file records, which spares most graphs most inference.

    That is safe in the main graph only, whose importers reject a record that is not true.
    """

    def __init__(self, value: Value, of: Subject) -> None:
        super().__init__(value, of)
        self._subject = of

    @property
    def rank(self) -> int | None:
        shape = self._recorded or self._subject.shallow_facts.shape(self.value)
        return None if shape is None else len(shape)

    def size(self, axis: int) -> int | None:
        return (self._recorded[axis] if self._recorded else None) or super().size(axis)

    @cached_property
    def _recorded(self) -> Shape | None:
        node = self.value.node
        return None if node.scope.name else recorded_shape(node.proto, self.value.index)


class Operands:
    """A node of a graph as `Asked`."""

    def __init__(self, node: Node, of: Subject) -> None:
        self.op, self.attrs = node.op, node.kind.attrs
        self.looked = False  # at the inputs
        self._node, self._of = node, of

    @property
    def inputs(self) -> list[GraphOperand]:
        self.looked = True
        return [_RecordedOperand(value, self._of) for value in self._node.inputs]


def attr(node: Asked, name: str) -> AttrValue:
    value = node.attrs.get(name)
    return first_defaults(node.op).get(name, _UNSET) if value is None else value
