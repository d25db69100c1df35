"""What a node that comes after the last layer does."""

from __future__ import annotations

import re
from collections.abc import Container

from graphcheck.analysis.facts import Facts
from graphcheck.analysis.predictions import names
from graphcheck.analysis.predictions.ends import nesting
from graphcheck.analysis.predictions.roles import Roles, is_error
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import const_values

_LOSS_STEPS = traits.TOTALS | traits.LOGARITHMS | traits.ops("Max Min Prod Neg Square Abs Pow Sqrt")
_LAYOUTS = traits.RENAMINGS | traits.ops("Transpose Tile")
_TIME_MAJOR = r"TensorArray|TensorList|Exit|Transpose|Reverse|Pack"


class Steps:
    def __init__(self, roles: Roles, collected: Container[Node]) -> None:
        self.roles = roles
        self.flow = roles.flow
        self.collected = collected
        self._depths: dict[Node, int] = {}
        self._facts = Facts(roles.flow.graph)

    def is_named(self, node: Node) -> bool:
        """Whether the author marked it as a result."""
        return node in self.collected or names.is_result(node)

    def is_fetchable(self, node: Node) -> bool:
        return not nesting(node, self._depths) and node.op not in traits.SCAFFOLDING

    def is_one_number(self, node: Node) -> bool:
        return self._facts.shape(node.out) == ()

    def is_barred(self, node: Node) -> bool:
        return node not in self.roles.model or node.op in traits.METRICS or self.roles.is_loss(node)

    def onward(self, node: Node) -> list[Node]:
        """Its readers that may be results too."""
        readers = self.flow.readers(node)
        return [user for user in readers if not (self.is_barred(user) or self.is_first_row(user))]

    def is_first_row(self, node: Node) -> bool:
        """As in `probabilities[0]`, for a program that only ever passes one example."""
        if node.op != "StridedSlice" or not node.attr("shrink_axis_mask").i & 1:
            return False
        begin = const_values(node.input(1).node.proto) or [None]
        return (
            begin[0] == 0 and self.flow.is_data(node) and not re.match(_TIME_MAJOR, node.input().op)
        )

    def may_be_a_loss(self, node: Node) -> bool:
        """Whether it is of the ops that losses are made of, or mixes other data in."""
        if node.op in traits.DIFFERENCES or node.op == "ConcatV2":
            return is_error(node) or any(map(self.roles.is_given, node.inputs))
        if node.op == "Sum" and self._is_a_product(node.input().node):
            return self.is_one_number(node)
        return node.op in _LOSS_STEPS or (node.op == "Mul" and node.input() is node.input(1))

    def weighs(self, node: Node) -> bool:
        """Whether it gives the weights of a sum, as a softmax in attention does."""
        forms = walk.closure([node], lambda n: [u for u in n.consumers if u.op in _LAYOUTS])
        for user in (user for form in forms for user in self.onward(form)):
            is_entropy = any(value.op in traits.LOGARITHMS for value in user.inputs)
            is_summed = user.op == "Mul" and any(after.op == "Sum" for after in user.consumers)
            if "MatMul" in user.op or (is_summed and not is_entropy):
                return True
        return False

    def _is_a_product(self, node: Node) -> bool:
        """Of two things that the model computed, as in a dot product of embeddings."""
        factors = {value for value in node.inputs if value.op not in traits.LOGARITHMS}
        return node.op == "Mul" and sum(value.node in self.roles.model for value in factors) == 2
