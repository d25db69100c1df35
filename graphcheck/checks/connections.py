"""Whether each node's inputs fit its op: the ground of bad-wiring, broken-freeze, stale-shapes.

Nodes are reduced to their distinct connections, and each is judged again only where a target
changes one of the signatures that it joins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from graphcheck.checks.subject import Site, Subject
from graphcheck.ir import traits
from graphcheck.ir.graph import ARGUMENT, Node, Value
from graphcheck.ir.kinds import Kind
from graphcheck.ir.read import split_name
from graphcheck.ir.signature import input_types, output_ranges, output_types
from graphcheck.ir.twins import per_proto
from graphcheck.schema import OpDef, dtypes
from graphcheck.targets.facts import newest_definition
from graphcheck.targets.target import Target

# A producer and its output: a position, or 'name:index' in a function. Or None and the dtype of a
# function's argument, 0 if that is not known.
_Source = tuple[Kind | None, Any]
_Connection = tuple[_Source, ...]


class Misfit(NamedTuple):
    what: str  # "wiring", "frozen" or "shapes"
    site: Site
    message: str


def misfits(subject: Subject, target: Target) -> list[Misfit]:
    return subject.remembered(_Checker, lambda: _Checker(subject)).misfits(target)


class _Ports:
    """What a definition makes of a kind."""

    def __init__(self, definition: OpDef | None, kind: Kind) -> None:
        self.wanted = definition and input_types(definition, kind.attrs)
        self.made = definition and output_types(definition, kind.attrs)
        self._definition, self._kind = definition, kind

    @cached_property
    def ranges(self) -> dict[str, range]:
        return (self._definition and output_ranges(self._definition, self._kind.attrs)) or {}


class _Checker:
    def __init__(self, subject: Subject) -> None:
        self._library = subject.graph.functions
        sites = (site for sites in subject.sites.values() for site in sites)
        self._connections = [pair for site in sites for pair in _distinct(site)]
        self._joined: dict[str, dict[Kind, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, (site, sources) in enumerate(self._connections):
            for kind in {site.kind, *[kind for kind, _ in sources if kind]}:
                self._joined[kind.op][kind].append(position)
        self._forms: dict[str, Hashable] = {}
        self._ports: dict[Kind, _Ports] = {}
        self._found: dict[int, list[Misfit]] = {}
        self._by_target: dict[Target, list[Misfit]] = {}

    def misfits(self, target: Target) -> list[Misfit]:
        if target not in self._by_target:
            for position in self._changed_by(target):
                site, sources = self._connections[position]
                self._found.pop(position, None)
                if found := [Misfit(w, site, text) for w, text in self._faults(site, sources)]:
                    self._found[position] = found
            # An op that the target lacks is reported as that, whatever its wiring.
            self._by_target[target] = [
                each
                for position in sorted(self._found)
                for each in self._found[position]
                if each.site.kind.op in self._library or target.op(each.site.kind.op)
            ]
        return self._by_target[target]

    def _changed_by(self, target: Target) -> set[int]:
        changed: set[int] = set()
        for op, kinds in self._joined.items():
            function = self._library.get(op)
            its = function.signature if function else target.op_def(op) or newest_definition(op)
            form = None if function or its is None else _form(its)
            if op not in self._forms or self._forms[op] != form:
                self._forms[op] = form
                for kind, positions in kinds.items():
                    self._ports[kind] = _Ports(its, kind)
                    changed.update(positions)
        return changed

    def _faults(self, site: Site, sources: _Connection) -> Iterator[tuple[str, str]]:
        kind, ports = site.kind, self._ports
        wanted, made, recorded = ports[kind].wanted, ports[kind].made, kind.recorded_outputs
        if made and recorded is not None and recorded < len(made) and not site.in_function:
            yield "shapes", f"{kind.op} has {len(made)} outputs, but records {recorded} shapes."
        if wanted is None:
            return
        if kind.op in traits.CALLS and (mismatch := self._call_mismatch(kind, wanted, made)):
            yield "wiring", mismatch
        if len(sources) != len(wanted) and not any(port == _WHOLE_LIST for _, port in sources):
            yield (
                "wiring",
                f"{kind.op} takes {len(wanted)} inputs here, and is given {len(sources)}.",
            )
            return
        for position, ((producer, port), expected) in enumerate(zip(sources, wanted, strict=False)):
            given = port
            if port == _WHOLE_LIST:
                return
            if producer is not None:
                types = ports[producer].made
                if types is None:
                    continue
                index = _position(ports[producer].ranges, port) if isinstance(port, str) else port
                if index is None or index >= len(types):
                    yield (
                        "wiring",
                        f"{kind.op} reads output {port} of a {producer.op}, which lacks it.",
                    )
                    continue
                given = types[index]
            if given and expected != given and expected != dtypes.base(given):
                yield _type_fault(kind, position, expected, given, producer)

    def _call_mismatch(self, kind: Kind, wanted: list[int], made: list[int] | None) -> str | None:
        name = kind.attrs["f"].func.name if "f" in kind.attrs else ""
        function = self._library.get(name)
        if function is None or function.signature.attr or made is None:
            return None
        declared = [read(function.signature, {}) for read in (input_types, output_types)]
        if declared != [wanted, made]:
            return f"{kind.op}'s Tin and Tout differ from the signature of its function {name}."
        return None


_WHOLE_LIST = "*"


def _distinct(site: Site) -> Iterator[tuple[Site, _Connection]]:
    groups: dict[_Connection, list[Node]] = defaultdict(list)
    if site.in_function:
        for node in site.nodes:
            groups[tuple(map(_in_body, node.inputs))].append(node)
    else:
        for node in site.nodes:
            groups[tuple([(value.node.kind, value.index) for value in node.inputs])].append(node)
    return ((Site(site.kind, site.place, nodes), sources) for sources, nodes in groups.items())


def _in_body(value: Value) -> _Source:
    if value.op == ARGUMENT:
        is_generic = value.node.scope.signature.attr  # its arguments may be lists
        return None, _WHOLE_LIST if is_generic else value.node.attrs["T"].type
    if value.label is not None and ":" not in value.label:
        return None, _WHOLE_LIST
    return value.node.kind, value.label or value.index


def _position(ranges: dict[str, range], output: str) -> int | None:
    name, index = split_name(output)
    positions = ranges.get(name, ())
    return positions[index] if 0 <= index < len(positions) else None


def _type_fault(
    kind: Kind, position: int, expected: int, given: int, producer: Kind | None
) -> tuple[str, str]:
    wants_variable = dtypes.is_ref(expected) or expected == dtypes.RESOURCE
    if wants_variable and not dtypes.is_ref(given) and given != dtypes.RESOURCE:
        source = f"a {producer.op}" if producer else "an argument"
        return "frozen", (
            f"{kind.op} needs a variable ({dtypes.name(expected)}) as input {position}, and is "
            f"given the {dtypes.name(given)} value of {source}."
        )
    return "wiring", (
        f"{kind.op} needs {dtypes.name(expected)} as input {position}, and is given "
        f"{dtypes.name(given)}."
    )


@per_proto
def _form(definition: OpDef) -> Hashable:
    """Equal for definitions which give any node the same signature."""
    args = (*definition.input_arg, *definition.output_arg)
    named = {name for a in args for name in (a.type_attr, a.number_attr, a.type_list_attr)}
    defaults = {a.name: a.default_value for a in definition.attr if a.name in named}
    parts = (*args, *[defaults[name] for name in sorted(defaults)])
    return len(definition.input_arg), *[part.SerializeToString() for part in parts]
