"""The edits that several passes make: helpers beside a node, a new op for it, a new function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphcheck.ir import walk
from graphcheck.ir.build import data_type, small_tensor
from graphcheck.ir.graph import Graph, Node, Scope, Value
from graphcheck.ir.read import argument_proto
from graphcheck.schema import AttrValue, FunctionDef, OpDef, TensorProto


class Beside:
    """New nodes are in the scope of `node`, and are named 'node/label'."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def add(
        self, label: str, op: str, /, *inputs: Value, after: Iterable[Node] = (), **attrs: Any
    ) -> Value:
        return self.node.scope.add(f"{self.node.name}/{label}", op, inputs, after, **attrs).out

    def copy(self, label: str, value: Value, dtype: int, *after: Node) -> Value:
        return self.add(label, "Identity", value, after=after, T=dtype)

    def const(self, label: str, value: Any, dtype: int, *after: Node) -> Value:
        """A scalar or a vector. Inside a loop or a branch it has to wait for a node from there."""
        return self.tensor(label, small_tensor(value, dtype), *after)

    def tensor(self, label: str, tensor: TensorProto, *after: Node) -> Value:
        return self.add(label, "Const", after=after, **const_attrs(tensor))

    def joined(self, label: str, nodes: Iterable[Node]) -> list[Node]:
        """At most one node to wait for in place of all of `nodes`."""
        nodes = list(dict.fromkeys(nodes))
        return nodes if len(nodes) < 2 else [self.add(label, "NoOp", after=nodes).node]


def const_attrs(tensor: TensorProto) -> dict[str, Any]:
    return {"dtype": tensor.dtype, "value": AttrValue(tensor=tensor)}


def recast(node: Node, op: str, inputs: Iterable[Value] = (), /, **attrs: Any) -> None:
    """`Node.become`, where the shapes that the file recorded no longer hold."""
    node.become(op, inputs, _output_shapes=None, **attrs)


def redirect_waits(node: Node, *others: Node) -> None:
    """What waits for `node` waits for `others` instead."""
    for follower in node.followers:
        each = (others if waited is node else [waited] for waited in follower.controls)
        follower.set_inputs(controls=[other for nodes in each for other in nodes])


def add_function(
    graph: Graph, name: str, types: Sequence[int], compute: Callable[[Scope], Sequence[Value]]
) -> AttrValue:
    """The attr that names a new function. `compute` fills its body, and gives its results."""
    while name in graph.functions:
        name += "_"
    scope = graph.functions[name] = Scope(graph, FunctionDef(signature=OpDef(name=name)))
    for position, dtype in enumerate(types):
        argument = scope.free_name(f"variable_{position}")
        scope.signature.input_arg.add(name=argument, type=data_type(dtype))
        scope.arguments.append(Node(scope, argument, argument_proto(dtype)).out)
    results = [scope.add("result", "Identity", [v], T=v.dtype).out for v in compute(scope)]
    for position, value in enumerate(results):
        scope.signature.output_arg.add(name=f"output_{position}", type=data_type(value.dtype or 0))
    scope.returns.set_inputs(results)
    scope.keep(walk.needed([scope.returns]))
    attr = AttrValue()
    attr.func.name = name
    return attr
