"""From whatever a person passes to a `Model`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from graphcheck import limits
from graphcheck.errors import InputError, UsageError
from graphcheck.formats import checkpoint_index, content, foreign, problems, saved_models, textual
from graphcheck.formats import checkpoint_paths as paths
from graphcheck.formats.content import CheckpointList, CheckpointTable, Content, Proto
from graphcheck.formats.keras import names as keras_names
from graphcheck.formats.keras.file import KerasFile
from graphcheck.formats.model import Checkpoint, Model
from graphcheck.schema import MetaGraphDef, SavedModel
from graphcheck.text import did_you_mean, listing

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_STATE_BYTES = 2**20


def load_model(
    path: str | Path,
    *,
    weights: bool = False,
    tags: Sequence[str] | None = None,
    graph: str | Path | None = None,
) -> Model:
    """Read a model of any format; "-" is standard input.

    Without `weights`, big tensors may be stepped over. `tags` chooses among a SavedModel's
    MetaGraphs. `graph` is the GraphDef or MetaGraph to use with a checkpoint's weights.
    The files of a model from an archive last only as long as the caller's `scratch` block.
    """
    name = os.fspath(path)
    if not name or "\0" in name:
        raise InputError(f"{name!r} is not a path.", problems.WHAT_IS_READ)
    if re.match(r"[a-z][a-z0-9]+://", name):
        raise InputError(f"{name} is not a local path.", "Download the model and pass the copy.")
    try:
        return _load(name, weights, tags, graph)
    except InputError:
        # Only now, so that no other model pays for the question.
        from graphcheck.formats import archived_models, archives
        from graphcheck.formats.scratch import scratch

        inside = archives.split(Path(name))
        if inside is None:
            raise
    with scratch() as place:
        if graph is not None and (graph_inside := archives.split(Path(graph))):
            graph = archives.unpacked(graph_inside[0], place) / graph_inside[1]
        return archived_models.load(
            *inside,
            read=lambda member: _load(str(member), weights, tags, graph),
            peek=lambda member: _load(str(member), False, None, None),
        )


def _load(name: str, weights: bool, tags: Sequence[str] | None, graph: str | Path | None) -> Model:
    loader = _Loader(weights, tags, None if graph is None else Path(graph))
    try:
        model = loader.file(None) if name == "-" else loader.anything(Path(name))
        model.members = tuple(dict.fromkeys(file for file in model.members if file.is_file()))
        model.size_bytes = sum(file.stat().st_size for file in model.members) or model.size_bytes
    except OSError as error:
        raise problems.unreadable(name, error) from None
    if graph is not None and model.format != "checkpoint":
        raise UsageError(f"A separate graph goes with a checkpoint, and {name} is not one.")
    if tags and model.saved_model is None:
        raise UsageError(f"Tags choose a graph within a SavedModel, and {name} is not one.")
    model.path = name
    return model


class _Loader:
    def __init__(self, weights: bool, tags: Sequence[str] | None, graph: Path | None) -> None:
        self._weights, self._tags, self._graph = weights, tags, graph
        self._folders: set[str] = set()

    def anything(self, path: Path) -> Model:
        if self._means_checkpoint(path):
            return self._checkpoint(path if paths.has_index(path) else paths.prefix_of(path))
        if keras_names.folder_of(path) or keras_names.index_of(path):
            return _keras_model(path)
        if path.is_dir():
            return self._folder(path)
        if not path.exists():
            raise _not_found(path)
        return self.file(path)

    def _means_checkpoint(self, path: Path) -> bool:
        """Whether `path` is a prefix, or a file of a checkpoint that does not show by content."""
        if path.is_dir():
            return paths.has_index(path) and not saved_models.is_one(path)
        if not path.exists():
            is_pattern = "-?????-of-" in path.name and paths.exists(paths.prefix_of(path))
            return is_pattern or paths.exists(path)
        if paths.is_data_shard(path):
            return True
        if paths.ending_of(path) == ".meta":
            return self._graph is not None
        has_meta = paths.with_ending(paths.prefix_of(path), ".meta").exists()
        if paths.ending_of(path) == ".index" or has_meta or paths.has_index(path):
            return not isinstance(content.kind_of(path), Proto | KerasFile | CheckpointList)
        return False

    def _folder(self, folder: Path) -> Model:
        from graphcheck.formats.folders import model_in

        if os.path.realpath(folder) in self._folders:
            raise InputError(f"{folder} is a link to a folder that holds it.", "Mend the link.")
        self._folders.add(os.path.realpath(folder))
        chosen, notes = model_in(folder)
        model = self.anything(chosen)
        if chosen.name in saved_models.GRAPH_FILES and model.saved_model is None:
            notes.append(f"{chosen} is no SavedModel, so TensorFlow cannot load the folder as one.")
        model.notes[:0] = notes
        return model

    def file(self, path: Path | None) -> Model:
        with content.opened(path) as file:
            if path is not None and not file.is_copy:
                if isinstance(file.kind, KerasFile) or file.kind is foreign.KERAS_ARCHITECTURE:
                    return _keras_model(path, file.kind)
                if isinstance(file.kind, CheckpointTable):
                    return self._checkpoint(paths.prefix_of(path))
                if isinstance(file.kind, CheckpointList):
                    return self._latest_checkpoint(file, path)
            model = self._graph_in(file, path)
        if path is not None and model.saved_model is not None:
            model.members += tuple(saved_models.other_files(path.parent))
            if stored := paths.weights_file(saved_models.variables_prefix(path.parent)):
                _attach(model, checkpoint_index.read(stored), stored)
        elif path is not None and model.meta is not None and paths.ending_of(path) == ".meta":
            _add_weights_of_meta(model, paths.prefix_of(path))
        return model

    def _latest_checkpoint(self, file: Content, path: Path) -> Model:
        from graphcheck.formats.checkpoint_state import latest_prefix

        text = textual.decode(file.source.read(0, _STATE_BYTES), file.name)
        prefix, notes = latest_prefix(text, path)
        model = self._checkpoint(prefix)
        model.notes[:0] = notes
        model.members += (path,)
        return model

    def _checkpoint(self, prefix: Path) -> Model:
        meta = paths.with_ending(prefix, ".meta")
        stored = paths.weights_file(prefix)
        if stored is None:
            if meta.is_file() and self._graph is None:
                return self.file(meta)
            raise InputError(
                f"The checkpoint {prefix} has no index: {prefix}.index is missing.",
                "Copy it from where the checkpoint was saved; the data cannot be read without it.",
            )
        if self._graph is None and prefix.name == prefix.absolute().parent.name == "variables":
            owner = saved_models.graph_file(Path(os.path.normpath(prefix.parent / "..")))
            if owner and isinstance(content.kind_of(owner), Proto):
                return self.file(owner)
        checkpoint = checkpoint_index.read(stored)
        graph = self._graph or paths.graph_for(prefix, _OBJECT_GRAPH_KEY in checkpoint.tensors)
        if graph is None:
            if checkpoint.damage and not checkpoint.tensors:
                raise InputError(checkpoint.damage[0], problems.FETCH_AGAIN)
            model = Model(str(prefix), "weights-only", folder=prefix.parent)
        else:
            if not graph.exists():
                raise _not_found(graph)
            with content.opened(graph) as file:
                model = self._graph_in(file, graph)
            model.format, model.folder, model.saved_model = "checkpoint", prefix.parent, None
            if graph not in (meta, self._graph):
                model.notes.append(f"{meta.name} is missing; the graph is that of {graph.name}.")
        _attach(model, checkpoint, stored)
        return model

    def _graph_in(self, file: Content, path: Path | None) -> Model:
        parsed = file.parse(weights=self._weights)
        model = Model(
            file.name,
            "graphdef-text" if parsed.is_text else "graphdef",
            file=path,
            folder=path and path.parent,
            members=(path,) if path else (),
            size_bytes=file.source.size,
            weights_skipped=parsed.weights_skipped,
            dropped_fields=parsed.dropped_fields,
            notes=list(parsed.notes),
        )
        if isinstance(parsed.message, SavedModel):
            model.format, model.saved_model = "saved-model", parsed.message
            model.meta, notes = saved_models.choose_meta_graph(
                parsed.message, self._tags, file.name
            )
            model.notes += notes
        elif isinstance(parsed.message, MetaGraphDef):
            model.format, model.meta = "metagraph", parsed.message
        graph = model.graph = parsed.message if model.meta is None else model.meta.graph_def
        count = len(graph.node) + sum(len(f.node_def) for f in graph.library.function)
        if count > limits.NODES:
            raise problems.too_many_nodes(file.name)
        if not count:
            raise InputError(
                f"{file.name} holds an empty graph, or is truncated.",
                "Copy it again, or check that the graph was built before it was saved.",
            )
        return model


def _keras_model(path: Path, kind: content.Kind | None = None) -> Model:
    from graphcheck.formats.keras_model import keras_model

    return keras_model(path, kind)


def _attach(model: Model, checkpoint: Checkpoint, stored: Path) -> None:
    model.checkpoint = checkpoint
    model.members += (stored, *checkpoint.shards, stored.with_name(paths.STATE_FILE))


def _add_weights_of_meta(model: Model, prefix: Path) -> None:
    stored = paths.weights_file(prefix)
    # A run often writes its graph once, and then weights alone at each step.
    if stored is None and paths.run_and_step(prefix)[1] < 0:
        stored = next(reversed(paths.same_run(prefix, ".index")), None)
        if stored:
            model.notes.append(f"The weights are those of {stored.name}, the run's latest.")
    if stored is None:
        model.notes.append(f"There are no weights beside it: {prefix.name}.index is missing.")
    else:
        model.format = "checkpoint"
        _attach(model, checkpoint_index.read(stored), stored)


def _not_found(path: Path) -> InputError:
    if path.is_symlink():
        return InputError(
            f"{path} is a link to {os.readlink(path)}, which does not exist.",
            "Fetch that file, or mend the link.",
        )
    if steps := paths.same_run(path, ".index"):
        names = listing(str(paths.prefix_of(step)) for step in reversed(steps))
        return InputError(f"{path} does not exist.", f"Pass a checkpoint that does: {names}.")
    hint = did_you_mean(path.name, paths.names_in(path.parent))
    return InputError(f"{path} does not exist.", hint or "Check the path.")
