"""The one graph: nodes that hold their input values, and values that know their uses.

It wraps the protos that it was read from and never changes them. An edit gives a node a proto of
its own, so a copy of a graph shares its weights, and unknown fields survive. Broken graphs are held
too, as reporting them is the job: an input that names nothing comes from a `MISSING` node.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from sys import intern
from typing import Any, NamedTuple

from graphcheck.ir.build import to_attr, type_attr
from graphcheck.ir.kinds import Kind, Kinds
from graphcheck.ir.signature import input_types, output_types
from graphcheck.schema import AttrValue, FunctionDef, GraphDef, NodeDef, OpDef, dtypes

OpLookup = Callable[[str], OpDef | None]

# The ops of nodes that are in no scope's `nodes`.
MISSING, ARGUMENT, RETURN = "", "_Arg", "_Retval"

_NO_ATTR = AttrValue()
_RECORDS = ("_output_shapes", "_handle_dtypes", "_handle_shapes")
_LONGEST_NAME = 300  # or names would grow with the square of the depth of calls


class Use(NamedTuple):
    node: Node
    position: int


class Value:
    """One output of a node. In a function, `label` is how the file spells it: 'output:0'.

    `index` is -1 where only the label is known, as for an unknown op in a function.
    """

    __slots__ = ("_uses", "index", "label", "node")

    def __init__(self, node: Node, index: int, label: str | None = None) -> None:
        self.node = node
        self.index = index
        self.label = label
        self._uses: dict[tuple[Node, int], None] | None = None

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @property
    def name(self) -> str:
        """What a user feeds or fetches: 'node:0'."""
        return f"{self.node.name}:{self.index}"

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def uses(self) -> list[Use]:
        self.node.scope.link()
        return [Use(*use) for use in self._uses or ()]

    @property
    def consumers(self) -> list[Node]:
        self.node.scope.link()
        return list({node: None for node, _ in self._uses or ()})

    @property
    def dtype(self) -> int | None:
        """Without `_ref`. For an unknown op it is what a consumer asks for, if any does."""
        made = self.node.output_types
        if made is not None:
            return dtypes.base(made[self.index]) if 0 <= self.index < len(made) else None
        for node, position in self.uses:
            if position < len(wanted := node.input_types or ()):
                return dtypes.base(wanted[position])
        return None

    def replace_uses(self, new: Value, but: Container[Node] = ()) -> None:
        for node, position in self.uses:
            if node not in but:
                node.set_input(position, new)


class Node:
    """Read its fields freely. Change them only through its methods, which keep the links true."""

    __slots__ = (
        *("_followers", "_kind", "_others", "controls", "inputs"),
        *("name", "op", "out", "proto", "scope"),
    )

    def __init__(self, scope: Scope, name: str, proto: NodeDef, twin: Node | None = None) -> None:
        """`twin` is a node that has the same proto."""
        self.scope = scope
        self.name = name
        self.op: str = twin.op if twin else intern(proto.op)
        self.proto = proto  # for its attrs and device: its name and inputs may be out of date
        self.inputs: list[Value] = []
        self.controls: tuple[Node, ...] = ()  # the nodes that it waits for
        self.out = Value(self, 0)
        self._others: dict[int | str, Value] | None = None
        self._followers: dict[Node, None] | None = None
        self._kind: Kind | None = twin.kind if twin else None

    def __repr__(self) -> str:
        return f"<{self.op} {self.label}>"

    @property
    def label(self) -> str:
        """Its name in reports: 'node@function' in a function."""
        return f"{self.name}@{self.scope.name}" if self.scope.name else self.name

    @property
    def kind(self) -> Kind:
        if self._kind is None:
            self._kind = self.scope.graph.kinds.of(self.op, self.proto.attr, self.proto.device)
        return self._kind

    @property
    def attrs(self) -> Mapping[str, AttrValue]:
        """Those that the file sets. Do not index a missing one: protobuf would add it."""
        return self.proto.attr

    def attr(self, name: str) -> AttrValue:
        """Its value, else the op's default, else an empty one."""
        value = self.proto.attr.get(name)
        if value is None and name[:1] != "_" and (definition := self.definition):
            value = next((a.default_value for a in definition.attr if a.name == name), None)
        return _NO_ATTR if value is None else value

    @property
    def definition(self) -> OpDef | None:
        return self.scope.graph.definition(self.op)

    @property
    def input_types(self) -> list[int] | None:
        definition = self.definition
        return input_types(definition, self.attrs) if definition else None

    @property
    def output_types(self) -> list[int] | None:
        if self.op == ARGUMENT:
            return [self.attrs["T"].type] if self.attrs["T"].type else None
        definition = self.definition
        return output_types(definition, self.attrs) if definition else None

    def input(self, position: int = 0) -> Value:
        """Past the last input this is a `MISSING` value, so a chain of look-ups never raises."""
        return self.inputs[position] if position < len(self.inputs) else self.scope.nothing

    def output(self, index: int | str) -> Value:
        """By position, or by a label that no definition resolves."""
        if index == 0:
            return self.out
        if self._others is None:
            self._others = {}
        if index not in self._others:
            known = isinstance(index, int)
            self._others[index] = Value(self, index) if known else Value(self, -1, index)  # type: ignore[arg-type]
        return self._others[index]

    @property
    def outputs(self) -> list[Value]:
        """The first output, and each other one that anything has referred to."""
        return [self.out, *self._others.values()] if self._others else [self.out]

    @property
    def producers(self) -> list[Node]:
        """Of its inputs, then the nodes that it waits for."""
        return [*[value.node for value in self.inputs], *self.controls]

    @property
    def consumers(self) -> list[Node]:
        self.scope.link()
        return list({node: None for value in self.outputs for node, _ in value._uses or ()})

    @property
    def followers(self) -> list[Node]:
        """The nodes that wait for it."""
        self.scope.link()
        return list(self._followers or ())

    def set_input(self, position: int, value: Value) -> None:
        if self.scope.edited().is_linked:
            (self.inputs[position]._uses or {}).pop((self, position), None)
            _add_use(value, self, position)
        self.inputs[position] = value

    def set_inputs(
        self, inputs: Iterable[Value] | None = None, controls: Iterable[Node] | None = None
    ) -> None:
        """Replace either or both."""
        inputs = self.inputs if inputs is None else list(inputs)
        controls = self.controls if controls is None else tuple(dict.fromkeys(controls))
        if is_linked := self.scope.edited().is_linked:
            self._unlink()
        self.inputs, self.controls = inputs, controls
        if is_linked:
            self._link()

    def wait_for(self, *nodes: Node) -> None:
        self.set_inputs(controls=[*self.controls, *nodes])

    def set_attrs(self, **attrs: Any) -> None:
        """As in `Scope.add`. None removes an attr, and `device` sets the device."""
        if any(value is not None or key in self.attrs for key, value in attrs.items()):
            proto = NodeDef()
            proto.CopyFrom(self.proto)
            self.set_proto(self.scope.graph.with_attrs(proto, attrs))

    def set_proto(self, proto: NodeDef) -> None:
        """Take the op, attrs and device of `proto`, which nothing may change afterwards."""
        self.scope.edited()
        for value in self.outputs if proto.op != self.op else ():
            value.label = None if value.index >= 0 else value.label
        self.proto, self.op, self._kind = proto, intern(proto.op), None

    def become(self, op: str, inputs: Iterable[Value] = (), /, **attrs: Any) -> None:
        """Be another op, with the same name, device, controls, uses and recorded shapes."""
        attrs.setdefault("_output_shapes", self.attrs.get("_output_shapes"))
        proto = NodeDef(op=op, device=self.proto.device)
        self.set_proto(self.scope.graph.with_attrs(proto, attrs))
        self.set_inputs(inputs)

    def forget_outputs(self) -> None:
        """Drop what the file recorded about its outputs, once they hold something else."""
        if self.proto.HasField("experimental_type") or any(key in self.attrs for key in _RECORDS):
            self.set_attrs(device=self.proto.device, **dict.fromkeys(_RECORDS))
            self.proto.ClearField("experimental_type")

    def _link(self) -> None:
        for position, value in enumerate(self.inputs):
            _add_use(value, self, position)
        for node in self.controls:
            if node._followers is None:
                node._followers = {}
            node._followers[self] = None

    def _unlink(self) -> None:
        for position, value in enumerate(self.inputs):
            (value._uses or {}).pop((self, position), None)
        for node in self.controls:
            (node._followers or {}).pop(self, None)


