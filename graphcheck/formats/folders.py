"""From a folder to the one model that it stands for."""

from __future__ import annotations

import os
from pathlib import Path

from graphcheck.errors import InputError
from graphcheck.formats import checkpoint_paths, discovery
from graphcheck.formats.problems import WHAT_IS_READ
from graphcheck.text import listing


def model_in(folder: Path) -> tuple[Path, list[str]]:
    """The file or checkpoint prefix to load, and notes on any choice that was made."""
    if file := discovery.saved_model_file(folder):
        return file, []
    versions = [
        folder / name
        for name in checkpoint_paths.names_in(folder)
        if name.isascii() and name.isdigit() and (folder / name).is_dir()
    ]
    if any(discovery.saved_model_file(version) for version in versions):
        latest = max(versions, key=lambda version: int(version.name))
        file, notes = model_in(latest)
        return file, [f"Read version {latest.name}, the highest of {len(versions)}.", *notes]
    if (state := folder / checkpoint_paths.STATE_FILE).is_file():
        return state, []
    found = discovery.models_directly_in(folder)
    if len(found) == 1:
        return found[0], []
    prefixes = [checkpoint_paths.prefix_of(path) for path in found]
    runs = {checkpoint_paths.run_and_step(prefix)[0] for prefix in prefixes}
    if len(runs) == 1 and all(checkpoint_paths.exists(prefix) for prefix in prefixes):
        latest = max(prefixes, key=checkpoint_paths.run_and_step)
        return latest, [f"Read {latest.name}, the latest of {len(found)} checkpoints."]
    raise _no_single_model(folder, found or discovery.find_models(folder, most_depth=3))


def _no_single_model(folder: Path, found: list[Path]) -> InputError:
    if (folder / "variables" / "variables.index").exists():
        return InputError(
            f"{folder} has a SavedModel's variables, but its saved_model.pb is missing.",
            "Copy the whole SavedModel again.",
        )
    if not found:
        return InputError(f"{folder} is a folder with no model in it.", WHAT_IS_READ)
    names = listing(os.fspath(path) for path in found)
    return InputError(f"{folder} is not itself a model.", f"Pass a model that it holds: {names}.")
