"""The values of the attributes that findings are about, for a baseline to notice a change."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from graphcheck.results.problems import Problem
from graphcheck.schema import AttrValue, GraphDef
from graphcheck.schema.attrs import kind_of, value_text

# Weights change with training, and a function's name with every export.
_CHANGING = ("tensor", "func", "list(tensor)", "list(func)")


def attr_values(graph: GraphDef | None, problems: Iterable[Problem]) -> dict[tuple[str, str], str]:
    """By node, as a finding names it, and attribute."""
    wanted = {
        (node, p.finding.attr) for p in problems if p.finding.attr for node in p.finding.nodes
    }
    if graph is None or not wanted:
        return {}
    nodes = {node.name: node for node in graph.node}
    for function in graph.library.function:
        nodes |= {f"{node.name}@{function.signature.name}": node for node in function.node_def}
    return {
        (name, attr): _text(nodes[name].attr[attr]) if attr in nodes[name].attr else "absent"
        for name, attr in wanted
        if name in nodes
    }


def _text(value: AttrValue) -> str:
    kind = kind_of(value)
    if kind in _CHANGING:
        return kind
    text = value_text(value)
    if "..." in text or kind in ("float", "list(float)"):  # cut short, or rounded
        text += f" #{zlib.crc32(value.SerializeToString(deterministic=True)):08x}"
    return text
