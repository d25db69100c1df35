"""What keeps a Keras model from ONNX or TFLite, as far as its layers show."""

from __future__ import annotations

from collections.abc import Collection

from graphcheck.checks.convertible import lacks
from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.formats.keras.config import Layer
from graphcheck.formats.keras.file import KerasFile
from graphcheck.results.inspection import Finding
from graphcheck.targets.facts import newest_definition
from graphcheck.targets.target import Target

# The op of each layer that some converter lacks, and that no rewrite replaces.
_OPS = {
    **dict.fromkeys(("StringLookup", "IntegerLookup", "TextVectorization"), "HashTableV2"),
    **dict.fromkeys(("Hashing", "HashedCrossing"), "StringToHashBucketFast"),
}
_FUNCTIONS = """
    Acos Acosh Asin Asinh Atan Atanh Cholesky Cosh Cumprod Digamma Erf Erfinv Lgamma Qr Sinh Svd
"""
_OP_OF_FUNCTION = {op.lower(): op for op in _FUNCTIONS.split()}


def layer_findings(file: KerasFile, target: Target, supplied: Collection[str]) -> list[Finding]:
    subject = KerasSubject(file)
    layers: dict[str, list[str]] = {}
    for layer in subject.layers:
        if (op := _op_of(layer)) and newest_definition(op) and not target.op(op):
            layers.setdefault(op, []).append(layer.path)
    fix = "Build a model without these layers, and do their work around it."
    findings = [
        Finding("unknown-op", "error", "import", lacks(target, op), fix, op, nodes=tuple(paths))
        for op, paths in layers.items()
    ]
    return findings + [
        finding
        for finding in KerasJudge(subject).findings(subject.writer)
        if finding.rule == "custom-object" and finding.op not in supplied
    ]


def _op_of(layer: Layer) -> str | None:
    """A function is a layer of its own name in Keras 3, and a TFOpLambda before."""
    function = str(layer.settings.get("function")) if layer.kind == "TFOpLambda" else layer.kind
    name = function.rpartition(".")[2].lower().replace("arc", "a", 1)
    return _OPS.get(layer.kind) or _OP_OF_FUNCTION.get(name)
