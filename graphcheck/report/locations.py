"""The file to which a CI system should attach a model's findings."""

from __future__ import annotations

from pathlib import Path

from graphcheck.commands.gate.git import top_folder
from graphcheck.commands.gate.patterns import relative


def file_of(model_path: str) -> str:
    """A folder or a checkpoint's prefix is no file, so it stands for the one with the graph."""
    path = Path(model_path)
    graph_files = (path, path / "saved_model.pb", path / "saved_model.pbtxt", Path(f"{path}.meta"))
    file = next(filter(Path.is_file, (*graph_files, *path.parents)), path)  # last, its archive
    # Annotations are placed by their path in the repository, wherever the command ran.
    name = relative(file, top_folder(Path.cwd()) or Path.cwd())
    return file.resolve().as_posix() if name.startswith("../") else name
