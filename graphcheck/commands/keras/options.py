"""What a user may say about a source that holds no graph."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class KerasOptions:
    model_fn: str | None = None
    allow_code: bool = False
    custom_objects: str | None = None
    float32: bool = False
