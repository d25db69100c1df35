"""Faults in how nodes are named and linked, which need no op's definition."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import filterfalse

from graphcheck.checks.places import Place
from graphcheck.checks.subject import Subject
from graphcheck.ir import traits
from graphcheck.ir.graph import ARGUMENT, MISSING, Node, Scope
from graphcheck.ir.read import colocated_with
from graphcheck.ir.write import reference
from graphcheck.schema.attrs import kind_of

_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
MALFORMED_COLOCATION = "A node's colocation (`_class`) is not a list of names."

_Fault = tuple[str, list[Node]]


def topology_faults(subject: Subject) -> Iterator[_Fault]:
    main = subject.graph.main
    for scope in subject.graph.scopes:
        if scope.nodes and subject.place(scope.nodes[0]) is not Place.UNCALLED:
            yield from ((fault, [node]) for fault, node in scope.misspelt if node.name)
            yield from _link_faults(scope, late_inputs(subject, scope))
            if len(scope.by_name) < len(scope.nodes):
                counts = Counter(node.name for node in scope.nodes)
                twins = [node for node in scope.nodes if counts[node.name] > 1]
                yield "Two nodes have the same name.", twins
    if names := {*filterfalse(_NAME.fullmatch, main.by_name)}:
        misnamed = [node for node in main.nodes if node.name in names]
        yield "A node's name holds characters that TensorFlow does not allow.", misnamed
    sites = (site for sites in subject.sites.values() for site in sites if not site.in_function)
    alike: dict[bytes, list[Node]] = defaultdict(list)
    for node in (node for site in sites if site.kind.is_colocated for node in site.nodes):
        alike[node.proto.attr["_class"].SerializeToString()].append(node)
    for nodes in alike.values():
        value = nodes[0].attrs["_class"]
        if not value.list.s and kind_of(value) not in (None, "list()"):
            yield MALFORMED_COLOCATION, nodes
        if not all(map(main.by_name.__contains__, colocated_with(nodes[0].proto))):
            yield "A node is colocated (`_class`) with one that does not exist.", nodes


def late_inputs(subject: Subject, scope: Scope) -> list[Node]:
    """The nodes with a producer that is not before them in the file, back edges aside."""

    def find() -> Iterator[Node]:
        earlier = {value.node for value in scope.arguments}
        for node in scope.nodes:
            is_late = bool(node.controls) and not earlier.issuperset(node.controls)
            for value in node.inputs:
                if value.node not in earlier and not _is_back_edge(value.node, node):
                    is_late = True
            if is_late:
                yield node
            earlier.add(node)

    return subject.remembered((late_inputs, scope), lambda: list(find()))


def _link_faults(scope: Scope, late: list[Node]) -> Iterator[_Fault]:
    for node in late:
        absent = [reference(value) for value in node.inputs if value.op == MISSING]
        for name in [*absent, *(f"^{n.name}" for n in node.controls if n.op == MISSING)]:
            yield f"The input {name!r} names a node that does not exist.", [node]
    for arg, value in zip(scope.signature.output_arg, scope.returns.inputs, strict=True):
        if value.op == MISSING:
            yield f"The function's result {arg.name!r} comes from no node.", scope.nodes[:1]
    if late and (cycle := _cycle(scope)):
        yield "The nodes form a cycle that is not a while loop.", cycle


def _is_back_edge(producer: Node, consumer: Node) -> bool:
    return consumer.op in traits.MERGES and producer.op in traits.BACK_EDGES


def _cycle(scope: Scope) -> list[Node]:
    """The nodes of one cycle, if there is any."""

    def producers(node: Node) -> Iterator[Node]:
        real = (other for other in node.producers if other.op not in (MISSING, ARGUMENT))
        return (other for other in real if not _is_back_edge(other, node))

    done: set[Node] = set()
    for start in scope.nodes:
        trail = {} if start in done else {start: producers(start)}
        stack = list(trail)
        while stack:
            producer = next(trail[stack[-1]], None)
            if producer is None:
                done.add(stack[-1])
                del trail[stack.pop()]
            elif producer in trail:
                return stack[stack.index(producer) :]
            elif producer not in done:
                trail[producer] = producers(producer)
                stack.append(producer)
    return []