def _add_use(value: Value, node: Node, position: int) -> None:
    if value._uses is None:
        value._uses = {}
    value._uses[node, position] = None


class Scope:
    """The main graph, or the body of a function.

    A function's `arguments` are the values of `ARGUMENT` nodes. Its results are the inputs of
    `returns`, which waits for the nodes that must run.
    """

    def __init__(self, graph: Graph, function: FunctionDef | None = None) -> None:
        self.graph = graph
        self.function = function  # as it was read
        self.signature = function.signature if function else OpDef()
        self.name = self.signature.name
        self.nodes: list[Node] = []
        self.by_name: dict[str, Node] = {}
        self.arguments: list[Value] = []
        self.returns = Node(self, "", _RETURN)
        self.nothing = Node(self, "", MISSING_PROTO).out
        self.misspelt: list[tuple[str, Node]] = []  # faults that only the references show
        self.is_linked = self.is_edited = False
        self._retired: set[str] = set()
        self._suffixes: dict[str, int] = {}

    def having(self, ops: Container[str]) -> list[Node]:
        return [node for node in self.nodes if node.op in ops]

    def link(self) -> None:
        """Uses are linked when first asked for, as most of `inspect` looks only at inputs."""
        if not self.is_linked:
            self.is_linked = True
            for node in (*self.nodes, self.returns):
                node._link()

    def edited(self) -> Scope:
        self.is_edited = True
        self.graph.edits += 1
        return self

    def free_name(self, wanted: str) -> str:
        """A name like `wanted` that nothing has or had, which is then taken."""
        name = wanted = wanted[-_LONGEST_NAME:].lstrip("_-/>") or "node"
        while name in self.by_name or name in self._retired:
            self._suffixes[wanted] = self._suffixes.get(wanted, 0) + 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        self._retired.add(name)
        return name

    def reserve(self, names: Iterable[str]) -> None:
        self._retired.update(names)

    def add(
        self,
        name: str,
        op: str,
        inputs: Iterable[Value] = (),
        controls: Iterable[Node] = (),
        /,
        **attrs: Any,
    ) -> Node:
        """A new node, under a free name like `name`. Attrs are `to_attr`'s, or dtypes as ints."""
        return self.adopt(name, self.graph.with_attrs(NodeDef(op=op), attrs), inputs, controls)

    def adopt(
        self, name: str, proto: NodeDef, inputs: Iterable[Value] = (), controls: Iterable[Node] = ()
    ) -> Node:
        """A new node that shares `proto`."""
        node = Node(self, self.free_name(name), proto)
        node.set_inputs(inputs, controls)
        self.nodes.append(node)
        self.by_name[node.name] = node
        return node

    def keep(self, kept: Container[Node]) -> None:
        """Remove every other node. Removal is always in bulk, which keeps passes linear."""
        gone = [node for node in self.nodes if node not in kept]
        if gone:
            for node in gone if self.edited().is_linked else ():
                node._unlink()
            self.reserve(node.name for node in gone)
            self.nodes = [node for node in self.nodes if node in kept]
            self.by_name = {node.name: node for node in self.nodes}

    def copy_into(self, graph: Graph, only: Container[Node] | None = None) -> Scope:
        new = Scope(graph, self.function)
        new.signature, new.is_edited = self.signature, self.is_edited or only is not None
        new._retired = {*self._retired, *self.by_name}
        originals = [node for node in self.nodes if only is None or node in only]
        twins = {node: Node(new, node.name, node.proto) for node in originals}
        new.nodes = list(twins.values())
        new.by_name = {node.name: node for node in new.nodes}

        def twin(node: Node) -> Node:
            if node not in twins:
                proto = node.proto if node.op == ARGUMENT else MISSING_PROTO
                twins[node] = Node(new, node.name, proto)
            return twins[node]

        def value_twin(value: Value) -> Value:
            copy = twin(value.node).output(value.index if value.index >= 0 else value.label or "")
            copy.label = value.label
            return copy

        twins[self.returns] = new.returns
        for node in (*originals, self.returns):
            copy = twins[node]
            copy._kind = node._kind
            copy.inputs = [value_twin(value) for value in node.inputs]
            if node.controls:
                copy.controls = tuple(map(twin, node.controls))
        new.arguments = [value_twin(value) for value in self.arguments]
        new.misspelt = [(fault, twins[node]) for fault, node in self.misspelt if node in twins]
        return new


