"""The files of a SavedModel's folder."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from graphcheck.formats.model import Model
from graphcheck.formats.write.checkpoint_index import decompress_index
from graphcheck.ir.read import short_name
from graphcheck.results.export import Port
from graphcheck.schema import GraphDef, MetaGraphDef, SavedModel

COPIED_FOLDERS = ("variables", "assets", "assets.extra")  # whatever the source has in them


def copy_data(model: Model, folder: Path) -> None:
    """Make `folder`, with the weights and assets of the SavedModel `model`."""
    assert model.folder
    (folder / "variables").mkdir(parents=True)
    for part in COPIED_FOLDERS:
        for file in (model.folder / part).rglob("*"):
            if file.is_file():
                copy = folder / file.relative_to(model.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    if model.checkpoint and model.checkpoint.version == 2:
        decompress_index(folder / "variables" / "variables.index")


def copy_companions(model: Model, meta: MetaGraphDef, folder: Path) -> None:
    """Those that are true of `meta`. fingerprint.pb never is, as it sums up the graph as it was."""
    assert model.folder and model.meta
    companions = {
        "tfhub_module.pb": meta.meta_info_def.tags == model.meta.meta_info_def.tags,  # implies them
        "keras_metadata.pb": meta.HasField("object_graph_def"),
    }
    for name, is_of_use in companions.items():
        (folder / name).unlink(missing_ok=True)
        if is_of_use and (model.folder / name).is_file():
            shutil.copyfile(model.folder / name, folder / name)


def write_proto(folder: Path, meta: MetaGraphDef, graph: GraphDef) -> None:
    saved = SavedModel(saved_model_schema_version=1, meta_graphs=[meta])
    saved.meta_graphs[0].graph_def.CopyFrom(graph)
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString(deterministic=True))


def signature_keys(ports: Sequence[Port]) -> list[str]:
    """The source's own keys where it had some, else the nodes' names as identifiers."""
    keys: list[str] = []
    for port in ports:
        key = "".join(c if c.isascii() and c.isalnum() else "_" for c in short_name(port.source))
        key = key if key[:1].isalpha() else f"tensor_{key}"
        while key in keys:
            key += "_"
        keys.append(key)
    return keys
