"""`--fix-shapes`, and folding what the graph's shapes decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphcheck.analysis.facts import Facts
from graphcheck.errors import UsageError
from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_attr, small_tensor
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.editing import const_attrs
from graphcheck.passes.optimize.purity import is_pure, new_constant, worth_waiting_for
from graphcheck.passes.work import Work
from graphcheck.schema import TensorProto, dtypes
from graphcheck.text import shape_text

_INDICES = (dtypes.INT32, dtypes.INT64)


def fix_shapes(work: Work, shapes: Mapping[Value, Sequence[int]]) -> None:
    for value, shape in shapes.items():
        node = value.node
        default = work.facts.shape(node.input()) if node.inputs else None
        if default is not None and default != tuple(shape) and None not in default:
            raise UsageError(
                f"{value.name} has a default of the shape {shape_text(default)}.",
                "Give it that shape with --input-shape, or none.",
            )
        node.set_attrs(shape=shape_attr(shape), _output_shapes=None)
        work.record("fix-shapes", f"{node.name} was fixed to {shape_text(shape)}.", [node])
    with work.tidying():
        fold_shapes(work)


def fold_shapes(work: Work) -> None:
    """Integers that follow from shapes become constants, as does the shape of a plain Reshape."""
    facts, folded = Facts(work.graph, recorded=False), []
    for scope in work.graph.scopes:
        # Every question is asked before any edit.
        values = {node: found for node in scope.nodes if (found := _known(facts, node))}
        sizes = {n: its for n in scope.having({"Reshape"}) if (its := _sizes(facts, n))}
        worthy = worth_waiting_for(scope) if values or sizes else set()
        for node in walk.in_order([*values, *sizes.keys() - values.keys()]):
            sources = node.producers if node in values else [node.input(1).node]
            after = _worth(sources, worthy)
            if any(source.op in traits.SWITCHES for source in after):
                continue  # waiting for one would not say in which branch this is
            if node in values:
                node.become("Const", **const_attrs(values[node]))
                node.set_inputs(controls=after)
            else:
                dtype, data = node.attr("Tshape").type, node.input().node
                after = _worth([data], worthy) if data.op not in traits.SWITCHES else after
                node.set_input(1, new_constant(node, "shape", sizes[node], dtype, after))
            folded.append(node)
    work.record("fold-shapes", "What the shapes decide became constants.", folded)


def _worth(sources: Sequence[Node], worthy: set[Node]) -> list[Node]:
    """A constant that was just folded hands on its own waits, so that it can go."""
    each = (
        n for source in sources for n in (source.controls if source.op == "Const" else [source])
    )
    return [node for node in each if node in worthy]


def _known(facts: Facts, node: Node) -> TensorProto | None:
    types = node.output_types or ()
    if len(types) != 1 or types[0] not in _INDICES or not node.inputs or not is_pure(node):
        return None
    shape, values = facts.shape(node.out), facts.ints(node.out)
    if shape is None or values is None or None in values or node.op in traits.COPIES:
        return None
    return small_tensor(list(values), types[0], [size or 0 for size in shape])


def _sizes(facts: Facts, node: Node) -> list[int] | None:
    """With one size open at most, -1 can stand for whatever computed it."""
    shape = facts.shape(node.out)
    if node.input(1).op == "Const" or not shape or shape.count(None) > 1 or 0 in shape:
        return None
    return [-1 if size is None else size for size in shape]
