"""Loading a Keras model from the files that people have, with a configuration that was mended."""

import io
import json
import os
import shutil
import zipfile
from contextlib import contextmanager
from typing import Any, Dict, Iterator, Optional

import tensorflow as tf

from .embedded_code import embedded_code
from .serving import ModelProblem
from .user_code import custom_objects, import_file, stored_function
from .weights import load_weights

_WEIGHTS = "model.weights.h5"


def find_keras(generation: int) -> Any:
    if not tf.executing_eagerly():
        raise ModelProblem("no-keras")
    for name in ("keras",) if generation == 3 else ("tf_keras", "tensorflow.keras"):
        try:
            keras = __import__(name, fromlist=["models"])
        except ImportError:
            continue
        if hasattr(keras, "ops") == (generation == 3):
            return keras
    raise ModelProblem("no-keras")


def load(keras: Any, source: Dict[str, Any], scratch: str) -> Any:
    """`source` is what the client's `loading.py` makes."""
    config = source["config"]
    names = vars(import_file(source["custom_objects"], keras)) if source["custom_objects"] else {}
    objects = custom_objects(names)
    objects.update({n: objects[n.split(">")[-1]] for n in _words(config) if _is_alias(n, objects)})
    code = [] if source["allow_code"] else embedded_code(config, objects)
    if code:
        raise ModelProblem("code", code)
    for name, stored in source["functions"].items():
        objects[name] = stored_function(stored, keras, names, source["is_early"])
    if not hasattr(keras, "ops"):
        objects.setdefault("relu6", tf.nn.relu6)  # early MobileNets name it as a custom object
        if hasattr(keras.layers, "SpectralNormalization"):  # its reader of .h5 files forgets it
            objects.setdefault("SpectralNormalization", keras.layers.SpectralNormalization)
    elif source["kind"] == "h5":
        objects = dict(_operations(keras), **objects)
    with _masks_handed_on(keras, source["hands_on_masks"]):
        return _read(keras, source, objects, scratch)


@contextmanager
def _masks_handed_on(keras: Any, hands_on: Optional[bool]) -> Iterator[None]:
    """Recurrent layers that are made in the block treat a mask as the file's own Keras did."""
    kinds = () if hands_on is None else (keras.layers.RNN, keras.layers.Bidirectional)

    def note(layer: Any, _: bool) -> None:
        layer._supports_masking = hands_on

    for kind in kinds:
        kind.supports_masking = property(lambda layer: layer._supports_masking, note)
    try:
        yield
    finally:
        for kind in kinds:
            del kind.supports_masking


def _read(keras: Any, source: Dict[str, Any], objects: Dict[str, Any], scratch: str) -> Any:
    config, path, kind = source["config"], source["weights"], source["kind"]
    if source["apart"]:
        model = keras.models.model_from_json(json.dumps(config), objects)
        load_weights(model, path, kind, None)
    else:
        edited = config if source["is_edited"] else None
        if kind == "h5":
            whole = _whole_h5(path, edited, scratch)
        else:
            whole = _whole_archive(path, edited, source["has_odd_paths"], scratch)
        options: Dict[str, Any] = {"compile": False, "custom_objects": objects}
        if source["allow_code"] and hasattr(getattr(keras, "saving", None), "load_model"):
            options["safe_mode"] = False
        model = keras.models.load_model(whole, **options)
    return model


def set_h5_text(file: Any, key: str, text: str) -> None:
    """As bytes, which h5py 2 and 3 both hand to Keras in the type that it expects."""
    file.attrs[key] = text.encode()


def repack(source: str, destination: str, replaced: Dict[str, Any]) -> None:
    """Copy a .keras archive or folder to an archive, with other content for some members."""
    with zipfile.ZipFile(destination, "w") as new:
        for name, text in replaced.items():
            new.writestr(name, text)
        if os.path.isdir(source):
            paths = [os.path.join(source, n) for n in ("config.json", "metadata.json", _WEIGHTS)]
            for folder, _, files in os.walk(os.path.join(source, "assets")):
                paths += [os.path.join(folder, name) for name in files]
            for path in filter(os.path.isfile, paths):
                if os.path.relpath(path, source) not in replaced:
                    new.write(path, os.path.relpath(path, source))
            return
        with zipfile.ZipFile(source) as old:
            for name in old.namelist():
                if name not in replaced:
                    with old.open(name) as member, new.open(name, "w", force_zip64=True) as copy:
                        shutil.copyfileobj(member, copy)


def _whole_h5(path: str, config: Optional[Any], scratch: str) -> str:
    import h5py

    if config is None and path.endswith(".h5"):  # Keras goes by the name, not the content
        return path
    copy = shutil.copyfile(path, os.path.join(scratch, "copy.h5"))
    if config is not None:
        with h5py.File(copy, "r+") as file:
            set_h5_text(file, "model_config", json.dumps(config))
    return copy


def _whole_archive(path: str, config: Optional[Any], has_odd_paths: bool, scratch: str) -> str:
    replaced: Dict[str, Any] = {} if config is None else {"config.json": json.dumps(config)}
    if has_odd_paths and os.path.isfile(path):
        with zipfile.ZipFile(path) as archive:
            replaced[_WEIGHTS] = _with_plain_paths(archive.read(_WEIGHTS))
    if not replaced and path.endswith(".keras") and os.path.isfile(path):
        return path
    copy = os.path.join(scratch, "copy.keras")
    repack(path, copy, replaced)
    return copy


def _with_plain_paths(weights: bytes) -> bytes:
    import h5py

    written = io.BytesIO()
    with h5py.File(io.BytesIO(weights), "r") as old, h5py.File(written, "w") as new:

        def copy(name: str, item: Any) -> None:
            name = name.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
            if isinstance(item, h5py.Dataset):
                new[name] = item[()]
            else:
                new.require_group(name)

        old.visititems(copy)
    return written.getvalue()


def _operations(keras: Any) -> Dict[str, Any]:
    """Keras 3 writes its operations into an .h5 file, and does not look for them on reading."""
    kinds = keras.Operation.__subclasses__()
    own = (kind for kind in kinds if kind.__module__.startswith("keras.src.ops."))
    return {kind.__name__: kind for kind in own if not hasattr(keras.layers, kind.__name__)}


def _is_alias(name: str, objects: Dict[str, Any]) -> bool:
    """Whether it is "package>Name", as Keras calls a Name that was registered."""
    return ">" in name and name not in objects and name.split(">")[-1] in objects


def _words(item: Any) -> Iterator[str]:
    if isinstance(item, str):
        yield item
    elif isinstance(item, (dict, list)):
        for value in item.values() if isinstance(item, dict) else item:
            yield from _words(value)
