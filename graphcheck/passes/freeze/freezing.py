"""A model on its way to a frozen graph: what the passes of this stage share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from graphcheck.analysis.constants import Scalar
from graphcheck.formats.model import Model
from graphcheck.formats.saver import SavedVariable
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import small_values
from graphcheck.passes.freeze.assets import Assets
from graphcheck.passes.freeze.endpoints import Endpoints
from graphcheck.passes.freeze.options import Reading
from graphcheck.passes.freeze.saved import entries_of
from graphcheck.passes.freeze.weights import Weights
from graphcheck.passes.work import Work
from graphcheck.schema import TensorProto
from graphcheck.targets.target import Target

if TYPE_CHECKING:
    from graphcheck.runtime.client import Worker


class Freezing(Work):
    """Tensors that are given by name are the source's. No pass of freezing reads a weight."""

    def __init__(
        self,
        model: Model,
        source: Graph,
        graph: Graph,
        reading: Reading,
        ends: Endpoints,
        targets: Sequence[Target],
    ) -> None:
        outputs = find_values(graph, (tensor for tensor, _ in ends.outputs))
        super().__init__(graph, targets, outputs, allow_ops=reading.allow_ops)
        self.kept = find_values(graph, dict.fromkeys([*ends.declared, *ends.requested]))
        self.model, self.reading, self.ends = model, reading, ends
        self.source = source  # as it was read, with its training ops
        self.weights = Weights(model.checkpoint)
        self.worker: Worker | None = None  # for optimising, which alone reads the weights
        self.optimizes = reading.optimize
        self.assets = Assets(model, reading.allow_host_access)
        self.cut_from: dict[str, str] = {}  # each new input, to the tensor that it stands for
        self.fixed: dict[str, TensorProto] = {}  # flags, rates and --set
        self.initial: dict[Node, tuple[str, Value]] = {}  # unsaved variables: initializer and value
        self.state: dict[Node, Value] = {}  # the next value of each variable that is updated
        self.versions: dict[Node, Node] = {}  # what were its writes, to that variable
        self.source_init: list[str] = []  # the source's ops that do what `init` and `initial` do
        self.converted: Graph | None = None  # the source, where no feed could make it compute this
        self.may_train = True  # until a look has shown otherwise
        self.drawn: set[int] = set()  # the positions of the outputs that are random

    @cached_property
    def entries(self) -> dict[str, SavedVariable]:
        return entries_of(self.model)

    @property
    def overrides(self) -> dict[Node, TensorProto]:
        """The fixed values of variables, which stay variables until all are frozen."""
        values = find_values(self.graph, self.fixed)
        return {v.node: self.fixed[v.name] for v in values if v.op in traits.VARIABLES}

    @property
    def given(self) -> dict[Node, Scalar]:
        values = {node: small_values(tensor, 1) for node, tensor in self.overrides.items()}
        return {node: v[0] for node, v in values.items() if v and not isinstance(v[0], bytes)}

    def drop_idle_controls(self) -> None:
        """Stop waiting for what has become a constant, as a variable's read or a branch's pivot."""
        passive = self.graph.main.having(("Const", "Identity", "NoOp"))
        waits = {node: len({*node.producers}) for node in passive}
        idle = [node for node, count in waits.items() if not count]
        for node in idle:
            for user in waits.keys() & {*node.consumers, *node.followers}:
                waits[user] -= 1
                idle += [] if waits[user] else [user]
        for follower in {user for node in idle for user in node.followers}:
            follower.set_inputs(controls=[n for n in follower.controls if waits.get(n) != 0])

    def used(self) -> set[Node]:
        """The nodes whose values reach the outputs."""
        return walk.upstream(value.node for value in self.outputs)
