"""From whatever a person passes to a `Model`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphcheck import limits
from graphcheck.errors import InputError, UsageError
from graphcheck.formats import checkpoint_index, checkpoint_paths, content, problems
from graphcheck.formats.content import CheckpointTable
from graphcheck.formats.model import Checkpoint, KerasFile, Model
from graphcheck.formats.parsed import Parsed
from graphcheck.schema import CheckpointState, GraphDef, MetaGraphDef, SavedModel
from graphcheck.text import did_you_mean, listing

_ESTIMATOR_GRAPH = "graph.pbtxt"
_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def load_model(
    path: str | Path,
    *,
    weights: bool = False,
    tags: Sequence[str] | None = None,
    graph: str | Path | None = None,
) -> Model:
    """Read a model of any format; "-" is standard input.

    Without `weights`, big tensors may be stepped over. `tags` chooses among a SavedModel's
    MetaGraphs. `graph` is the GraphDef or MetaGraph for a checkpoint that has no .meta file.
    """
    name = os.fspath(path)
    if not name or "\0" in name:
        raise InputError(f"{name!r} is not a path.", problems.WHAT_IS_READ)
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


@dataclass
class _Loader:
    weights: bool
    tags: Sequence[str] | None
    graph: Path | None

    def anything(self, path: Path) -> Model:
        prefix = checkpoint_paths.prefix_of(path)
        if path.is_dir() and not checkpoint_paths.with_ending(path, ".index").is_file():
            from graphcheck.formats import discovery, folders

            chosen, notes = folders.model_in(path)
            model = self.anything(chosen)
            if chosen == discovery.saved_model_file(path) and model.saved_model is None:
                notes.append(f"{chosen} is not a SavedModel, so TensorFlow cannot load it as one.")
            model.notes[:0] = notes
            return model
        if checkpoint_paths.is_data_shard(path) or (path.suffix == ".index" and path.exists()):
            if path.suffix != ".index" or self._is_index(path):
                return self.checkpoint(prefix)
        elif path.name and checkpoint_paths.with_ending(path, ".index").is_file():
            return self.checkpoint(path)
        if os.path.exists(path):
            return self.file(path)
        if checkpoint_paths.exists(path):
            return self.checkpoint(path)
        if "?????" in path.name and checkpoint_paths.exists(prefix):
            return self.checkpoint(prefix)
        raise _not_found(path)

    @staticmethod
    def _is_index(path: Path) -> bool:
        with content.opened(path) as file:
            return not isinstance(file.kind, content.Proto | KerasFile)

    def file(self, path: Path | None) -> Model:
        with content.opened(path) as file:
            if path is not None and not file.is_copy:
                if isinstance(file.kind, KerasFile):
                    return Model("", "keras", None, path, path.parent, (path,), keras=file.kind)
                if isinstance(file.kind, CheckpointTable):
                    if checkpoint_index.version_of(file.source, file.name) == 2:
                        raise InputError(
                            f"{path} is a checkpoint's index under another name.",
                            "Name it PREFIX.index, beside PREFIX.data-00000-of-00001.",
                        )
                    return self.checkpoint(checkpoint_paths.prefix_of(path))
                if file.kind is content.foreign.UNKNOWN and _has_meta(path):
                    return self.checkpoint(checkpoint_paths.prefix_of(path))
            parsed, size = file.parse(weights=self.weights), file.source.size
        if isinstance(parsed.message, CheckpointState):
            state_file = path or Path(checkpoint_paths.STATE_FILE)
            prefix, notes = checkpoint_paths.prefix_from_state(parsed.message, state_file)
            model = self.checkpoint(prefix)
            model.notes[:0] = notes
            model.members += (state_file,)
            return model
        model = self._model_of(parsed, path)
        model.size_bytes = size
        if path is not None and model.saved_model is not None:
            _add_saved_model_files(model, path.parent)
        elif path is not None and model.meta is not None and path.suffix == ".meta":
            _add_weights_of_meta(model, path)
        return model

    def checkpoint(self, prefix: Path) -> Model:
        meta = checkpoint_paths.with_ending(prefix, ".meta")
        stored = checkpoint_paths.weights_file(prefix)
        if stored is None:
            if meta.is_file() and self.graph is None:
                return self.file(meta)
            raise InputError(
                f"The checkpoint {prefix} has no index: {prefix}.index is missing.",
                "Copy it from where the checkpoint was saved; the data cannot be read without it.",
            )
        if self.graph is None and prefix.parts[-2:] == ("variables", "variables"):
            from graphcheck.formats.discovery import saved_model_file

            if owner := saved_model_file(prefix.parent.parent):
                return self.file(owner)
        checkpoint = _read_checkpoint(stored)
        graph, notes = (self.graph, []) if self.graph else _graph_for(prefix, checkpoint)
        if graph is None:
            if checkpoint.damage and not checkpoint.tensors:
                raise InputError(checkpoint.damage[0], problems.FETCH_AGAIN)
            model = Model("", "weights-only", folder=prefix.parent)
        else:
            if not graph.exists():
                raise _not_found(graph)
            with content.opened(graph) as file:
                model = self._model_of(file.parse(weights=self.weights), graph)
            model.format, model.folder, model.saved_model = "checkpoint", prefix.parent, None
        model.notes += notes
        _attach(model, checkpoint, stored)
        return model

    def _model_of(self, parsed: Parsed, path: Path | None) -> Model:
        name, message = content.STDIN_NAME if path is None else str(path), parsed.message
        model = Model(
            name,
            "graphdef-text" if parsed.is_text else "graphdef",
            file=path,
            folder=path and path.parent,
            members=(path,) if path else (),
            weights_skipped=parsed.weights_skipped,
            dropped_fields=parsed.dropped_fields,
            notes=parsed.notes,
        )
        if isinstance(message, SavedModel):
            model.format, model.saved_model = "saved-model", message
            model.meta = _choose_meta_graph(message, self.tags, model)
        elif isinstance(message, MetaGraphDef):
            model.format, model.meta = "metagraph", message
        elif not isinstance(message, GraphDef):
            raise InputError(f"{name} is a `checkpoint` file, where a graph was expected.")
        graph = model.graph = message if model.meta is None else model.meta.graph_def
        count = len(graph.node) + sum(len(f.node_def) for f in graph.library.function)
        if count > limits.NODES:
            raise problems.too_many_nodes(name)
        if not count:
            raise InputError(f"{name} holds an empty graph, or is truncated.", problems.FETCH_AGAIN)
        return model


def _has_meta(path: Path) -> bool:
    return (
        checkpoint_paths.with_ending(checkpoint_paths.prefix_of(path), ".meta").is_file()
        and path.suffix != ".meta"
    )


def _read_checkpoint(stored: Path) -> Checkpoint:
    is_v2 = stored.name.endswith(".index")
    return checkpoint_index.read_v2(stored) if is_v2 else checkpoint_index.read_v1(stored)


def _attach(model: Model, checkpoint: Checkpoint, stored: Path) -> None:
    model.checkpoint = checkpoint
    model.members += (stored, *checkpoint.shards, stored.with_name(checkpoint_paths.STATE_FILE))


def _graph_for(prefix: Path, checkpoint: Checkpoint) -> tuple[Path | None, list[str]]:
    meta = checkpoint_paths.with_ending(prefix, ".meta")
    if os.path.lexists(meta):
        return meta, []
    others = checkpoint_paths.same_run(prefix, ".meta")[-1:]
    if _OBJECT_GRAPH_KEY not in checkpoint.tensors:
        others.append(prefix.with_name(_ESTIMATOR_GRAPH))
    for other in others:
        if other.is_file():
            return other, [f"{meta.name} is missing, so the graph was read from {other.name}."]
    return None, []


def _add_weights_of_meta(model: Model, meta: Path) -> None:
    prefix = checkpoint_paths.prefix_of(meta)
    stored = checkpoint_paths.weights_file(prefix)
    # A run often writes its graph once, and then weights alone at each step.
    if stored is None and checkpoint_paths.run_and_step(prefix)[1] < 0:
        for stored in checkpoint_paths.same_run(prefix, ".index")[-1:]:
            model.notes.append(f"The weights were read from {stored.name}, the run's latest.")
    if stored is None:
        model.notes.append(f"There are no weights beside it: {prefix.name}.index is missing.")
    else:
        model.format = "checkpoint"
        _attach(model, _read_checkpoint(stored), stored)


def _add_saved_model_files(model: Model, folder: Path) -> None:
    if stored := checkpoint_paths.weights_file(folder / "variables" / "variables"):
        _attach(model, _read_checkpoint(stored), stored)
    for name in ("assets", "assets.extra", "variables"):
        for parent, _, files in os.walk(folder / name):
            model.members += tuple(Path(parent, file) for file in sorted(files))
    companions = ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb")
    model.members += tuple(folder / name for name in companions)


def _choose_meta_graph(saved: SavedModel, tags: Sequence[str] | None, model: Model) -> MetaGraphDef:
    metas = list(saved.meta_graphs)
    if not metas:
        raise InputError(f"{model.path} is a SavedModel with no graph.", problems.FETCH_AGAIN)
    tag_sets = [set(meta.meta_info_def.tags) for meta in metas]
    labels = ["{" + ",".join(sorted(tag_set)) + "}" for tag_set in tag_sets]
    if tags:
        wanted = {
            tag.strip()
            for text in ([tags] if isinstance(tags, str) else tags)
            for tag in text.split(",")
        }
        if wanted not in tag_sets:
            raise UsageError(
                f"{model.path} has no graph tagged {','.join(sorted(wanted))}.",
                f"Its tag sets are {listing(labels)}.",
            )
        return metas[tag_sets.index(wanted)]
    best = min(range(len(metas)), key=lambda i: ("serve" not in tag_sets[i], len(tag_sets[i])))
    if len(metas) > 1:
        model.notes.append(f"Of the graphs tagged {listing(labels)}, {labels[best]} was read.")
    return metas[best]


def _not_found(path: Path) -> InputError:
    if path.is_symlink():
        return InputError(
            f"{path} is a link to {os.readlink(path)}, which does not exist.",
            "Fetch that file, or mend the link.",
        )
    if "://" in str(path) or path.parts[0] in ("http:", "https:", "gs:", "s3:", "hdfs:"):
        return InputError(f"{path} is not a local path.", "Download the model and pass the copy.")
    steps = checkpoint_paths.same_run(path, ".index")
    if steps:
        names = listing(str(checkpoint_paths.prefix_of(step)) for step in reversed(steps))
        return InputError(f"{path} does not exist.", f"Pass a checkpoint with its step: {names}.")
    hint = did_you_mean(path.name, checkpoint_paths.names_in(path.parent))
    return InputError(f"{path} does not exist.", hint or "Check the path.")
