"""Does the release have each class that the file names, and does that take its arguments?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from graphcheck.checks.keras.subject import ClassUse, KerasSubject, objection
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Class, Kind, Release

_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
_ONLY_IN_KERAS_1 = ("Merge", "Graph", "TimeDistributedDense", "AtrousConvolution1D", "SReLU")
_ANY_CALL = ("training", "mask")  # Keras handles these itself
_NOUNS = {"policy": "dtype policy", "model": "model class", "activation": "function"}
_SUPPLY = (
    "Give it to `load_model` in `custom_objects`, or export a graph, which needs no code:"
    " `graphcheck reexport --custom-objects FILE.py`."
)


def check(subject: KerasSubject, release: Release) -> Iterator[Finding]:
    for use, layers in subject.uses.items():
        found = _find(use, release)
        if found is None:
            yield _unknown(use, release, layers)
        elif use.kind not in ("model", "policy", "activation"):
            objections = list(_arguments(use, found, release, layers))
            if len(objections) > 1 and (subject.file.keras_version or "").startswith("1."):
                names = ", ".join(sorted(f.attr or "" for f in objections))
                message = f"{use.name} has the arguments of Keras 1: {names}."
                objections = [
                    objection("unknown-argument", message, "Re-export it.", layers, use.name)
                ]
            yield from objections


def _find(use: ClassUse, release: Release) -> Class | None:
    place = use.module if use.module and "archive" in release.does else "name"
    if "tf_keras" in release.does:
        place = place.removeprefix("tf_")
    # In an HDF5 file an operation has only its name, by which Keras looks for a layer.
    kind: Kind = "layer" if use.kind == "operation" and place == "name" else use.kind
    found = release.find(kind, use.name)
    return found if found and place in found.found_by else None


def _unknown(use: ClassUse, release: Release, layers: list[str]) -> Finding:
    noun = _NOUNS.get(use.kind, use.kind)
    is_keras = (use.module or "keras").partition(".")[0] in _KERAS_PACKAGES
    if use.name in _ONLY_IN_KERAS_1 and use.module is None:
        message = f"The {noun} {use.name} belongs to Keras 1."
        return objection("unknown-layer", message, "Export it as a graph.", layers, use.name)
    if not (is_keras and catalog.releases_with(use.kind, use.name)):
        origin = f", from {use.module}," if use.module and not is_keras else ""
        message = f"The {noun} {use.name}{origin} is not Keras' own, so its code is needed."
        return objection("custom-object", message, _SUPPLY, layers, use.name)
    if release.find(use.kind, use.name) is None:
        message = f"This Keras has no {noun} {use.name}."
    elif use.module:
        message = (
            f"The file names the {noun} {use.module}.{use.name}, which is not there in this Keras."
        )
    else:
        message = f"This Keras does not find the {noun} {use.name} by its name alone."
    return objection("unknown-layer", message, _finders(use), layers, use.name)


@cache
def _finders(use: ClassUse) -> str:
    found = [release for release in catalog.releases() if _find(use, release)]
    return f"It loads in {catalog.spans_of(found)}." if found else "Save the model as .keras."


def _arguments(
    use: ClassUse, found: Class, release: Release, layers: list[str]
) -> Iterator[Finding]:
    for key in use.keys:
        if not _takes(use, found, key, release):
            message = f"{use.name} has the argument '{key}', which this Keras does not take."
            yield objection("unknown-argument", message, _takers(use, key), layers, use.name, key)
    if "*" not in found.call:
        for key in use.call_keys:
            if key not in found.call and key not in _ANY_CALL:
                message = f"{use.name} is called with '{key}', which this Keras does not take."
                fix = "Use the Keras that wrote the file."
                yield objection("unknown-argument", message, fix, layers, use.name, key)
    # Old names for required arguments are among the keys that it takes besides its own.
    own = {*found.defaults, *found.required, *_base_keys(release)}
    if own.issuperset(use.keys):
        for key in sorted(found.required.difference(use.keys)):
            message = f"{use.name} lacks the argument '{key}', which this Keras requires."
            fix = "Use the Keras that wrote the file."
            yield objection("missing-argument", message, fix, layers, use.name, key)


def _takes(use: ClassUse, found: Class, key: str, release: Release) -> bool:
    if key == "batch_input_shape" and use.module and release.generation == 3:
        return key in found.takes  # to ignore it is to be left with no shape
    return found.accepts(key, by_name=use.module is None)


def _base_keys(release: Release) -> frozenset[str]:
    plain = release.find("layer", "Activation")
    return plain.takes | plain.takes_by_name if plain else frozenset()


@cache
def _takers(use: ClassUse, key: str) -> str:
    found = catalog.releases_with_argument(use.kind, use.name, key)
    if not found:
        return "No release in the catalog takes it."
    return f"It is known to {catalog.spans_of(found)}."
