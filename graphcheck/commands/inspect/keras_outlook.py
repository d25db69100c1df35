"""Which objections `reexport --to keras` is expected to remove. Only an export proves it."""

from __future__ import annotations

import re

from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.formats.keras.decompile import source_of
from graphcheck.passes.keras.layers import is_never_a_blocker
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras.catalog import Release

_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")
_OF_THE_FILE = ("keras-format", "keras-layout", "h5py-version", "missing-argument", "no-kernel")
_HAS_STATE = re.compile(
    r"RandomCrop|Hash.*|Discretization|.*Lookup|TextVectorization|(Spectral|RMS|)Normalization|.*RNN"
)
_OF_A_LAMBDA = ("lambda-bytecode", "lambda-unsafe")


def _has_op_layers(release: Release) -> bool:
    return release.generation == 3 or any(release.find("layer", kind) for kind in _OP_LAYERS)


class Outlook:
    def __init__(self, judge: KerasJudge) -> None:
        self._subject = judge.subject
        self._layers = {layer.path: layer for layer in judge.subject.layers}
        self._reads_lambdas = all(f.code and source_of(f.code) for f in judge.functions)
        self._has_ops = any(
            use.kind == "operation" or use.name in ("Lambda", *_OP_LAYERS)
            for use in judge.subject.uses
        )

    def can_write(self, release: Release) -> bool:
        return not self._has_ops or _has_op_layers(release)

    def fixes(self, finding: Finding, release: Release | None) -> bool:
        if release is None or not self.can_write(release):
            return False
        if finding.op == "Lambda" or finding.rule in _OF_A_LAMBDA:
            return self._reads_lambdas
        is_unknown = finding.rule in ("unknown-argument", "unknown-layer")
        if is_unknown and _has_op_layers(release) and self._become_ops(finding):
            return True
        if finding.rule == "unknown-argument":
            return is_never_a_blocker(finding.attr or "") or self._is_default(finding)
        if finding.rule == "unknown-layer":
            kinds = {use.kind for use in self._subject.uses if use.name == finding.op}
            is_moved = release.find("layer", finding.op or "") is not None
            return is_moved or "layer" not in kinds or finding.op in _OP_LAYERS
        if finding.rule == "changed-meaning":
            return finding.op not in ("RandomCrop", "UpSampling2D bilinear")
        return finding.rule in _OF_THE_FILE

    def _become_ops(self, finding: Finding) -> bool:
        """A layer without weights is written as the operations that it stands for."""
        layers = [self._layers[path] for path in finding.nodes]
        return bool(layers) and not any(
            _HAS_STATE.fullmatch(layer.kind) or any("initializer" in k for k in layer.settings)
            for layer in layers
        )

    def _is_default(self, finding: Finding) -> bool:
        """Or else is no argument of the writer's class, but a record that it keeps beside them."""
        written = self._subject.writer.find("layer", finding.op or "")
        key = finding.attr or ""
        if written is None or key not in written.defaults or key in ("batch_shape", "dtype"):
            return True
        default = written.defaults[key]
        values = (self._layers[path].settings.get(key) for path in finding.nodes)
        return all(not (value or default) or value == default for value in values)
