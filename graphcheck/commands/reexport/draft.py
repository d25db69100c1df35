"""What every form of export is, between the judge and the file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from graphcheck.results.changes import Change
from graphcheck.results.export import Port
from graphcheck.results.verification import Verification


@dataclass(frozen=True)
class Contents:
    """The fields of an `Export` that only its form knows."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    init: tuple[str, ...] = ()
    runners_up: tuple[str, ...] = ()
    signature: str | None = None
    tags: tuple[str, ...] = ()
    takes_dict: bool = False


class Draft(ABC):
    """Making one of a `Job` runs the passes and the judge, who may refuse it."""

    assets: Collection[Path] = ()  # the files that it reads beyond the model's own
    absent_ops: Collection[str] = ()  # taken on trust, so they are not there to be run

    @abstractmethod
    def write(self, path: Path, skipped: Verification | None) -> Verification:
        """Write, and verify unless that is `skipped`. A result that differs is refused."""

    @abstractmethod
    def contents(self) -> Contents:
        """Of what was written, or else of what would be."""