class Graph:
    """`read.read_graph` makes one, and `write.to_proto` turns it back."""

    def __init__(self, source: GraphDef, lookup: OpLookup, kinds: Kinds | None = None) -> None:
        self.source = source  # for its versions, and whatever else is not a node
        self.lookup = lookup
        self.kinds = kinds or Kinds()
        self.edits = 0  # grows with every edit, so what was worked out can be known to be stale
        self.main = Scope(self)
        self.functions: dict[str, Scope] = {}

    @property
    def producer(self) -> int:
        return self.source.versions.producer

    @property
    def scopes(self) -> list[Scope]:
        return [self.main, *self.functions.values()]

    def all_nodes(self) -> Iterator[Node]:
        for scope in self.scopes:
            yield from scope.nodes

    def definition(self, op: str) -> OpDef | None:
        """A node's op may also be one of the graph's functions."""
        return self.functions[op].signature if op in self.functions else self.lookup(op)

    def callees(self, node: Node) -> Sequence[Scope]:
        if not self.functions:
            return ()
        return [self.functions[n] for n in (node.op, *node.kind.functions) if n in self.functions]

    def copy(self, only: Container[Node] | None = None) -> Graph:
        """With the same names, and of the main graph `only` some nodes if those are given."""
        new = Graph(self.source, self.lookup, self.kinds)
        new.main = self.main.copy_into(new, only)
        new.functions = {name: scope.copy_into(new) for name, scope in self.functions.items()}
        return new

    def with_attrs(self, proto: NodeDef, attrs: Mapping[str, Any]) -> NodeDef:
        definition = self.definition(proto.op)
        types = {attr.name for attr in definition.attr if attr.type == "type"} if definition else ()
        for key, value in attrs.items():
            if key == "device":
                proto.device = value
            elif value is not None:
                is_dtype = key in types and isinstance(value, int)
                proto.attr[key].CopyFrom(type_attr(value) if is_dtype else to_attr(value))
            elif key in proto.attr:
                del proto.attr[key]
        return proto


MISSING_PROTO = NodeDef()
_RETURN = NodeDef(op=RETURN)
