"""Finding the first node, of those that two graphs share by name, at which their values part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from graphcheck.ir import traits, walk
from graphcheck.ir.arrays import Array, numpy_dtype
from graphcheck.ir.graph import Graph, Node
from graphcheck.ir.read import find_values, node_name, tensor_name
from graphcheck.results.comparison import Parting
from graphcheck.verify.difference import Tolerance

Run = Callable[[Sequence[str]], Mapping[str, Array] | None]
_Branches = frozenset[tuple[Node, int]]  # each by its predicate, and the side of its Switch

_FIRST_BATCH, _LARGEST_BATCH = 32, 512  # nodes fetched in one run


def fetchable(graph: Graph, outputs: Sequence[str]) -> dict[str, str]:
    """The nodes behind `outputs` that have one value a run, with their ops, producers first.

    That leaves out loop bodies and the branches of conds, which TensorFlow will not return.
    """
    needed, looping = walk.needed(find_values(graph, outputs)), walk.in_loops(graph.main)
    # Sources come just before their first user, so weights keep their place.
    nodes = sorted(filter(needed.__contains__, graph.main.nodes), key=lambda n: not n.producers)
    inside: dict[Node, _Branches] = {}
    found = {}
    for node in walk.in_order(nodes):
        inside[node] = _branches(node, inside)
        types = node.output_types
        has_value = types and numpy_dtype(types[0]) is not None and node.op not in traits.SWITCHES
        is_handle = node.op.startswith(("TensorArray", "HashTable", "Stack"))
        if has_value and not (is_handle or inside[node] or node in looping):
            found[node.name] = node.op
    return found


def first_parting(
    ours: Mapping[str, str], theirs: Mapping[str, str], runs: tuple[Run, Run], tolerance: Tolerance
) -> Parting | None:
    shared = [name for name in ours if name in theirs]
    start, size = 0, _FIRST_BATCH
    while start < len(shared):
        tensors = [tensor_name(name) for name in shared[start : start + size]]
        expected, actual = runs[0](tensors), runs[1](tensors)
        if expected is None or actual is None:
            return None  # a later node would be named wrongly as the first
        again = None
        for tensor in tensors:
            difference = tolerance.difference(expected[tensor], actual[tensor])
            if not difference.equal:
                # Random numbers differ too, as behind a dropout that is switched off.
                again = again or runs[0](tensors) or expected
                if tolerance.difference(expected[tensor], again[tensor]).equal:
                    name = node_name(tensor)
                    return Parting(name, ours[name], theirs[name], difference)
        start, size = start + size, min(2 * size, _LARGEST_BATCH)
    return None


def _branches(node: Node, inside: Mapping[Node, _Branches]) -> _Branches:
    each = [inside[other] for other in node.controls if other in inside]
    for value in node.inputs:
        if value.node in inside:
            test = value.node.input(1).node
            is_branch = value.op in traits.SWITCHES and test.op != "LoopCond"
            each.append(inside[value.node] | ({(test, value.index)} if is_branch else set()))
    if node.op in traits.MERGES and each:
        return frozenset.intersection(*each)
    return frozenset().union(*each)
