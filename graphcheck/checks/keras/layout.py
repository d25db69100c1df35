"""Ways of storing a model that only some releases read. Each needs a probe of the catalog."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise

from graphcheck.checks.keras.subject import (
    ACTIVATION_KEYS,
    KerasSubject,
    call_arguments,
    objection,
)
from graphcheck.formats.keras.config import MODELS, Layer, as_list, references
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Release
from graphcheck.versions import version_key

_NEVER = "never"
_OLD_ROOT = "_layer_checkpoint_dependencies"


def unmet(needs: list[Finding], release: Release) -> Iterator[Finding]:
    """A need is the finding of each release that fails the probe which its `attr` names."""
    return (need for need in needs if need.attr not in release.does)


def format_needs(subject: KerasSubject) -> list[Finding]:
    """Without these, Keras does not get as far as the layers."""
    file = subject.file
    name = file.weights_file.name if file.weights_file else ""
    found = []

    def need(probe: str, message: str, fix: str = "") -> None:
        found.append(objection("keras-format", message, fix or _readers(probe), attr=probe))

    if file.container == "keras":
        need("archive", "This Keras does not read .keras archives.")
        if not name.endswith(".keras"):
            message = "Keras reads an archive only under a name that ends in .keras."
            need(_NEVER, message, "Rename it.")
    elif file.container == "folder":
        need("unzipped", "This Keras does not read a model that was saved as a folder.")
        if file.shards:
            fix = "Build the model from config.json, and give the index to `load_weights`."
            need(_NEVER, "`load_model` does not read sharded weights.", fix)
    elif file.container == "h5" and not name.endswith((".h5", ".hdf5")):
        probe = "h5_named_keras" if name.endswith(".keras") else "h5_named_otherwise"
        need(probe, "This Keras reads an HDF5 file only if it is named .h5 or .hdf5.", "Rename it.")
    elif file.container == "json":
        if file.config and "module" not in file.config:
            need("json_by_name", "This Keras' `model_from_json` does not read the JSON of Keras 2.")
        if file.layer_arrays is None:
            need("shards" if file.shards else "archive", "This Keras does not read such weights.")
    return found


def config_needs(subject: KerasSubject) -> list[Finding]:
    found = []
    for probe, message, layers_with in _FEATURES:
        if layers := dict.fromkeys(layer.path for layer in layers_with(subject)):
            found.append(objection("keras-layout", message, _readers(probe), layers, attr=probe))
    for root in (_OLD_ROOT, "layers") if subject.file.container in ("keras", "folder") else ():
        if any(path.startswith(f"{root}/") for path in subject.file.arrays or ()):
            probe = f"weights_under_{root.lstrip('_')}"
            message = f"The weights are stored under '{root}', where this Keras does not look."
            found.append(objection("keras-layout", message, _readers(probe), attr=probe))
    return found


def check_strings(subject: KerasSubject, release: Release) -> Iterator[Finding]:
    """Old releases call `.decode` on what h5py gives them, and so need bytes."""
    if "utf8_config" in release.does:
        return
    types = subject.file.string_types
    if version_key(release.h5py)[0] >= 3 and {*types.values()} - {"fixed"}:
        message = "This Keras expects bytes from h5py, and h5py 3 gives it text."
        yield objection("h5py-version", message, "Run `pip install 'h5py<3'` there.")
    elif types.get("model_config") == "utf-8":
        message = "The architecture is stored as text, and this Keras expects bytes from h5py."
        yield objection("h5py-version", message, _readers("utf8_config"))


def check_weights(subject: KerasSubject) -> Iterator[Finding]:
    file = subject.file
    stored = file.layer_arrays or {}
    if file.arrays is None or file.reaches_out:
        return
    if lacking := [name for name, paths in stored.items() if not file.arrays.keys() >= {*paths}]:
        message = "The file lists weights that it does not hold."
        yield objection("keras-weights-mismatch", message, "Save or copy it again.", lacking)
    weighted = [layer.path for layer in subject.layers if "kernel_initializer" in layer.settings]
    if weighted and not file.arrays:
        message = "The file holds no weights for its layers."
        fix = "Build the model before it is saved."
        yield replace(
            objection("keras-weights-mismatch", message, fix, weighted), severity="warning"
        )


@cache
def _readers(probe: str) -> str:
    found = [release for release in catalog.releases() if probe in release.does]
    return f"It is read by {catalog.spans_of(found)}." if found else "Save the model as .keras."


Finder = Callable[[KerasSubject], Iterator[Layer]]
_FEATURES: list[tuple[str, str, Finder]] = []


def _feature(probe: str, message: str) -> Callable[[Finder], Finder]:
    def register(finder: Finder) -> Finder:
        _FEATURES.append((probe, message, finder))
        return finder

    return register


@_feature("sequential_list", "This Keras does not read a Sequential that is stored as a bare list.")
def _bare_lists(subject: KerasSubject) -> Iterator[Layer]:
    return (model for model in subject.models if isinstance(model.entry.get("config"), list))


@_feature(
    "keras_3_calls", "The layers are connected in Keras 3's way, which this one does not read."
)
def _new_calls(subject: KerasSubject) -> Iterator[Layer]:
    for model in subject.models:
        if any(isinstance(n, dict) for layer in model.own_layers for n in layer.nodes):
            yield model


@_feature("shape_in_first_layer", "This Keras adds a second batch axis to the first layer's shape.")
def _first_layers(subject: KerasSubject) -> Iterator[Layer]:
    """Up to TensorFlow 2.2, a Sequential was saved without its InputLayer."""
    for model in subject.models:
        first = model.own_layers[0]
        is_shaped = first.settings.get("batch_input_shape") and "module" not in first.entry
        if model.kind == "Sequential" and first.kind != "InputLayer" and is_shaped:
            yield first


@_feature("flat_ends", "This Keras expects a list of inputs and of outputs, even of one.")
def _flat_ends(subject: KerasSubject) -> Iterator[Layer]:
    for model in subject.models:
        ends = (as_list(model.settings.get(key)) for key in ("input_layers", "output_layers"))
        if any(end and isinstance(end[0], str) for end in ends):
            yield model


def _inner_models(subject: KerasSubject, kinds: tuple[str, ...], at_end: bool) -> Iterator[Layer]:
    """Keras 2 counts the making of an inner model as its first call, and Keras 3 does not."""
    for model in subject.models:
        layers = model.own_layers
        calls = [node for layer in layers for node in layer.nodes if isinstance(node, list)]
        read = references(model.settings.get("output_layers") if at_end and calls else calls)
        later = {name for name, call, _ in read if call}
        yield from (layer for layer in layers if layer.kind in kinds and layer.name in later)


_COUNTS = "This Keras counts the calls of a model within a model otherwise than the file does."
_feature("inner_model_feeds", _COUNTS)(lambda s: _inner_models(s, MODELS, False))
_feature("inner_model_output", _COUNTS)(lambda s: _inner_models(s, MODELS[1:], True))
_feature("inner_sequential_output", _COUNTS)(lambda s: _inner_models(s, MODELS[:1], True))


@_feature(
    "model_in_sequential", "This Keras hands the next layer a list of the inner model's outputs."
)
def _models_in_sequentials(subject: KerasSubject) -> Iterator[Layer]:
    for model in subject.of_kind("Sequential") if subject.writer.generation == 2 else ():
        layers = model.own_layers
        for inner, after in pairwise(layers):
            if inner.kind in MODELS[1:] and after.kind not in MODELS:
                yield inner


@_feature("slash_in_name", "This Keras allows no '/' in the name of a layer.")
def _slashes(subject: KerasSubject) -> Iterator[Layer]:
    return (layer for layer in subject.layers if "/" in str(layer.settings.get("name")))


@_feature(
    "wrapped_by_name", "This Keras does not find a wrapped layer or a cell by its name alone."
)
def _wrappers(subject: KerasSubject) -> Iterator[Layer]:
    for layer in subject.layers:
        inner = [layer.settings.get(key) for key in ("layer", "cell")]
        if any(isinstance(entry, dict) and "module" not in entry for entry in inner):
            yield layer


def _with_activation(subject: KerasSubject, form: str) -> Iterator[Layer]:
    for layer in subject.layers:
        for value in map(layer.settings.get, ACTIVATION_KEYS):
            if isinstance(value, dict):
                by = "module" if "module" in value else "name"
                if form == ("function" if value.get("class_name") == "function" else by):
                    yield layer


_AS_LAYER = "This Keras does not read a layer that stands for an activation."
_feature("activation_layer_by_name", _AS_LAYER)(lambda s: _with_activation(s, "name"))
_feature("activation_layer_by_module", _AS_LAYER)(lambda s: _with_activation(s, "module"))
_feature("function_objects", "This Keras reads an activation only as a plain name.")(
    lambda s: _with_activation(s, "function")
)


def _with_axes(subject: KerasSubject, kind: str, several: bool, by_module: bool) -> Iterator[Layer]:
    for layer in subject.of_kind(kind):
        axes = as_list(layer.settings.get("axis"))
        if axes and (len(axes) > 1, "module" in layer.entry) == (several, by_module):
            yield layer


_AXIS_LIST = "This Keras takes BatchNormalization's axis only as a number, and it is a list."
_feature("axis_list_by_name", _AXIS_LIST)(
    lambda s: _with_axes(s, "BatchNormalization", False, False)
)
_feature("axis_list_by_module", _AXIS_LIST)(
    lambda s: _with_axes(s, "BatchNormalization", False, True)
)
_feature("several_axes", "This Keras drops a list of several axes when it reads an HDF5 file.")(
    lambda s: _with_axes(s, "LayerNormalization", True, False)
)


@_feature("dot_attention_by_name", "This Keras cannot read score_mode='dot' from an HDF5 file.")
def _dot_attention(subject: KerasSubject) -> Iterator[Layer]:
    for layer in subject.of_kind("Attention"):
        if layer.settings.get("score_mode") == "dot" and "module" not in layer.entry:
            yield layer


@_feature(
    "tensors_in_arguments", "This Keras does not read how Keras 2 passes a layer more tensors."
)
def _tensors_in_arguments(subject: KerasSubject) -> Iterator[Layer]:
    for layer in subject.layers:
        calls = [node for node in layer.nodes if isinstance(node, list)]
        is_builtin = layer.kind not in ("TFOpLambda", "SlicingOpLambda")
        if is_builtin and any(any(references(call_arguments(node))) for node in calls):
            yield layer


@_feature(_NEVER, "In an HDF5 file, Keras takes this operation for the layer of the same name.")
def _operations_as_layers(subject: KerasSubject) -> Iterator[Layer]:
    paths = {
        path
        for use, layers in subject.uses.items()
        if use.kind == "operation" and not use.module and catalog.releases_with("layer", use.name)
        for path in layers
    }
    for layer in (layer for layer in subject.layers if layer.path in paths):
        if any(
            len(as_list(node.get("args"))) > 1 for node in layer.nodes if isinstance(node, dict)
        ):
            yield layer
