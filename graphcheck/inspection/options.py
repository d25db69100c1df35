from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    outputs: tuple[str, ...] = ()
    device: str = "cpu"
    allow_ops: tuple[str, ...] = ()
    confirm: bool = False
    allow_host_access: bool = False
    signature: str | None = None
    neighbourhoods: bool = False
