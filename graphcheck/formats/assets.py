"""Whether the files that a SavedModel declares, such as vocabularies, came along with it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from graphcheck.formats import foreign
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import assets_of

_POINTER_BYTES = 1024


def is_inside(path: Path, folder: Path | None) -> bool:
    """Whether `path` is in `folder`, once every link is followed."""
    if folder is None or "\0" in str(path):
        return False
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def is_lfs_pointer(data: bytes) -> bool:
    is_short = len(data) < _POINTER_BYTES
    return is_short and foreign.by_text(data.decode(errors="replace")) is foreign.LFS_POINTER


def file_damage(model: Model) -> list[str]:
    """A sentence for each shard of weights, and each asset, that did not come along whole."""
    return [*(model.checkpoint.damage if model.checkpoint else ()), *asset_damage(model)]


def asset_damage(model: Model) -> list[str]:
    """A sentence for each that is missing or a pointer."""
    if model.format != "saved-model" or model.folder is None:
        return []
    damage = []
    for name in assets_of(model.meta).values():
        path = model.folder / "assets" / name
        if not is_inside(path, model.folder):
            continue  # the name is the model's, and may not be used to look at the host
        if not os.path.exists(path):
            damage.append(f"{path} is missing.")
        elif os.path.isfile(path):
            with suppress(OSError), path.open("rb") as file:
                if is_lfs_pointer(file.read(_POINTER_BYTES)):
                    damage.append(str(foreign.LFS_POINTER.error(str(path))))
    return damage
