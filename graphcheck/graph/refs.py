"""References to tensors: 'node', 'node:1', '^node', and 'node:arg:0' inside functions."""

from __future__ import annotations


def is_control(ref: str) -> bool:
    return ref.startswith("^")


def node_of(ref: str) -> str:
    name = ref.partition(":")[0]
    return name[1:] if name.startswith("^") else name


def split_ref(ref: str) -> tuple[str, int]:
    """The node and output position of a reference in the main graph; -1 for a control input."""
    if ref.startswith("^"):
        return ref[1:], -1
    name, colon, position = ref.rpartition(":")
    if colon and position.isascii() and position.isdigit() and len(position) < 10:
        return name, int(position)
    return ref, 0


def tensor_name(ref: str) -> str:
    """`ref` with its ':0'."""
    return "{}:{}".format(*split_ref(ref))


def ref_to(node: str, position: int = 0) -> str:
    """A reference as TensorFlow writes it in the main graph."""
    return f"{node}:{position}" if position else node
