"""What a user asks of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphcheck.passes.freeze.options import Reading
from graphcheck.verify.options import VerifyOptions


@dataclass(frozen=True)
class CompareOptions:
    """The arguments of `graphcheck.compare`, which alone makes one."""

    a: str
    b: str | None
    targets: Sequence[str]  # one runs both models; of two, the first runs `a` and the second `b`
    reading: Reading  # its outputs and inputs are names, or "NAME_IN_A=NAME_IN_B"
    allow_code: bool
    checks: VerifyOptions
