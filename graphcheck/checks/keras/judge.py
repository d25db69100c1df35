"""Every objection of one Keras release to one file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphcheck.checks.keras import classes, lambdas, layout, meanings
from graphcheck.checks.keras.subject import KerasSubject, objection
from graphcheck.results.inspection import SEVERITY_RANK, Finding
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Release


class KerasJudge:
    """What depends on the file alone is worked out once."""

    def __init__(self, subject: KerasSubject) -> None:
        self.subject = subject
        self.functions = lambdas.stored_functions(subject)
        self._format = layout.format_needs(subject)
        self._config = layout.config_needs(subject)
        self._weights = list(layout.check_weights(subject))

    def findings(self, release: Release | None) -> tuple[Finding, ...]:
        """One for each cause, with all its layers. None stands for a TensorFlow without Keras."""
        layers: dict[Finding, dict[str, None]] = {}
        for finding in self._objections(release):
            layers.setdefault(replace(finding, nodes=()), {}).update(dict.fromkeys(finding.nodes))
        merged = (replace(finding, nodes=tuple(names)) for finding, names in layers.items())
        return tuple(sorted(merged, key=lambda finding: -SEVERITY_RANK[finding.severity]))

    def _objections(self, release: Release | None) -> Iterator[Finding]:
        if release is None:
            fix = f"tf.keras came with TensorFlow {catalog.names()[0]}. Export a graph instead."
            yield objection("keras-format", "This TensorFlow has no Keras.", fix)
            return
        subject = self.subject
        yield from layout.unmet(self._format, release)
        yield from layout.check_strings(subject, release)
        reads_archives = "archive" in release.does
        needs = [n for n in self._config if reads_archives or "weights_under" not in str(n.attr)]
        yield from layout.unmet(needs, release)
        yield from classes.check(subject, release)
        yield from lambdas.check(subject, self.functions, release)
        yield from meanings.check(subject, release)
        yield from self._weights
