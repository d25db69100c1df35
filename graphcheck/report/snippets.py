"""Python that loads an export and runs it, as a user of its targets would write it."""

from __future__ import annotations

import keyword
import re

from graphcheck.results.export import Export, Port
from graphcheck.versions import KERAS, ONNX, RUNTIMES, split_name, version_key

_TAKEN = ("tf", "tf1", "keras", "graph_def", "session", "text_format", "open", "getattr", "model")
_MODULES = ("np", "onnxruntime")
_IMPORT = "import tensorflow as tf"


def snippet(export: Export) -> list[str]:
    """It expects a variable for each input, and leaves `outputs`."""
    required = [port for port in export.inputs if not port.optional]
    inputs = dict(zip(_variable_names(required), required, strict=True))
    if export.form == "keras":
        return _for_keras(export, inputs)
    if export.form in RUNTIMES:
        return _for_runtime(export, inputs)
    # A function cannot share the tables that another one fills, so those need a session.
    is_eager = all(version_key(target) >= (2, 0) for target in export.targets) and not export.init
    if is_eager and export.form != "saved-model":
        return _for_function(export, inputs)
    return (is_eager and _for_signature(export, inputs)) or _for_session(export, inputs)


def _for_keras(export: Export, inputs: dict[str, Port]) -> list[str]:
    is_apart = any(split_name(target)[0] == KERAS for target in export.targets)
    if export.takes_dict:
        fed = f"{{{', '.join(f'{port.name!a}: {name}' for name, port in inputs.items())}}}"
    else:
        fed = ", ".join(inputs) if len(inputs) == 1 else f"[{', '.join(inputs)}]"
    return [
        "import keras" if is_apart else "from tensorflow import keras",
        f"model = keras.models.load_model({export.output!a}, compile=False)",
        f"outputs = model.predict({fed})",
    ]


def _for_runtime(export: Export, inputs: dict[str, Port]) -> list[str]:
    def array(name: str, port: Port) -> str:
        return f"np.asarray({name}{'' if port.dtype == 'string' else f', {port.dtype!a}'})"

    feeds = ", ".join(f"{port.name!a}: {array(name, port)}" for name, port in inputs.items())
    if export.form == ONNX:
        return [
            "import numpy as np, onnxruntime",
            f"model = onnxruntime.InferenceSession({export.output!a})",
            f"outputs = model.run({[port.name for port in export.outputs]!a}, {{{feeds}}})",
        ]
    return [
        "import numpy as np",
        "from ai_edge_litert.interpreter import Interpreter",
        f"model = Interpreter({export.output!a}).get_signature_runner()",
        f"outputs = model(**{{{feeds}}})",
    ]


def _for_function(export: Export, inputs: dict[str, Port]) -> list[str]:
    feeds, fetches = ([port.name for port in ports] for ports in (inputs.values(), export.outputs))
    return [
        *_reading(export, "tf.compat.v1"),
        "model = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=''), [])",
        f"model = model.prune({feeds!a}, {fetches!a})",
        f"outputs = model({', '.join(_tensor(*item) for item in inputs.items())})",
    ]


def _for_signature(export: Export, inputs: dict[str, Port]) -> list[str]:
    """Nothing, if it is not certain by which keywords the signature is called."""
    from graphcheck.formats.write.saved_model import signature_keys

    keys = signature_keys(export.inputs)
    pairs = zip(keys, export.inputs, strict=True)
    if any(port.optional or (key != port.source and ":" not in port.source) for key, port in pairs):
        return []
    values = (_tensor(*item) for item in inputs.items())
    fed = ", ".join(f"{key!a}: {value}" for key, value in zip(keys, values, strict=True))
    return [
        _IMPORT,
        f"model = tf.saved_model.load({export.output!a}, {list(export.tags)!a})",
        f"outputs = model.signatures[{export.signature!a}](**{{{fed}}})",
    ]


def _for_session(export: Export, inputs: dict[str, Port]) -> list[str]:
    """This runs in any release."""
    session = "with tf1.Session(graph=tf1.Graph()) as session:"
    if export.form == "saved-model":
        load = f"tf1.saved_model.loader.load(session, {list(export.tags)!a}, {export.output!a})"
        lines = [_IMPORT, session, f"    {load}"]
    else:
        lines = [*_reading(export, "tf1"), session, "    tf1.import_graph_def(graph_def, name='')"]
        lines += [f"    session.run({name!a})" for name in export.init]
    lines.insert(1, "tf1 = getattr(getattr(tf, 'compat', tf), 'v1', tf)")
    feeds = ", ".join(f"{port.name!a}: {name}" for name, port in inputs.items())
    fetches = [port.name for port in export.outputs]
    return [*lines, f"    outputs = session.run({fetches!a}, {{{feeds}}})"]


def _reading(export: Export, v1: str) -> list[str]:
    if export.form == "pbtxt":
        parse = f"text_format.Parse(open({export.output!a}).read(), {v1}.GraphDef())"
        return [_IMPORT, "from google.protobuf import text_format", f"graph_def = {parse}"]
    return [_IMPORT, f"graph_def = {v1}.GraphDef.FromString(open({export.output!a}, 'rb').read())"]


def _tensor(name: str, port: Port) -> str:
    return f"tf.constant({name}, {port.dtype!a})"


def _variable_names(ports: list[Port]) -> list[str]:
    names: list[str] = []
    for port in ports:
        label = port.feature or port.source.removesuffix(":0")
        word = re.sub(r"[^a-z0-9]+", "_", label.split("/")[-1].lower())
        name = word if word[:1].isalpha() else f"input_{word}"
        while name in names or name in _TAKEN + _MODULES or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names
