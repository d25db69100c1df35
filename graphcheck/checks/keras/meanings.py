"""What loads without complaint, and then computes something else or does not run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from graphcheck.checks.keras.subject import KerasSubject, call_arguments, objection
from graphcheck.formats.keras.config import Layer
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras.catalog import Release
from graphcheck.versions import version_key

_SAME_WITHIN = 0.01
_MASKS_END_AT_RNNS = (3, 16)  # from this Keras on, a recurrent layer does not hand its mask on
_RECURRENT = re.compile(r"(Simple)?RNN|LSTM|GRU|Bidirectional|ConvLSTM\dD")
_HEEDS_MASKS = re.compile(rf"{_RECURRENT.pattern}|GlobalAveragePooling1D|\w*Attention")
_NO_BEARING = ("trainable", "fused", "autocast")
_WRITER_OR_GRAPH = "Use the Keras that wrote the file, or re-export it."


def check(subject: KerasSubject, release: Release) -> Iterator[Finding]:
    for key, layers in _measured(subject).items():
        before, now = subject.writer.computes.get(key), release.computes.get(key)
        if before is not None and now is not None and abs(before - now) > _SAME_WITHIN:
            name = key.removeprefix("activation ")
            message = f"{name} computes something else here than in the Keras that wrote the file."
            yield _changed(message, layers, name)
    yield from _defaults(subject, release)
    ends_masks = {version_key(r.keras) >= _MASKS_END_AT_RNNS for r in (subject.writer, release)}
    if len(ends_masks) > 1 and (layers := _after_masked_rnns(subject)):
        message = "Up to Keras 3.15 a mask passes through a recurrent layer, and from 3.16 it ends."
        yield _changed(message, layers, attr="mask")
    layers = [layer.path for layer in subject.layers if layer.settings.get("time_major") is True]
    if layers and release.generation == 3:
        yield _changed("Keras 3 has no time_major layout.", layers, attr="time_major")
    layers = [layer.path for layer in subject.layers if "Conv" in layer.kind]
    if layers and subject.file.backend == "theano" and "theano_kernels" not in release.does:
        yield _changed("This Keras does not flip the kernels that Theano wrote.", layers)
    layers = [layer.path for layer in subject.of_kind("CuDNNLSTM", "CuDNNGRU")]
    if layers and subject.device == "cpu" and release.find("layer", "CuDNNLSTM"):
        message = "CuDNNLSTM and CuDNNGRU load, but run only on a GPU."
        fix = "If the target has one, pass --device gpu."
        yield replace(objection("no-kernel", message, fix, layers), stage="run")


def _changed(
    message: str, layers: Iterable[str], op: str | None = None, attr: str | None = None
) -> Finding:
    finding = objection("changed-meaning", message, _WRITER_OR_GRAPH, layers, op, attr)
    return replace(finding, stage="run")


def _after_masked_rnns(subject: KerasSubject) -> list[str]:
    """By the order of the layers. A call that is given its mask does not depend on this."""
    found: list[str] = []
    is_masked, last = False, None
    for layer in subject.layers:
        is_masked |= layer.kind == "Masking" or layer.settings.get("mask_zero") is True
        if not is_masked or (last and layer.path.startswith(f"{last}/")):
            continue
        is_given = any(
            "mask" in key and value
            for node in layer.nodes
            for key, value in call_arguments(node).items()
        )
        if last and _HEEDS_MASKS.fullmatch(layer.kind) and not is_given:
            found.append(layer.path)
        if _RECURRENT.fullmatch(layer.kind) and _gives_sequences(layer):
            last = layer.path
    return found


def _gives_sequences(layer: Layer) -> bool:
    wrapped = layer.settings.get("layer")
    inner = Layer("", wrapped) if isinstance(wrapped, dict) else layer
    return inner.settings.get("return_sequences") is True


def _measured(subject: KerasSubject) -> dict[str, list[str]]:
    """The layers for each key of `Release.computes`."""
    found: dict[str, list[str]] = {}
    for use, layers in subject.uses.items():
        key = f"activation {use.name}" if use.kind == "activation" else use.name
        found.setdefault(key, []).extend(layers)
    for layer in subject.of_kind("UpSampling2D"):
        found.setdefault(f"{layer.kind} {layer.settings.get('interpolation')}", []).append(
            layer.path
        )
    return found


def _defaults(subject: KerasSubject, release: Release) -> Iterator[Finding]:
    """A switch that is newer than the file, and that has since been turned the other way."""
    for use, layers in subject.uses.items():
        before, now = subject.writer.find(use.kind, use.name), release.find(use.kind, use.name)
        for key, value in now.defaults.items() if before and now and use.kind == "layer" else ():
            is_silent = key not in use.keys and key not in _NO_BEARING
            if (
                is_silent
                and before
                and isinstance(value, bool)
                and before.defaults.get(key) is (not value)
            ):
                message = (
                    f"The file does not set {key} of {use.name}, whose default here is {value}."
                )
                yield _changed(message, layers, use.name, key)
