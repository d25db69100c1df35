"""The results of a graph that holds no training: the values that nothing reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

from graphcheck.analysis.predictions import names
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node
from graphcheck.ir.traits import ANSWERS, CTC_DECODERS, PRODUCTS, RENAMINGS, SCAFFOLDING, TOP_K
from graphcheck.schema import dtypes

NO_RESULT = traits.NamedLike(
    traits.VARIABLE_WRITES.pattern,
    r"NoOp|Assert|Abort|ControlTrigger|.*Summary.*|Assign.*|Save.*|Restore.*|MergeV2Checkpoints|"
    r"ShardedFile.*|Queue(Enqueue|Close|Size).*|Stage|.*Iterator(ToStringHandle)?|"
    r".*Dataset(V\d)?|.*IsInitializedOp|IsVariableInitialized|InitializeTable.*|"
    r"LookupTable(Import|Insert|Remove).*|Stack(Push|Pop).*|WriteFile|PrintV2|Destroy.*|"
    r"DisableCopyOnRead|TensorArrayClose.*",
)
_STORED = traits.VARIABLES | {"Const"}


class Predictions(NamedTuple):
    chosen: tuple[str, ...]  # tensor names
    runners_up: tuple[str, ...] = ()
    why: str = ""  # a sentence or two, unless `chosen` is simply all that nothing reads
    doubt: str = ""  # why `chosen` are no more than candidates, if they are not convincing
    cuts: tuple[str, ...] = ()  # the tensors to feed, for the first candidate to be of use


class Saved(Protocol):
    """What a checkpoint tells of the variables, by the names of their nodes."""

    def absent(self) -> Collection[str]: ...

    def filled_with(self, number: float, names: Iterable[str]) -> Collection[str]: ...


def results_of(graph: Graph) -> Predictions:
    ends = loose_ends(graph)
    stubs = _stubs(ends) if len(ends) > 1 else set()
    if not stubs:
        return Predictions(tensors_of(ends))
    return Predictions(
        tensors_of(node for node in ends if node not in stubs),
        tensors_of(node for node in ends if node in stubs),
        "The runners-up, which nothing reads either, are only shapes or hidden layers.",
    )


def exported_results(graph: Graph) -> Predictions | None:
    """What an export script named, in a graph with no training: a detector's boxes and scores."""
    if any("gradient" in node.name for node in graph.main.nodes):
        return None
    ends = (node for node in walk.unconsumed(graph.main) if "/" not in node.name and node.inputs)
    named = [node for node in ends if node.op == "Identity" and names.is_result(node)]
    why = "The outputs were found in the graph: they are named as results, and nothing reads them."
    return Predictions(tensors_of(named), why=why) if len(named) > 2 else None


def loose_ends(graph: Graph) -> list[Node]:
    ends = walk.unconsumed(graph.main)
    ends = [node for node in ends if node.op not in NO_RESULT and not _waits_for_a_saver(node)]
    computed = [
        n for n in ends if n.inputs and walk.origin(n.out, ["Identity"]).op not in SCAFFOLDING
    ]
    # A constant's "read", or a loop's counter, is a result only where there is no other.
    results = [
        node
        for node in computed
        if node.op != "Exit" and walk.origin(node.out, traits.VALUE_OF_VARIABLE).op not in _STORED
    ]
    if results[1:] and graph.main.having(traits.SWITCHES):
        # What is left unread in a branch has no value when the other branch is taken.
        depths: dict[Node, int] = {}
        results = [node for node in results if not nesting(node, depths)] or results
    return results or computed or ends


def tensors_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(f"{node.name}:{port}" for node in nodes for port in range(_result_count(node)))


def is_answer(node: Node) -> bool:
    """Whether its name or its op says that it is what a network is run for."""
    return names.is_result(node) or walk.origin(node.out, RENAMINGS).op in ANSWERS


def is_best_path(node: Node) -> bool:
    """Whether it is the last step of a CRF's decoding, which turns the tags round."""
    return (
        node.op == "ReverseSequence"
        and node.attr("T").type == dtypes.INT32
        and node.input().op == "ConcatV2"
    )


def nesting(start: Node, known: dict[Node, int]) -> int:
    """How many branches and loops a node is in. Any one way back to a source shows that."""
    path = []
    node: Node | None = start
    while node and node not in known:
        known[node] = 0  # ends a cycle
        sources, step = node.producers, (node.op in traits.ENTERS) - (node.op in traits.EXITS)
        if node.op in traits.SWITCHES:
            step = node.input(1).op != "LoopCond"
        elif node.op in traits.MERGES:
            forward = [source for source in sources if source.op not in traits.BACK_EDGES]
            step, sources = -(len(forward) == len(sources)), forward
        path.append((node, step))
        node = sources[0] if sources else None
    depth = known[node] if node else 0
    for node, step in reversed(path):
        depth = known[node] = max(depth + step, 0)
    return depth


def _waits_for_a_saver(node: Node) -> bool:
    return any(other.op in traits.SAVER_OPS for other in node.controls)


def _result_count(node: Node) -> int:
    if node.op in traits.CALLS or node.op == "IdentityN":
        key = "T" if node.op == "IdentityN" else "Tout"
        return len(node.attr(key).list.type) if key in node.attrs else 1
    return 3 if node.op in CTC_DECODERS else 2 if node.op in TOP_K else 1


def _stubs(ends: list[Node]) -> set[Node]:
    """The nameless ends that branch off on the way to an answer, before its last layer."""
    answers = [node for node in ends if is_answer(node)]
    nameless = [node for node in ends if not is_answer(node) and not names.is_given(node)]
    if not answers or not nameless:
        return set()
    main = walk.upstream(answers)
    layers = [node for node in main if node.op in PRODUCTS]
    hidden = walk.upstream(value.node for layer in layers for value in layer.inputs)

    def is_stub(end: Node) -> bool:
        branch = walk.upstream([end], main)
        forks = {node for node in branch & main if node.op != "Const"}
        if not forks or any(node.op in PRODUCTS for node in branch - main):
            return False
        return end.op in traits.SHAPE_ONLY or forks <= hidden

    return set(filter(is_stub, nameless)) if layers else set()
