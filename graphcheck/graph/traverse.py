"""Walking a GraphDef: reachability, called functions and pruning. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from graphcheck.graph.refs import is_control, node_of, tensor_name
from graphcheck.schema import AttrValue, FunctionDef, GraphDef, NodeDef


def nodes_by_name(nodes: Iterable[NodeDef]) -> dict[str, NodeDef]:
    return {node.name: node for node in nodes}


def functions_by_name(graph: GraphDef) -> dict[str, FunctionDef]:
    return {function.signature.name: function for function in graph.library.function}


def all_nodes(graph: GraphDef) -> Iterator[NodeDef]:
    """The nodes of the main graph and of every function body."""
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def data_inputs(node: NodeDef) -> list[str]:
    return [ref for ref in node.input if not is_control(ref)]


def reachable(
    nodes: Mapping[str, NodeDef], fetches: Iterable[str], fed: Collection[str] = ()
) -> set[str]:
    """The names of the nodes that running `fetches` needs, when the tensors in `fed` are fed."""
    fed = {tensor_name(ref) for ref in fed}
    seen: set[str] = set()
    pending = list(fetches)
    while pending:
        ref = pending.pop()
        name = node_of(ref)
        if name in nodes and name not in seen and not (fed and tensor_name(ref) in fed):
            seen.add(name)
            pending.extend(nodes[name].input)
    return seen


def functions_in(value: AttrValue) -> list[str]:
    """The names of the functions that an attr refers to."""
    names = []
    pending = [value]
    while pending:
        value = pending.pop()
        for function in [value.func] if value.HasField("func") else value.list.func:
            names.append(function.name)
            pending.extend(function.attr.values())
    return names


def called_functions(library: Mapping[str, FunctionDef], nodes: Iterable[NodeDef]) -> set[str]:
    """The functions that `nodes` call, directly or through other functions."""
    called: set[str] = set()
    pending = list(nodes) if library else []
    while pending:
        node = pending.pop()
        attrs = (node.attr[key] for key in node.attr if not key.startswith("_"))
        for name in [node.op, *(name for value in attrs for name in functions_in(value))]:
            if name in library and name not in called:
                called.add(name)
                pending.extend(library[name].node_def)
    return called


def pruned(graph: GraphDef, fetches: Iterable[str]) -> GraphDef:
    """A copy with only the nodes and functions that `fetches` need, in their order."""
    keep = reachable(nodes_by_name(graph.node), fetches)
    result = GraphDef(version=graph.version)
    if graph.HasField("versions"):
        result.versions.CopyFrom(graph.versions)
    for node in graph.node:
        if node.name in keep:
            result.node.add().CopyFrom(node)
    called = called_functions(functions_by_name(graph), result.node)
    for function in graph.library.function:
        if function.signature.name in called:
            result.library.function.add().CopyFrom(function)
    drop_dangling_colocation(result)
    return result


def drop_dangling_colocation(graph: GraphDef) -> list[str]:
    """Remove `_class` entries that name a missing node. Returns the nodes that changed."""
    names = {f"loc:@{node.name}".encode() for node in graph.node}
    changed = []
    for node in graph.node:
        if "_class" in node.attr:
            entries = node.attr["_class"].list.s
            kept = [entry for entry in entries if entry in names or not entry.startswith(b"loc:@")]
            if len(kept) < len(entries):
                changed.append(node.name)
                entries[:] = kept
                if not kept:
                    del node.attr["_class"]
    return changed
