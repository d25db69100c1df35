"""Where freezing begins and ends."""

from __future__ import annotations

from collections.abc import Sequence

from graphcheck import limits
from graphcheck.errors import RefusedError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import init_ops
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node
from graphcheck.ir.read import find_values, node_name
from graphcheck.passes.freeze.endpoints import Endpoints, choose_endpoints
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.options import Reading
from graphcheck.passes.freeze.tables import INIT_OP, is_mutable_table
from graphcheck.passes.freeze.weights import file_size
from graphcheck.targets.target import Target
from graphcheck.text import listing, size_text


def begin(model: Model, graph: Graph, reading: Reading, targets: Sequence[Target]) -> Freezing:
    """A copy of the part of `graph` that is wanted, cut where the user and the signature say."""
    ends = choose_endpoints(model, graph, reading)
    work = Freezing(model, graph, graph.copy(_part(model, graph, ends)), reading, ends, targets)
    walk.prune(work.graph, work.graph.main.nodes)  # its functions
    if ends.requested or ends.values or any(v.op not in traits.PLACEHOLDERS for v in work.kept):
        from graphcheck.passes.freeze.inputs import cut_inputs

        cut_inputs(work)
    return work


def _part(model: Model, graph: Graph, ends: Endpoints) -> set[Node]:
    """With what may fill a table, and what may be an initial value, an average or a state."""
    named = [*(tensor for tensor, _ in ends.outputs), *ends.declared, *ends.requested, *ends.values]
    roots = [value.node for value in find_values(graph, [*named, *init_ops(model.meta)])]
    roots += [value.node for value in find_values(graph, [INIT_OP])]
    for node in graph.main.nodes:
        is_update = node.op in traits.ASSIGNMENTS and node.input(1).op not in traits.RESTORES
        if is_update or node.op in traits.TABLE_FILLERS:
            roots.append(node)
    if model.meta and any(map(is_mutable_table, graph.main.nodes)):
        roots += [v.node for v in find_values(graph, [model.meta.saver_def.restore_op_name])]
    return walk.needed(roots)


def finish(work: Freezing) -> None:
    work.prune()
    if work.weights:
        check_size(work.graph)
    # The judge has a better reason for an op that nothing knows.
    if work.assets.declared and all(node.definition for node in work.graph.all_nodes()):
        check_assets(work)


def check_assets(work: Freezing) -> None:
    nodes, files = work.graph.main.by_name, work.assets.declared
    if left := {nodes[node_name(t)]: file for t, file in files.items() if node_name(t) in nodes}:
        raise RefusedError(
            f"The outputs need the path of the asset {listing(map(repr, left.values()))}, "
            "and only a SavedModel has assets.",
            "Keep the assets with --to saved-model.",
        ).at(left)


def check_size(graph: Graph) -> None:
    if (size := file_size(graph)) > limits.MESSAGE_BYTES:
        raise RefusedError(
            f"The result would be {size_text(size)}, and a graph file holds at most 2 GiB.",
            "Export a part of it with --outputs and --inputs, or keep it as a SavedModel.",
        )
