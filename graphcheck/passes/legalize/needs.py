"""What groups of targets object to in one operation, as the judge and the limits say.

A subject is what the table picks rewrites by: an attr's name, or "op", "kernel", "rank", "batch",
"groups", "table" or "values". A set of groups is a bit mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphcheck.checks.judge import Judge
from graphcheck.checks.limits import LIMITS, Limit
from graphcheck.checks.rule import Remedy
from graphcheck.ir.kinds import Kind, Kinds
from graphcheck.passes.legalize.expression import Operation
from graphcheck.targets.facts import attrs_of
from graphcheck.targets.target import Target


class Rejection(NamedTuple):
    groups: int
    clause: str  # follows a target's title
    when_run: bool = False  # a node that never runs is spared


class Needs:
    """Legalisation has one group with all its targets, and a forecast one for each release."""

    def __init__(self, groups: Sequence[Sequence[Target]], judge: Judge, kinds: Kinds) -> None:
        self.all = 2 ** len(groups) - 1
        self._groups = [(1 << position, group) for position, group in enumerate(groups)]
        self._judge = judge
        self._kinds = kinds
        self._by_kind: dict[Kind, dict[str, Rejection]] = {}
        self._by_limit: dict[Limit, int] = {}

    def of(self, operation: Operation) -> dict[str, Rejection]:
        """By subject, leaving out what `attr_edits` answers."""
        kind = self._kinds.of(operation.op, operation.attrs)
        if kind not in self._by_kind:
            self._by_kind[kind] = self._of_kind(kind)
        found = self._by_kind[kind]
        for limit in LIMITS.get(operation.op, ()):
            if (groups := self._limited(limit)) and limit.stops(operation):
                found = dict(found)
                clause = f"cannot do {limit.what} in {operation.op}"
                _add(found, limit.subject, Rejection(groups, clause, when_run=not limit.at_import))
        return found

    def attr_edits(self, operation: Operation) -> dict[str, Remedy]:
        """The attrs to drop or to fill in, so that every target takes the operation."""
        kind = self._kinds.of(operation.op, operation.attrs)
        targets = [target for _, group in self._groups for target in group]
        required = _required(kind, targets)
        return {
            fault.attr: fault.remedy
            for target in targets
            for _, fault in self._judge.faults(kind, target)
            if fault.attr and fault.remedy not in ("rewrite", "none")
            if fault.remedy == "required-attr" or fault.attr not in required
        }

    def _of_kind(self, kind: Kind) -> dict[str, Rejection]:
        found: dict[str, Rejection] = {}
        for bit, group in self._groups:
            for target in group:
                for rule, fault in self._judge.faults(kind, target):
                    if fault.remedy == "rewrite":
                        _add(
                            found,
                            fault.subject,
                            Rejection(bit, fault.clause, rule == "kernel-limit"),
                        )
            strict = [t for t in group if len(group) > 1 and not t.does("ignores_unknown_attr")]
            for name in sorted(_required(kind, group)) if strict else ():
                known = filter(None, (target.op_def(kind.op) for target in strict))
                if any(name not in attrs_of(definition) for definition in known):
                    clause = f"requires '{name}' on {kind.op} while another rejects it"
                    _add(found, name, Rejection(bit, clause))
        return found

    def _limited(self, limit: Limit) -> int:
        if limit not in self._by_limit:
            held = (bit for bit, group in self._groups if any(map(limit.holds_in, group)))
            self._by_limit[limit] = sum(held)
        return self._by_limit[limit]


def _required(kind: Kind, targets: Sequence[Target]) -> set[str]:
    known = filter(None, (target.op_def(kind.op) for target in targets))
    return {a.name for each in known for a in each.attr if not a.HasField("default_value")}


def _add(found: dict[str, Rejection], subject: str, need: Rejection) -> None:
    earlier = found.get(subject, need)
    found[subject] = earlier._replace(groups=earlier.groups | need.groups)
