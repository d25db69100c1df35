"""What groups of targets object to in a node, and which attrs it can shed or gain to suit them.

An objection has a subject, by which the table picks rewrites: an attr's name, or "op", "kernel",
"rank", "groups" or "values". A set of groups is a bit mask.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from graphcheck.rewrites.definitions import defaults, same_value
from graphcheck.rewrites.expression import Node
from graphcheck.rewrites.hints import HINTS
from graphcheck.rewrites.kernel_limits import limits_of
from graphcheck.rewrites.registry_limits import rejections
from graphcheck.schema import AttrValue
from graphcheck.targets.target import Op, Target


class Objection(NamedTuple):
    groups: int
    clause: str  # follows "TensorFlow 1.4.1"
    when_run: bool = False  # a node that never runs is spared


class AttrEdits(NamedTuple):
    defaults: tuple[str, ...] = ()  # to drop
    hints: tuple[str, ...] = ()  # to drop
    filled: tuple[str, ...] = ()  # to set to their defaults


def use_of(op: str, attrs: Mapping[str, AttrValue]) -> Hashable:
    """What two nodes have in common if a registry cannot tell them apart."""
    return op, frozenset(
        (name, b"" if value.HasField("tensor") else value.SerializeToString())
        for name, value in attrs.items()
        if name[:1] != "_"
    )


class Needs:
    def __init__(self, groups: Sequence[Sequence[Target]], producer: int) -> None:
        self._groups = groups
        self._producer = producer
        self._objections: dict[Hashable, dict[str, Objection]] = {}
        self._lacking: dict[str, int] = {}

    def objections(self, node: Node) -> dict[str, Objection]:
        """By subject, leaving out those that `attr_edits` answers."""
        use = use_of(node.op, node.attrs)
        if use not in self._objections:
            self._objections[use] = self._registry_objections(node)
        found = self._objections[use]
        for subject, groups, clause in limits_of(node, self.lacking):
            found = dict(found)
            _add(found, subject, groups, clause, when_run=True)
        return found

    def lacking(self, probe: str) -> int:
        """The groups with a target that is not known to pass `probe`."""
        if probe not in self._lacking:
            self._lacking[probe] = sum(
                1 << bit
                for bit, group in enumerate(self._groups)
                if not all(target.does(probe) for target in group)
            )
        return self._lacking[probe]

    def _registry_objections(self, node: Node) -> dict[str, Objection]:
        spare = _spare_attrs(node)
        found: dict[str, Objection] = {}
        judged: dict[Hashable, list[tuple[str, str]]] = {}
        for bit, group in enumerate(self._groups):
            for target in group:
                op = target.op(node.op, contrib=True)
                key = op, target.does("ignores_unknown_attr")
                if key not in judged:
                    judged[key] = list(rejections(node, spare, target, self._producer))
                for subject, clause in judged[key]:
                    _add(found, subject, 1 << bit, clause)
            if len(group) > 1:
                for name in _disputed(node, group):
                    clause = f"requires '{name}' on {node.op} while another rejects it"
                    _add(found, name, 1 << bit, clause)
        return found


def attr_edits(node: Node, targets: Sequence[Target]) -> AttrEdits:
    ops = _ops(node, targets)
    usual, required = defaults(node.op), _required(ops)
    lacked = sorted(
        name
        for name in _spare_attrs(node) - required
        if any(name not in _attr_names(op) for op in ops)
    )
    plain = [name for name in lacked if name in usual and same_value(node.attrs[name], usual[name])]
    return AttrEdits(
        tuple(plain),
        tuple(name for name in lacked if name not in plain),
        tuple(sorted(name for name in required if name not in node.attrs and name in usual)),
    )


def _spare_attrs(node: Node) -> set[str]:
    usual, hints = defaults(node.op), HINTS.get(node.op, ())
    return {
        name
        for name, value in node.attrs.items()
        if name in hints or (name in usual and same_value(value, usual[name]))
    }


def _disputed(node: Node, targets: Sequence[Target]) -> Iterator[str]:
    """Attrs that one target requires and another rejects."""
    strict = _ops(node, [target for target in targets if not target.does("ignores_unknown_attr")])
    for name in sorted(_required(_ops(node, targets))):
        if any(name not in _attr_names(op) for op in strict):
            yield name


def _ops(node: Node, targets: Sequence[Target]) -> list[Op]:
    return [op for target in targets if (op := target.op(node.op, contrib=True))]


def _attr_names(op: Op) -> set[str]:
    return {attr.name for attr in op.definition.attr}


def _required(ops: Sequence[Op]) -> set[str]:
    return {a.name for op in ops for a in op.definition.attr if not a.HasField("default_value")}


def _add(
    found: dict[str, Objection], subject: str, groups: int, clause: str, when_run: bool = False
) -> None:
    earlier = found.get(subject) or Objection(0, clause, when_run)
    found[subject] = Objection(earlier.groups | groups, *earlier[1:])
