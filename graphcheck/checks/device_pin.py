from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from graphcheck.checks.no_kernel import has_kernel
from graphcheck.checks.objection import Objection
from graphcheck.checks.places import Place
from graphcheck.checks.rule import Rule
from graphcheck.checks.subject import Subject
from graphcheck.checks.wording import REEXPORT
from graphcheck.ir.graph import Node
from graphcheck.ir.kinds import Kind
from graphcheck.targets.target import Target

_PLACED = (Place.PATH, Place.IDLE, Place.LOWERED)
_LOCAL = {"job": "localhost", "replica": "0", "task": "0"}
_CLEAR = f"Clear the devices, as {REEXPORT} does"


def check(subject: Subject, target: Target) -> Iterator[Objection]:
    pins = subject.remembered(_pins, lambda: _pins(subject))
    for (pin, holds), nodes in pins.items():
        kind = kind_of_device(pin)
        if kind == "GPU" and subject.device == "gpu":
            if holds and target.has_gpu_kernels:
                yield from _without_gpu_kernel(nodes, target)
        elif kind != "CPU":
            yield _unavailable(pin, kind, nodes, holds)


def _pins(subject: Subject) -> dict[tuple[str, bool], list[Node]]:
    pins: dict[tuple[str, bool], list[Node]] = {}
    for sites in subject.sites.values():
        for kind, place, nodes in sites:
            if kind.device and (place in _PLACED or place.runs):
                # Python's importer gives a colocated node the device of its partner.
                holds = place in _PLACED and not kind.is_colocated
                pins.setdefault((kind.device, holds), []).extend(nodes)
    return pins


@lru_cache(maxsize=256)
def kind_of_device(pin: str) -> str:
    """ "CPU" for the one local CPU, "GPU", "remote", "malformed", or "other"."""
    kind = "CPU"
    for part in filter(None, pin.split("/")):
        key, _, value = part.partition(":")
        if key in _LOCAL:
            if value not in ("*", _LOCAL[key]):
                return "remote"
            continue
        if key == "device":
            key, _, value = value.partition(":")
        elif key.upper() not in ("CPU", "GPU") or not value:
            return "malformed"
        if key.upper() == "GPU":
            kind = "GPU"
        elif key.upper() not in ("CPU", "*") or value not in ("", "*", "0"):
            kind = "other"
    return kind


def _unavailable(pin: str, kind: str, nodes: list[Node], holds: bool) -> Objection:
    if kind == "malformed":
        message, fix = f"{pin!r} is not a device name.", f"{_CLEAR}."
    elif kind == "remote":
        message = f"Nodes are pinned to {pin}, a task of the cluster that trained the model."
        fix = f"{_CLEAR}. Soft placement does not help."
    else:
        message = f"Nodes are pinned to {pin}, which a machine with one CPU device lacks."
        fix = f"{_CLEAR}, or load with allow_soft_placement."
        fix += " If it runs on GPUs, check it with --device gpu." * (kind == "GPU")
    if holds:
        return Objection("error", "run", message, fix, nodes)
    message += " They are colocated or in functions, so it depends on the loader whether it holds."
    return Objection("warning", "run", message, fix, nodes)


def _without_gpu_kernel(nodes: list[Node], target: Target) -> Iterator[Objection]:
    by_kind: dict[Kind, list[Node]] = {}
    for node in nodes:
        by_kind.setdefault(node.kind, []).append(node)
    for kind, alike in by_kind.items():
        if (op := target.op(kind.op)) and not has_kernel(kind, op, "GPU"):
            message = f"{kind.op} is pinned to a GPU, and has no GPU kernel for its dtypes."
            fix = "It runs only with allow_soft_placement."
            yield Objection("warning", "run", message, fix, alike, kind.op)


RULE = Rule(
    "device-pin",
    "execution",
    "A node is pinned to a device that the machine lacks.",
    """This is "Cannot assign a device for operation". Pins from training, such as `/gpu:0` or
`/job:ps`, stay in the file and stop the run even if no output needs the node. Soft placement
rescues a GPU pin, never a job. `--device gpu` accepts GPU pins, and `graphcheck reexport` clears
pins.""",
    check,
)
