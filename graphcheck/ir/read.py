"""From protos to a `Graph`. Only this and `write` know references such as '^node' and 'node:1'."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from graphcheck.ir.build import type_attr
from graphcheck.ir.graph import (
    ARGUMENT,
    MISSING,
    MISSING_PROTO,
    Graph,
    Node,
    OpLookup,
    Scope,
    Value,
)
from graphcheck.ir.signature import arg_types, attr_or_default, output_ranges
from graphcheck.ir.twins import Twins
from graphcheck.schema import AttrValue, FunctionDef, GraphDef, NodeDef

_COLOCATED = b"loc:@"


class BodyError(ValueError):
    """A function body is malformed, or uses an op whose outputs are not known."""


def split_name(tensor: str) -> tuple[str, int]:
    """The node and the position that a name such as 'logits:1' stands for; -1 for '^node'."""
    if tensor[:1] == "^":
        return tensor[1:], -1
    name, colon, position = tensor.rpartition(":")
    if colon and position.isascii() and position.isdigit() and len(position) < 10:
        return name, int(position)
    return tensor, 0


def node_name(tensor: str) -> str:
    return split_name(tensor)[0]


def tensor_name(tensor: str) -> str:
    """With its ':0'."""
    return "{}:{}".format(*split_name(tensor))


def short_name(tensor: str) -> str:
    """Without its ':0'."""
    return tensor.removesuffix(":0")


def find_value(graph: Graph, tensor: str) -> Value | None:
    """The value of the main graph that a user or a signature names."""
    name, position = split_name(tensor)
    node = graph.main.by_name.get(name)
    return node.output(max(position, 0)) if node else None


def find_values(graph: Graph, tensors: Iterable[str]) -> list[Value]:
    """Those of `tensors` that exist."""
    return [value for tensor in tensors if (value := find_value(graph, tensor))]


def colocated_with(proto: NodeDef) -> list[str]:
    entries = proto.attr["_class"].list.s[:] if "_class" in proto.attr else ()
    return [e[len(_COLOCATED) :].decode(errors="replace") for e in entries if e[:5] == _COLOCATED]


def read_graph(proto: GraphDef, lookup: OpLookup, *, share_protos: bool = False) -> Graph:
    """Never fails. `lookup` defines the ops, as `targets.facts.newest_definition` does.

    `share_protos` saves time and memory, unless the graph holds its weights: it copies each node.
    """
    graph = Graph(proto, lookup)
    make = Twins().node if share_protos else Node
    for function in proto.library.function:
        if function.signature.name:
            graph.functions[function.signature.name] = Scope(graph, function)
    _Reader(graph.main, make).read_main(proto.node)
    for scope in graph.functions.values():
        _Reader(scope, make).read_body(None)
    return graph


def instantiate(scope: Scope, attrs: Mapping[str, AttrValue]) -> Scope:
    """A copy of the body that a call with `attrs` runs. Raises `BodyError` unless it is whole."""
    if scope.signature.attr and scope.function:
        function = FunctionDef()
        function.CopyFrom(scope.function)
        _fill_placeholders(function, attrs)
        body = Scope(scope.graph, function)
        _Reader(body, Node).read_body(attrs)
    else:
        body = scope.copy_into(scope.graph)
    for fault, _ in body.misspelt:
        raise BodyError(fault.lower().rstrip("."))
    for node in (*body.nodes, body.returns):
        for source in node.producers:
            if source.op == MISSING:
                raise BodyError(f"it refers to '{source.name}', which it does not define")
        for value in node.inputs:
            if value.index < 0 and value.node.definition is None:
                raise BodyError(f"the outputs of its op {value.op} are not known")
            if value.index < 0:
                raise BodyError(f"it refers to '{value.node.name}:{value.label}', which it lacks")
    return body


class _Reader:
    def __init__(self, scope: Scope, make: Callable[[Scope, str, NodeDef], Node]) -> None:
        self._scope, self._make = scope, make
        self._missing: dict[str, Node] = {}
        self._known: dict[str, list[Value]] = {}  # in a function, by reference
        self._ranges: dict[object, dict[str, range]] = {}

    def read_main(self, protos: Sequence[NodeDef]) -> None:
        scope, make, by_name = self._scope, self._make, self._scope.by_name
        unconnected = []
        # Two walks, as a proto that is kept would hold 350 bytes for a look at its empty `input`.
        for refs, proto in zip(map(_references, protos), protos, strict=True):
            node = make(scope, proto.name, proto)
            try:
                if refs:
                    node.inputs = [by_name[ref].out for ref in refs]
            except KeyError:
                unconnected.append((node, refs))
            by_name[node.name] = node
            scope.nodes.append(node)
        for node, refs in unconnected:
            self._connect(node, refs)

    def read_body(self, attrs: Mapping[str, AttrValue] | None) -> None:
        """With the `attrs` of a call, an argument or a result that is a list is taken apart."""
        scope, signature = self._scope, self._scope.signature
        assert scope.function
        protos = list(scope.function.node_def)
        scope.nodes = [self._make(scope, proto.name, proto) for proto in protos]
        scope.by_name = {node.name: node for node in scope.nodes}
        for arg in signature.input_arg:
            types = [arg.type] if attrs is None else arg_types(signature, attrs, arg)
            if types is None:
                raise BodyError(f"the call does not give the type of its argument '{arg.name}'")
            values = [Node(scope, arg.name, argument_proto(dtype)).out for dtype in types]
            scope.arguments += values
            scope.reserve([arg.name])
            self._known[arg.name] = values
            if attrs is not None or not (arg.number_attr or arg.type_list_attr):
                self._known.update({f"{arg.name}:{i}": [value] for i, value in enumerate(values)})
        for node, proto in zip(scope.nodes, protos, strict=True):
            self._connect(node, proto.input[:])
        for arg in signature.output_arg:
            ref = scope.function.ret.get(arg.name, "")
            values = self._in_body(ref, scope.returns)
            if attrs is not None and len(values) != len(arg_types(signature, attrs, arg) or ()):
                raise BodyError(f"it does not define its result '{arg.name}'")
            scope.returns.inputs += values if attrs is not None else values[:1] or [scope.nothing]
        must_run = sorted({*scope.function.control_ret.values()})
        scope.returns.controls = tuple(map(self._node, must_run))

    def _connect(self, node: Node, refs: list[str]) -> None:
        controls: dict[Node, None] = {}
        for ref in refs:
            if ref[:1] == "^":
                controls[self._node(ref[1:])] = None
                continue
            if controls:
                self._scope.misspelt.append(("A control input comes before a data input.", node))
            if self._scope.function:
                node.inputs += self._known.get(ref) or self._in_body(ref, node)
            else:
                name, position = split_name(ref)
                node.inputs.append(self._node(name).output(position))
        node.controls = tuple(controls)

    def _node(self, name: str) -> Node:
        if node := self._scope.by_name.get(name):
            return node
        if argument := self._known.get(name):
            return argument[0].node
        if name not in self._missing:
            self._missing[name] = Node(self._scope, name, MISSING_PROTO)
        return self._missing[name]

    def _in_body(self, ref: str, reader: Node) -> list[Value]:
        """'x' is an argument, even if a node has that name too. 'node:y' is all of a list."""
        if ref in self._known:
            return self._known[ref]
        name, _, label = ref.partition(":")
        node = self._node(name)
        if not label:
            if node.op != MISSING:
                fault = f"The input {ref!r} does not say which output it reads."
                self._scope.misspelt.append((fault, reader))
            return [node.out]
        output, colon, index = label.partition(":")
        positions = list(enumerate(self._ranges_of(node).get(output, ())))
        if colon:
            at = split_name(label)[1] if index.isascii() and index.isdigit() else len(positions)
            positions = positions[at : at + 1]
        values = [node.output(position) for _, position in positions]
        for (place, _), value in zip(positions, values, strict=True):
            value.label = f"{output}:{place}"
        self._known[ref] = values or [node.output(label)]
        return self._known[ref]

    def _ranges_of(self, node: Node) -> dict[str, range]:
        if node.op in self._ranges:
            return self._ranges[node.op]
        if node not in self._ranges:
            definition = None if node.op == ARGUMENT else node.definition
            ranges = (output_ranges(definition, node.attrs) if definition else None) or {}
            args = definition.output_arg if definition else ()
            has_lists = any(arg.number_attr or arg.type_list_attr for arg in args)
            self._ranges[node if has_lists else node.op] = ranges
            return ranges
        return self._ranges[node]


def _references(proto: NodeDef) -> list[str]:
    return proto.input[:]


@cache
def argument_proto(dtype: int) -> NodeDef:
    return NodeDef(op=ARGUMENT, attr={"T": type_attr(dtype)})


def _fill_placeholders(function: FunctionDef, attrs: Mapping[str, AttrValue]) -> None:
    pending = [value for node in function.node_def for value in node.attr.values()]
    while pending:
        value = pending.pop()
        kind = value.WhichOneof("value")
        if kind == "placeholder":
            given = attr_or_default(function.signature, attrs, value.placeholder)
            if given is None:
                raise BodyError(f"the call does not give its attribute '{value.placeholder}'")
            value.CopyFrom(given)
        elif kind in ("func", "list"):
            for called in [value.func] if kind == "func" else value.list.func:
                pending.extend(called.attr.values())
