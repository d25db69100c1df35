"""The shapes of inputs. A converter cannot lay out a convolution without a rank and a depth."""

from __future__ import annotations

from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.freeze.inputs import shape_for
from graphcheck.passes.work import Work
from graphcheck.results.inspection import Shape
from graphcheck.text import shape_text

_TAKES_RANK = {
    "MatMul": 2,
    **dict.fromkeys(traits.ops("MaxPool AvgPool LRN SpaceToDepth DepthToSpace"), 4),
    **dict.fromkeys(traits.ops("Resize", "Bilinear", "Bicubic", "NearestNeighbor"), 4),
    **dict.fromkeys(traits.ops("MaxPool3D AvgPool3D"), 5),
}
_KEEPS_SHAPE = traits.COPIES | traits.SHAPE_KEEPERS | {"Cast"}
_BROADCASTS = traits.ADDS | traits.ops("Sub Mul RealDiv Div Maximum Minimum")


def settle_shapes(work: Work) -> None:
    """Every input states its shape, as old graphs leave it to the reader or to `_output_shapes`."""
    shapes = {node: shape_for(work, node.out) for node in work.graph.main.having({"Placeholder"})}
    for node in shapes:
        if shapes[node] is None and (taken := _shape_taken(work.facts, node.out)):
            shapes[node] = taken
            message = f"{node.name} got the shape {shape_text(taken)}, which its ops need."
            work.record("input-shapes", message, [node])
    for node, shape in shapes.items():
        node.set_attrs(shape=shape_attr(shape), _output_shapes=None)


def _shape_taken(facts: Facts, fed: Value) -> Shape | None:
    def keeps_shape(node: Node, position: int) -> bool:
        if node.op in _BROADCASTS:  # with a scalar, or with a number for each channel
            other = facts.shape(node.input(1 - position))
            return other is not None and len(other) < 2
        return node.op in _KEEPS_SHAPE and position == 0

    alike = walk.closure([fed], lambda v: [use.node.out for use in v.uses if keeps_shape(*use)])
    readers = (node for value in alike for node, position in value.uses if position == 0)
    found = [shape for node in readers if (shape := _first_input(facts, node))]
    is_agreed = len(set(map(len, found))) == 1
    return min(found, key=lambda shape: shape.count(None)) if is_agreed else None


def _first_input(facts: Facts, node: Node) -> Shape | None:
    other = facts.shape(node.input(1))
    if node.op in traits.CONVOLUTIONS and other and len(other) > 3:
        sizes = (None,) * (len(other) - 2)
        is_first = node.attr("data_format").s.startswith(b"NC")
        return (None, other[-2], *sizes) if is_first else (None, *sizes, other[-2])
    rank = other[0] if node.op == "Transpose" and other else _TAKES_RANK.get(node.op)
    return (None,) * rank if rank else None
