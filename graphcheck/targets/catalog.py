"""The releases that ship with graphcheck, captured from the real wheels.

`data/releases.json` has their headers. `data/ops.txt` has a line an op, in sorted order: its name,
a tab, and JSON `[definitions, kernel lists, runs]`, where a run is
`[first, last, definition, kernels, flags]` over the positions of the releases.
"""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from graphcheck.errors import TargetError
from graphcheck.targets.target import Op, Target
from graphcheck.versions import line_of, spans

DATA = Path(__file__).parent / "data"


@cache
def releases() -> tuple[Target, ...]:
    """The latest patch of every minor line, oldest first."""
    headers = json.loads((DATA / "releases.json").read_bytes())
    return tuple(
        Target(records=_Records(position), spec=line_of(header["version"]), **header)
        for position, header in enumerate(headers)
    )


@cache
def versions() -> tuple[str, ...]:
    return tuple(target.version for target in releases())


def release(version: str) -> Target:
    """The entry for the line that `version` belongs to."""
    line = line_of(version)
    for target in releases():
        if target.spec == line:
            return target
    raise TargetError(
        f"TensorFlow {version} is not in the catalog, which has {spans_of(versions())}.",
        "For another build, name its Python with -t, or a file from `graphcheck targets capture`.",
    )


def spans_of(chosen: Sequence[str]) -> str:
    return _spans_of(tuple(chosen))


@cache
def _spans_of(chosen: tuple[str, ...]) -> str:
    return spans(chosen, versions())


@cache
def history(name: str) -> tuple[Op | None, ...]:
    """An op in each release, contrib ones included."""
    return tuple(target.op(name, contrib=True) for target in releases())


def op_names() -> list[str]:
    return [line.partition(b"\t")[0].decode() for line in _lines()]


@cache
def _lines() -> list[bytes]:
    with open(DATA / "ops.txt", "rb", buffering=2**16) as file:
        return file.readlines()


@cache
def _records_of(name: str) -> dict[int, tuple[str, str | None, str]]:
    lines, start = _lines(), name.encode(errors="replace") + b"\t"
    nearest = lines[bisect_left(lines, start) % len(lines)]
    line = nearest[len(start) :] if nearest.startswith(start) else None
    definitions, kernels, runs = json.loads(line) if line else ((), (), ())
    records: dict[int, tuple[str, str | None, str]] = {}
    for first, last, definition, kernel, flags in runs:
        record = (definitions[definition], kernels[kernel], flags)
        records.update(dict.fromkeys(range(first, last + 1), record))
    return records


class _Records(Mapping[str, Any]):
    """One release's ops, decoded as they are asked for."""

    def __init__(self, position: int) -> None:
        self._position = position

    def __getitem__(self, name: str) -> Any:
        return _records_of(name)[self._position]

    def get(self, name: str, default: Any = None) -> Any:
        return _records_of(name).get(self._position, default)

    def __iter__(self) -> Iterator[str]:
        return (name for name in op_names() if self._position in _records_of(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)
