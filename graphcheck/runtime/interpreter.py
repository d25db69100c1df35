"""A Python that has TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Interpreter:
    python: Path
    op_libraries: tuple[str, ...] = ()  # absolute paths, loaded at start
    imports: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
