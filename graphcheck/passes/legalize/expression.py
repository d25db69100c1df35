"""The language that rewrites are written in: nodes and tensors that belong to no graph yet.

A rewrite takes an `Operation` and returns the `Tensor`s that equal its outputs. It never sees a
target, so its result serves every release, and every node that answers its questions alike.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from graphcheck.ir.build import small_tensor, to_attr, type_attr, types_attr
from graphcheck.ir.signature import output_types
from graphcheck.results.changes import Refusal
from graphcheck.results.inspection import Shape
from graphcheck.schema import AttrValue, dtypes
from graphcheck.targets.facts import newest_definition

Ask = Callable[[str, int], Any]  # a question about the graph, and the input that it concerns


class Tensor:
    """A tensor. Arithmetic on it makes nodes, so sizes may be ints or Values alike."""

    def __init__(self, node: Operation | None, position: int, dtype: int) -> None:
        self.node = node  # None for an input of the node that is being replaced
        self.position = position
        self.dtype = dtypes.base(dtype)
        self._shape: Shape | None = None
        self._like: Tensor | None = None
        self._values: tuple[Any, ...] | None = None

    @property
    def shape(self) -> Shape | None:
        return self._like.shape if self._like else self._shape

    @property
    def rank(self) -> int | None:
        if self._like:
            return self._like.rank
        return None if self.shape is None else len(self.shape)

    @property
    def values(self) -> tuple[Any, ...] | None:
        """The flat values, if this is a small constant."""
        return self._values

    @property
    def origin(self) -> str | None:
        """The op that makes this tensor, past any that only hand it on."""
        return self.node.op if self.node else None

    def size(self, axis: int) -> int | None:
        return None if (shape := self.shape) is None else shape[axis]

    def with_shape(self, shape: Sequence[int | None] | None) -> Tensor:
        """Note the shape of a new tensor, for the rewrites that its consumers may need."""
        self._shape, self._like = None if shape is None else tuple(shape), None
        return self

    def shaped_like(self, other: Tensor) -> Tensor:
        """As `with_shape`, without asking the graph for that shape before it is needed."""
        self._like = other
        return self

    def __add__(self, other: Any) -> Tensor:
        return op("Add", self, other)

    def __radd__(self, other: Any) -> Tensor:
        return op("Add", other, self)

    def __sub__(self, other: Any) -> Tensor:
        return op("Sub", self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return op("Sub", other, self)

    def __mul__(self, other: Any) -> Tensor:
        return op("Mul", self, other)

    def __rmul__(self, other: Any) -> Tensor:
        return op("Mul", other, self)

    def __truediv__(self, other: Any) -> Tensor:
        return op("RealDiv", self, other)

    def __floordiv__(self, other: Any) -> Tensor:
        return op("FloorDiv", self, other)

    def __mod__(self, other: Any) -> Tensor:
        return op("FloorMod", self, other)

    def __neg__(self) -> Tensor:
        return op("Neg", self)


class Input(Tensor):
    """An input of a node in the graph, which is asked only for what a rewrite looks at."""

    def __init__(self, position: int, dtype: int, ask: Ask) -> None:
        super().__init__(None, position, dtype)
        self._ask = ask

    @property
    def shape(self) -> Shape | None:
        return self._ask("shape", self.position)

    @property
    def rank(self) -> int | None:
        return self._ask("rank", self.position)

    @property
    def values(self) -> tuple[Any, ...] | None:
        return self._ask("values", self.position)

    @property
    def origin(self) -> str | None:
        return self._ask("origin", self.position)


class Operation:
    sound = True  # its inputs and the attrs that give their dtypes are as its op defines them

    def __init__(self, op: str, inputs: Sequence[Tensor], attrs: dict[str, AttrValue]) -> None:
        self.op = op
        self.inputs = list(inputs)
        self.attrs = attrs
        self.read: set[int] = set()
        self.stands_for: Operation | None = None  # the node whose name this one takes

    def outputs(self) -> list[Tensor]:
        """A node without outputs gives one Tensor, which stands for its effect."""
        op_def = newest_definition(self.op)
        types = output_types(op_def, self.attrs) if op_def else None
        if types is None:
            raise Refusal("the dtypes of its outputs are not known")
        return [Tensor(self, position, dtype) for position, dtype in enumerate(types or [0])]

    def used(self) -> Collection[int]:
        """The positions of the outputs that something reads."""
        return self.read

    def pinned(self) -> bool:
        """Whether a caller fetches an output past the first, which must then keep its position."""
        return self.stands_for is not None and self.stands_for.pinned()

    def get(self, name: str) -> Any:
        """An attr or its default, as a Python value; None if the op has no such attr."""
        op_def = newest_definition(self.op)
        for attr in op_def.attr if op_def else ():
            if attr.name == name:
                if name not in self.attrs and not attr.HasField("default_value"):
                    raise Refusal(f"it lacks the attribute '{name}'")
                return _python_value(self.attrs.get(name, attr.default_value), attr.type, name)
        return None

    def again(self, *inputs: Any, as_op: str | None = None, **changed: Any) -> list[Tensor]:
        """The same node on other inputs. An attr that is given as None is left out."""
        name = as_op or self.op
        op_def = newest_definition(name)
        assert op_def
        known = {attr.name for attr in op_def.attr}
        attrs = {key: value for key, value in self.attrs.items() if not as_op or key in known}
        for arg in op_def.input_arg:
            attrs.pop(arg.type_attr, None)
        attrs = {key: value for key, value in {**attrs, **changed}.items() if value is not None}
        return outputs_of(name, *inputs, **attrs)


def _python_value(value: AttrValue, kind: str, name: str) -> Any:
    is_list = kind.startswith("list(")
    kind = kind[5:-1] if is_list else kind
    field = {"int": "i", "float": "f", "bool": "b", "string": "s"}.get(kind, kind)
    if value.WhichOneof("value") not in (("list", None) if is_list else (field,)):
        raise Refusal(f"its attribute '{name}' holds no {kind}")
    if is_list:
        return list(getattr(value.list, field))
    return value.s.decode(errors="replace") if field == "s" else getattr(value, field)


def const(value: Any, dtype: int = dtypes.INT32, shape: Sequence[int] | None = None) -> Tensor:
    """A scalar, or a flat list in `shape`."""
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    try:
        tensor = small_tensor(value, dtype, shape)
    except (TypeError, ValueError, OverflowError):
        raise Refusal(f"it would need the constant {value} as {dtypes.name(dtype)}") from None
    if dtypes.name(dtype).startswith("complex"):
        parts = tensor.scomplex_val or tensor.dcomplex_val
        parts[:] = [part for real in values for part in (real, 0)]
    node = Operation("Const", (), {"dtype": type_attr(dtype), "value": AttrValue(tensor=tensor)})
    result = Tensor(node, 0, dtype).with_shape([dim.size for dim in tensor.tensor_shape.dim])
    result._values = values
    return result


def op(name: str, /, *inputs: Any, **attrs: Any) -> Tensor:
    """The first output of a new node."""
    return outputs_of(name, *inputs, **attrs)[0]


def outputs_of(name: str, /, *inputs: Any, **given: Any) -> list[Tensor]:
    """A new node. Dtypes and counts come from `inputs`, where Python values become constants."""
    op_def = newest_definition(name)
    assert op_def, name
    attrs = {key: to_attr(value) for key, value in given.items()}
    pairs = list(zip(op_def.input_arg, inputs, strict=True))
    types: dict[str, int] = {}
    for arg, item in pairs:
        if arg.type_list_attr:
            attrs[arg.type_list_attr] = types_attr(value.dtype for value in item)
        elif arg.number_attr:
            attrs[arg.number_attr] = to_attr(len(item))
        for value in item if arg.number_attr else [item]:
            if isinstance(value, Tensor) and arg.type_attr:
                types.setdefault(arg.type_attr, value.dtype)
    flat = []
    for arg, item in pairs:
        dtype = types.setdefault(arg.type_attr, dtypes.INT32) if arg.type_attr else arg.type
        for value in item if arg.number_attr or arg.type_list_attr else [item]:
            flat.append(value if isinstance(value, Tensor) else const(value, dtype))
    attrs.update({key: type_attr(dtype) for key, dtype in types.items()})
    return Operation(name, flat, attrs).outputs()


def nodes_between(outputs: Sequence[Tensor | None], inputs: Sequence[Tensor]) -> list[Operation]:
    """The nodes that compute `outputs` from `inputs`, producers first, with `read` filled in."""
    given = {id(value) for value in inputs}
    ordered: dict[Operation, None] = {}

    def visit(value: Tensor | None) -> None:  # as deep as one rewrite, not as the graph
        if value is not None and value.node is not None and id(value) not in given:
            value.node.read.add(value.position)
            if value.node not in ordered:
                for source in value.node.inputs:
                    visit(source)
                ordered[value.node] = None

    for output in outputs:
        visit(output)
    return list(ordered)
