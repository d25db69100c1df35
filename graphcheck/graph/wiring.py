"""Who feeds whom in a list of nodes, for analyses that walk in both directions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable

from graphcheck.graph.refs import node_of, tensor_name
from graphcheck.graph.view import View
from graphcheck.schema import NodeDef

VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp", "AutoReloadVariable"})
PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"})
SWITCHES = frozenset({"Switch", "RefSwitch"})
MERGES = frozenset({"Merge", "RefMerge"})
# Every output of these is the value of the first input.
FORWARDERS = SWITCHES | {"Identity", "RefIdentity", "Enter", "RefEnter", "Snapshot", "StopGradient"}
PIPELINE_READS = frozenset(
    {
        *("IteratorGetNext", "IteratorGetNextSync", "MultiDeviceIteratorGetNextFromShard"),
        *("OptionalGetValue", "Unstage", "RecordInput"),
        *(f"QueueDequeue{kind}{v}" for kind in ("", "Many", "UpTo") for v in ("", "V2")),
        *(f"ReaderRead{kind}{v}" for kind in ("", "UpTo") for v in ("", "V2")),
    }
)


class Wiring:
    """A snapshot of the data edges: make a new one after changing them."""

    def __init__(self, nodes: Iterable[NodeDef]) -> None:
        self.nodes: dict[str, NodeDef] = {}
        self.ops: dict[str, str] = {}
        self.inputs: dict[str, list[str]] = {}  # references, with their ports
        self.consumers: defaultdict[str, list[str]] = defaultdict(list)
        self.followers: defaultdict[str, list[str]] = defaultdict(list)  # by control edge
        self._add((node, node.name, node.op, node.input[:]) for node in nodes)

    @classmethod
    def of_view(cls, view: View) -> Wiring:
        """Of its main graph, and quicker than reading the protos again."""
        wiring = cls(())
        wiring._add((node.proto, node.name, node.use.op, node.inputs) for node in view.main.nodes)
        return wiring

    def _add(self, nodes: Iterable[tuple[NodeDef, str, str, list[str]]]) -> None:
        for node, name, op, inputs in nodes:
            self.nodes[name] = node
            self.ops[name] = op
            refs = self.inputs[name] = []
            for ref in inputs:
                if ref[:1] == "^":
                    self.followers[ref[1:]].append(name)
                else:
                    refs.append(ref)
                    self.consumers[ref.partition(":")[0]].append(name)

    def op(self, ref: str) -> str:
        return self.ops.get(node_of(ref), "")

    def input(self, ref: str, position: int = 0) -> str:
        """An input of the node behind `ref`; "" if it has no such input."""
        refs = self.inputs.get(node_of(ref), ())
        return refs[position] if position < len(refs) else ""

    def named(self, ops: Container[str]) -> list[str]:
        return [name for name, op in self.ops.items() if op in ops]

    def readers(self, ref: str) -> list[str]:
        """The consumers of one output."""
        tensor = tensor_name(ref)
        consumers = dict.fromkeys(self.consumers.get(node_of(ref), ()))
        return [name for name in consumers if tensor in map(tensor_name, self.inputs[name])]

    def origin(self, ref: str, through: Container[str] = FORWARDERS) -> str:
        """The tensor that `ref` comes from, going back over first inputs of the ops `through`."""
        seen = set()
        while self.op(ref) in through and ref not in seen:
            seen.add(ref)
            ref = self.input(ref)
        return ref

    def variable_behind(self, ref: str) -> str | None:
        """The variable of which `ref` is the handle or the value."""
        name = node_of(self.origin(ref, _VARIABLE_READS))
        return name if self.ops.get(name) in VARIABLES else None

    def downstream(
        self, starts: Iterable[str], enters: Callable[[str], bool] | None = None
    ) -> set[str]:
        """`starts` and what they feed, going only into nodes that `enters` accepts."""
        seen = set(starts)
        pending = list(seen)
        while pending:
            for name in self.consumers.get(pending.pop(), ()):
                if name not in seen and (enters is None or enters(name)):
                    seen.add(name)
                    pending.append(name)
        return seen

    def upstream(self, starts: Iterable[str], stops: Collection[str] = ()) -> set[str]:
        """`starts` and what feeds them, going no further back than the nodes in `stops`."""
        seen = {node_of(ref) for ref in starts}
        pending = list(seen)
        while pending:
            name = pending.pop()
            for ref in () if name in stops else self.inputs.get(name, ()):
                source = ref.partition(":")[0]
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
        return seen


_VARIABLE_READS = FORWARDERS | {"ReadVariableOp"}
