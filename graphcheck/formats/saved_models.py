"""A SavedModel's folder, and the choice among its MetaGraphs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from graphcheck.errors import InputError, UsageError
from graphcheck.formats.problems import FETCH_AGAIN
from graphcheck.schema import MetaGraphDef, SavedModel
from graphcheck.text import listing

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
COMPANIONS = ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb")
FOLDERS = ("variables", "assets", "assets.extra", "debug")


def graph_file(folder: Path) -> Path | None:
    return next((folder / name for name in GRAPH_FILES if os.path.lexists(folder / name)), None)


def variables_prefix(folder: Path) -> Path:
    return folder / "variables" / "variables"


def is_one(folder: Path) -> bool:
    """Whether a folder is laid out as a SavedModel, even one that lost its graph."""
    return bool(graph_file(folder)) or os.path.exists(f"{variables_prefix(folder)}.index")


def other_files(folder: Path) -> list[Path]:
    files = [folder / name for name in COMPANIONS]
    for name in FOLDERS:
        for parent, _, names in os.walk(folder / name):
            files += [Path(parent, file) for file in sorted(names)]
    return files


def choose_meta_graph(
    saved: SavedModel, tags: Sequence[str] | None, name: str
) -> tuple[MetaGraphDef, list[str]]:
    """The graph with exactly these tags, else the plainest one for serving; and notes."""
    metas = saved.meta_graphs
    if not metas:
        raise InputError(f"{name} is a SavedModel with no graph, or is truncated.", FETCH_AGAIN)
    tag_sets = [set(meta.meta_info_def.tags) for meta in metas]
    labels = ["{" + ",".join(sorted(tag_set)) + "}" for tag_set in tag_sets]
    if tags:
        joined = tags if isinstance(tags, str) else ",".join(tags)
        wanted = {tag.strip() for tag in joined.split(",")} - {""}
        if wanted not in tag_sets:
            raise UsageError(
                f"{name} has no graph tagged {joined}.", f"Its tag sets are {listing(labels)}."
            )
        return metas[tag_sets.index(wanted)], []
    best = min(range(len(metas)), key=lambda i: ("serve" not in tag_sets[i], len(tag_sets[i])))
    notes = [f"Of the graphs tagged {listing(labels)}, {labels[best]} was read."]
    return metas[best], notes if len(metas) > 1 else []
