"""Making the edges that carried a variable's handle carry its value, into functions too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NoReturn

from graphcheck import limits
from graphcheck.errors import LimitError, RefusedError
from graphcheck.ir import traits, walk
from graphcheck.ir.build import types_attr
from graphcheck.ir.graph import Graph, Node, Scope, Value
from graphcheck.ir.read import argument_proto
from graphcheck.passes.repair.broken_freeze import read_value
from graphcheck.schema import AttrValue, FunctionDef, NodeDef

_OF_REFERENCES = {op for op in traits.CARRIERS if op.startswith("Ref")}
_OF_HANDLES = {op.removeprefix("Ref") for op in _OF_REFERENCES}
# These describe a function's old arguments, or let an optimizer swap in a twin that has them.
_STALE = ("_input_shapes", "api_implements", "api_preferred_device", "_implements")

Held = dict[int, Node]  # the variable at each position that had a handle


def replace_references(variables: Iterable[Node]) -> None:
    """For ref variables, whose readers mostly take a value already."""
    for node in walk.downstream(variables, lambda user: user.op in _OF_REFERENCES):
        if node.op in _OF_REFERENCES:
            _rename_op(node, node.op.removeprefix("Ref"))
        for user in node.consumers:
            if user.op == "IsVariableInitialized":
                read_value(user, _dtype(user))


def replace_handles(graph: Graph, handles: Mapping[Value, Node]) -> None:
    """`handles` are the values of the main graph that stood for these variables."""
    _Replacer(graph).spread(handles, depth=0)


class _Replacer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._copies: dict[object, tuple[str, Held]] = {}

    def spread(self, seeds: Mapping[Value, Node], depth: int) -> dict[Value, Node]:
        """Retype all that `seeds` reach in their scope. Returns every value that changed."""
        if depth > limits.NESTING_DEPTH:
            raise LimitError("The model's functions nest too deeply, or call themselves.")
        values, pending = dict(seeds), list(seeds)
        waiting: dict[Node, None] = {}  # calls, until all their handles are known
        done = {value.node for value in seeds}
        while pending or waiting:
            if pending:
                users = [n for n in pending.pop().consumers if n is not n.scope.returns]
                waiting.update(dict.fromkeys(filter(self._is_call, users)))
                batch = [node for node in users if node not in waiting]
            else:
                batch, waiting = list(waiting), {}
            for node in batch:
                held = {
                    at: values[value] for at, value in enumerate(node.inputs) if value in values
                }
                results = {} if node in done else self._convert(node, held, depth)
                for port, variable in results.items():
                    if node.output(port) not in values:
                        values[node.output(port)] = variable
                        pending.append(node.output(port))
                if not (self._is_call(node) or node.op == "IdentityN"):
                    done.add(node)
        return values

    def _is_call(self, node: Node) -> bool:
        return node.op in traits.RUNS_FUNCTIONS or node.op in self._graph.functions

    def _convert(self, node: Node, held: Held, depth: int) -> Held:
        """Edit one consumer. Returns those of its outputs that were handles."""
        variable = next(iter(held.values()))
        if node.op in traits.VARIABLE_READS:
            read_value(node, _dtype(variable))
            return {}
        if not (node.op in _OF_HANDLES or node.op == "IdentityN" or self._is_call(node)):
            _refuse(variable, f"is used by {node.op} ({node.name}), which needs a live variable")
        node.forget_outputs()
        node.set_attrs(_read_only_resource_inputs=None)
        if node.op in _OF_HANDLES:
            node.set_attrs(T=_dtype(variable))
            return dict.fromkeys(range(2 if node.op == "Switch" else 1), variable)
        if node.op == "IdentityN":
            _retype(node, "T", held)
            return held
        if node.op in traits.RUNS_FUNCTIONS:
            return self._convert_call(node, held, depth)
        name, results = self._copy(node.op, held, depth)
        _rename_op(node, name)
        return results

    def _convert_call(self, node: Node, held: Held, depth: int) -> Held:
        keys, skipped = traits.RUNS_FUNCTIONS[node.op]
        arguments = {position - skipped: variable for position, variable in held.items()}
        is_loop, returned = node.op in traits.LOOPS, []
        _retype(node, "T" if is_loop else "Tin", arguments)
        for key in keys:
            attr = _copied(node.attr(key))
            for function in [attr.func] if attr.HasField("func") else attr.list.func:
                function.name, results = self._copy(function.name, arguments, depth)
                returned += [] if key == "cond" else [results]
            node.set_attrs(**{key: attr})
        expected = arguments if is_loop else returned[0]
        if any(_types(results) != _types(expected) for results in returned):
            _refuse(next(iter(held.values())), f"is swapped for another in {node.name}")
        if not is_loop:
            _retype(node, "Tout", expected)
        if (shapes := _copied(node.attr("output_shapes"))).list.shape:
            for port in expected:
                shapes.list.shape[port].Clear()  # it was the handle's: a scalar
                shapes.list.shape[port].unknown_rank = True
            node.set_attrs(output_shapes=shapes)
        return expected

    def _copy(self, name: str, arguments: Held, depth: int) -> tuple[str, Held]:
        """A copy of a function that takes values at `arguments`, and the results that follow."""
        key, functions = (name, _types(arguments)), self._graph.functions
        if key in self._copies:
            return self._copies[key]
        variable = next(iter(arguments.values()))
        if name not in functions or max(arguments) >= len(functions[name].arguments):
            _refuse(variable, f"is passed to the function {name}, which the graph lacks")
        if any(
            arg.number_attr or arg.type_list_attr for arg in functions[name].signature.input_arg
        ):
            _refuse(variable, f"is passed to {name}, a function with lists of arguments")
        body = functions[name].copy_into(self._graph)
        values = self.spread({body.arguments[at]: v for at, v in arguments.items()}, depth + 1)
        results = {at: values[v] for at, v in enumerate(body.returns.inputs) if v in values}
        while body.name in functions:
            body.name += "_frozen"
        _declare(body, arguments, results)
        functions[body.name] = body
        self._copies[key] = body.name, results
        return body.name, results


def _declare(body: Scope, arguments: Held, results: Held) -> None:
    """Give a copied function a proto of its own, with its name and its new types."""
    assert body.function
    function = FunctionDef()
    function.CopyFrom(body.function)
    signature = function.signature
    signature.CopyFrom(body.signature)
    signature.name = body.name
    for args, changed in ((signature.input_arg, arguments), (signature.output_arg, results)):
        for at, variable in changed.items():
            args[at].CopyFrom(type(args[at])(name=args[at].name, type=variable.attr("dtype").type))
    for at, variable in arguments.items():
        body.arguments[at].node.set_proto(argument_proto(_dtype(variable)))
        for table in (function.arg_attr, function.resource_arg_unique_id):
            if at in table:
                del table[at]
    for key in set(function.attr).intersection(_STALE):
        del function.attr[key]
    body.function, body.signature = function, signature


def _dtype(variable: Node) -> int:
    return variable.attr("dtype").type


def _types(held: Held) -> tuple[tuple[int, int], ...]:
    return tuple((position, _dtype(variable)) for position, variable in held.items())


def _retype(node: Node, key: str, held: Held) -> None:
    types = enumerate(node.attr(key).list.type)
    node.set_attrs(**{key: types_attr(_dtype(held[at]) if at in held else t for at, t in types)})


def _copied(attr: AttrValue) -> AttrValue:
    return AttrValue.FromString(attr.SerializeToString())


def _rename_op(node: Node, op: str) -> None:
    node.set_proto(NodeDef(op=op, device=node.proto.device, attr=node.attrs))


def _refuse(variable: Node, reason: str) -> NoReturn:
    raise RefusedError(
        f"The variable {variable.name} {reason}.",
        "Choose --outputs that only read it or, for a SavedModel, use --to saved-model.",
    ).at([variable])
