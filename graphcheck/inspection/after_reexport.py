"""What `reexport` would make of a model."""

from __future__ import annotations

from graphcheck.findings import Finding
from graphcheck.rules.check import is_compatible
from graphcheck.rules.subject import Subject
from graphcheck.targets.target import Target


class Outlook:
    """For a frozen export of `subject.outputs`. It is asked about every catalog release."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def runs_on(self, target: Target) -> bool:
        return is_compatible(self._subject, target)

    def fixes(self, finding: Finding, target: Target) -> bool:
        return False
