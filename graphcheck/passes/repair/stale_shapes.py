"""Recorded shapes that are no longer true. Importers check them, and nothing needs them."""

from __future__ import annotations

from graphcheck.analysis.facts import Facts
from graphcheck.analysis.shape_rules.facts import agree
from graphcheck.ir import traits
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import shape_of
from graphcheck.passes.work import Work

# Releases disagree about the shapes of these ops' unused outputs, so no record suits them all.
_DISPUTED = ("FusedBatchNormGrad",)


def clear_stale_shapes(work: Work) -> None:
    recording = [node for node in work.graph.main.nodes if "_output_shapes" in node.attrs]
    facts = Facts(work.graph, recorded=False)
    stale = {node for node in recording if _is_stale(node, facts)}
    # One that is seen to be stale casts doubt on all that were derived along with it.
    doubted = [
        node
        for node in recording
        if node in stale
        or node.op.startswith(_DISPUTED)
        or (stale and node.op not in traits.PLACEHOLDERS)
    ]
    for node in doubted:
        node.set_attrs(_output_shapes=None)
    message = "Recorded shapes were removed, as some are not what TensorFlow infers."
    work.record("stale-shapes", message, doubted)


def _is_stale(node: Node, facts: Facts) -> bool:
    recorded, types = node.attr("_output_shapes").list.shape, node.output_types
    if types is not None and len(types) != len(recorded):
        return True
    return not all(
        agree(shape_of(shape), facts.shape(node.output(position)))
        for position, shape in enumerate(recorded)
    )
