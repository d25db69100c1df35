"""One of the two models of a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from graphcheck.analysis.facts import Facts
from graphcheck.analysis.training import find_training
from graphcheck.errors import UsageError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import init_ops, signatures_of
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.read import find_value, find_values, read_graph, split_name
from graphcheck.ir.tensors import placeholder_shape
from graphcheck.passes.freeze.endpoints import choose_endpoints
from graphcheck.passes.freeze.options import Reading
from graphcheck.passes.freeze.tables import INIT_OP
from graphcheck.passes.freeze.values import typed_array
from graphcheck.results.inspection import TensorSpec
from graphcheck.schema import dtypes
from graphcheck.targets.facts import newest_definition
from graphcheck.text import did_you_mean
from graphcheck.verify.reference import Reference


class Side:
    def __init__(self, model: Model, signature: str | None, order: Sequence[str] = ()) -> None:
        """`order` is that of a Keras model's input and output keys."""
        assert model.graph is not None
        self.model = model
        self.graph = read_graph(model.graph, newest_definition)
        self.signatures = signatures_of(model)
        self.signature = signature if self.signatures else None
        self._order = {key: position for position, key in enumerate(order)}
        self.keys: dict[str, str] = {}  # signature key to tensor, inputs and outputs alike
        self.key_of: dict[str, str] = {}
        self.outputs: list[str] = []
        self.flags: list[str] = []  # of training, held at their values for inference
        self.fixed: dict[str, Any] = {}
        self._declared: list[str] = []

    def choose(self, wanted: Sequence[str]) -> None:
        """Set the default outputs, from the signature that has `wanted` if there is one."""
        with_key = [k for k, s in self.signatures.items() if any(n in s.outputs for n in wanted)]
        usual = "serving_default" in with_key or not with_key
        reading = Reading(signature=self.signature or (None if usual else with_key[0]))
        ends = choose_endpoints(self.model, self.graph, reading, must_convince=False)
        inputs = sorted(ends.declared.items(), key=lambda pair: self._order.get(pair[1], 0))
        outputs = sorted(ends.outputs, key=lambda pair: self._order.get(pair[1], 0))
        self.signature = ends.signature
        self.keys = {key: tensor for tensor, key in [*inputs, *outputs] if key != tensor}
        self.key_of = {tensor: key for key, tensor in reversed(self.keys.items())}
        self.outputs = [tensor for tensor, _ in outputs]
        self._declared = [tensor for tensor, _ in inputs]

    def find(self, name: str) -> str | None:
        value = find_value(self.graph, self.keys.get(name, name))
        return value.name if value and split_name(name)[1] >= 0 else None

    def require(self, name: str, flag: str) -> str:
        tensor = self.find(name)
        if tensor is None:
            raise UsageError(
                f"{self.model.path} has no tensor {name!r}, which {flag} names.",
                did_you_mean(name, [*self.keys, *self.graph.main.by_name])
                or "Where the models' names differ, write NAME_IN_A=NAME_IN_B.",
            )
        return tensor

    def has(self, tensors: Iterable[str]) -> bool:
        """Whether it has these, under names that mean the same in an export of it."""
        return not self.model.has_objects and all(find_value(self.graph, t) for t in tensors)

    def op_of(self, tensor: str) -> str:
        value = find_value(self.graph, tensor)
        return value.op if value else ""

    def fix(self, values: Mapping[str, Any], outputs: Sequence[str]) -> None:
        """Give training flags their inference values, and the user's tensors theirs."""
        training = find_training(self.graph, find_values(self.graph, outputs))
        flags = {flag.node.out.name: flag.value for flag in training.flags}
        stated = {tensor: value for name, value in values.items() if (tensor := self.find(name))}
        self.flags = [tensor for tensor in flags if tensor not in stated]
        for tensor, value in {**flags, **stated}.items():
            spec = self.spec(tensor)
            dtype = dtypes.BY_NAME.get(spec.dtype or "")
            self.fixed[tensor] = typed_array(tensor, value, dtype, spec.shape)

    def inputs(self, outputs: Sequence[str], cut: Sequence[str] = ()) -> list[str]:
        """What must be fed to compute `outputs`: placeholders, and what queues hand out."""
        main = self.graph.main
        reads = [value for node in main.having(traits.PIPELINE_READS) for value in node.outputs]
        reads += [
            node.out
            for node in main.having({"PlaceholderWithDefault"})
            if walk.origin(node.input()).op in traits.PIPELINE_READS
        ]
        declared = [t for t in self._declared if self.op_of(t) != "PlaceholderWithDefault"]
        named = find_values(self.graph, [*declared, *cut])
        plain = [node.out for node in main.having(traits.REQUIRED_INPUTS)]
        used = self._used(outputs, [*named, *reads])
        found = [*named, *plain, *sorted(reads, key=lambda value: value.name)]
        return [v.name for v in dict.fromkeys(found) if v in used and v.name not in self.fixed]

    def defaults(self, outputs: Sequence[str], inputs: Sequence[str]) -> list[str]:
        """The inputs that may be fed as well."""
        used = self._used(outputs, find_values(self.graph, inputs))
        found = [
            n.out.name for n in self.graph.main.having({"PlaceholderWithDefault"}) if n.out in used
        ]
        taken = {*inputs, *self.fixed}
        return [tensor for tensor in found if tensor not in taken]

    def spec(self, tensor: str) -> TensorSpec:
        value = find_value(self.graph, tensor)
        assert value
        dtype = value.dtype
        if value.op in traits.VARIABLES | traits.PLACEHOLDERS and "dtype" in value.node.attrs:
            dtype = dtypes.base(value.node.attr("dtype").type)
            shape = placeholder_shape(value.node.proto, self.graph.producer)
        else:
            shape = self._facts.shape(value)
        return TensorSpec(tensor, dtypes.name(dtype) if dtype else None, shape)

    def source(self, outputs: Sequence[str], inputs: Sequence[str]) -> Reference:
        if self.model.meta is None and INIT_OP in self.graph.main.by_name:
            return Reference(self.model, self.fixed, [INIT_OP])
        if self.model.format == "saved-model" and init_ops(self.model.meta):
            return Reference(self.model, self.fixed)
        needed = self._needed(outputs, find_values(self.graph, inputs))
        fillers = [
            node.name
            for node in self.graph.main.having(traits.TABLE_FILLERS)
            if node.input().node in needed and node.input().op in traits.FIXED_TABLES
        ]
        return Reference(self.model, self.fixed, fillers)

    @cached_property
    def _facts(self) -> Facts:
        return Facts(self.graph)

    def _needed(self, outputs: Sequence[str], fed: Iterable[Value]) -> set[Node]:
        stops = {*fed, *find_values(self.graph, self.fixed)}
        return walk.needed(find_values(self.graph, outputs), stops)

    def _used(self, outputs: Sequence[str], fed: Iterable[Value]) -> set[Value]:
        needed = self._needed(outputs, fed)
        used = {value for node in needed for value in (node.out, *node.inputs)}
        return used.union(find_values(self.graph, outputs))
