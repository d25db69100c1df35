"""Finding the models under a folder, each once."""

from __future__ import annotations

import os
import re
from pathlib import Path

from graphcheck.errors import InputError
from graphcheck.formats import checkpoint_paths, content, foreign, problems
from graphcheck.formats.content import CheckpointTable, Proto
from graphcheck.formats.foreign import Foreign
from graphcheck.schema import CheckpointState, MetaGraphDef

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_SAVED_MODEL_FOLDERS = {"variables", "assets", "assets.extra", "debug"}
_NOT_SOURCES = {"node_modules", "__pycache__", "site-packages", "__MACOSX"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_COMPANIONS = {"fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb"}
# A file that cannot speak for itself is taken for a broken model if it is named like one.
_MODEL_NAME = r"(?i)\.(pb|pbtxt|graphdef|h5|hdf5|keras|ckpt(-\d+)?)(\.gz)?$"
_NOT_MODEL_NAME = r"(?i)label|^(config|pipeline|projector_config)\.pbtxt$"


def saved_model_file(folder: Path) -> Path | None:
    return next((folder / n for n in _SAVED_MODEL_FILES if os.path.lexists(folder / n)), None)


def find_models(folder: str | Path, *, most_depth: int | None = None) -> list[Path]:
    """Paths that `load_model` takes. Broken models are among them, so that they are reported."""
    found = []
    seen = set()
    pending = [(Path(folder), 0)]
    while pending:
        current, depth = pending.pop()
        try:
            if (real := os.path.realpath(current)) in seen:
                continue
            seen.add(real)
            names = sorted(os.listdir(current))
            if depth and not _ENVIRONMENT_MARKS.isdisjoint(names):
                continue
            found += models_directly_in(current)
            passed_over = _NOT_SOURCES | (
                _SAVED_MODEL_FOLDERS if saved_model_file(current) else set()
            )
            if depth != most_depth:
                inner = [current / n for n in names if n[0] != "." and n not in passed_over]
                pending += [(path, depth + 1) for path in reversed(inner) if path.is_dir()]
        except OSError as error:
            if not depth:
                raise problems.unreadable(str(current), error) from None
            found.append(current)
    return sorted(found)


def models_directly_in(folder: Path) -> list[Path]:
    found = [folder] if saved_model_file(folder) else []
    files = [
        folder / name
        for name in checkpoint_paths.names_in(folder)
        if name[0] != "." and name not in _COMPANIONS and name not in _SAVED_MODEL_FILES
    ]
    kinds = {path: _kind(path) for path in files if not path.is_dir()}
    prefixes = {
        checkpoint_paths.prefix_of(path) for path, kind in kinds.items() if _is_member(path, kind)
    }
    for path, kind in kinds.items():
        if checkpoint_paths.prefix_of(path) not in prefixes and _is_model(path, kind):
            found.append(path)
    for prefix in prefixes:
        meta = checkpoint_paths.with_ending(prefix, ".meta")
        found.append(
            prefix
            if checkpoint_paths.weights_file(prefix) or meta in kinds
            else next(path for path in kinds if checkpoint_paths.prefix_of(path) == prefix)
        )
    return sorted(found)


def is_model_file(path: Path) -> bool:
    """Whether a file that a pattern matched is a model, a part of one, or a broken one."""
    kind = _kind(path)
    return path.name not in _COMPANIONS and (_is_member(path, kind) or _is_model(path, kind))


def _kind(path: Path) -> content.Kind | None:
    """None for a file that is too broken to say."""
    if checkpoint_paths.is_data_shard(path):
        return CheckpointTable()
    if path.exists() and not path.is_file():
        return Foreign("a device or a pipe")
    try:
        with content.opened(path) as file:
            return file.kind
    except InputError:
        return None


def _is_broken(kind: content.Kind | None) -> bool:
    return kind is None or kind is foreign.UNKNOWN or (isinstance(kind, Foreign) and kind.stands_in)


def _is_member(path: Path, kind: content.Kind | None) -> bool:
    """Whether a file belongs to a checkpoint."""
    if isinstance(kind, CheckpointTable):
        return path.suffix not in (".ldb", ".sst")  # LevelDB's own tables
    if path.suffix not in (".meta", ".index") or not _is_broken(kind):
        return False
    return kind is foreign.LFS_POINTER or ".ckpt" in path.name


def _is_model(path: Path, kind: content.Kind | None) -> bool:
    if isinstance(kind, Proto):
        if kind.message_type is MetaGraphDef and path.suffix == ".meta":
            # The graph of a run's later checkpoints is checked with them.
            return not checkpoint_paths.same_run(checkpoint_paths.prefix_of(path), ".index")
        return kind.message_type is not CheckpointState
    if _is_broken(kind):
        return bool(re.search(_MODEL_NAME, path.name)) and not re.search(_NOT_MODEL_NAME, path.name)
    return not isinstance(kind, Foreign | CheckpointTable)
