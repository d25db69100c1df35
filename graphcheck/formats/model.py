"""What a model file holds, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from graphcheck.formats.keras.file import KerasFile
from graphcheck.results.inspection import Shape
from graphcheck.schema import GraphDef, MetaGraphDef, SavedModel

Format = Literal[
    "graphdef", "graphdef-text", "metagraph", "checkpoint", "saved-model", "weights-only", "keras"
]


class StoredTensor(NamedTuple):
    dtype: int
    shape: Shape
    size_bytes: int


class Checkpoint(NamedTuple):
    prefix: Path  # what TensorFlow's restore takes; a pattern for a sharded V1 checkpoint
    version: Literal[1, 2]
    tensors: dict[str, StoredTensor]  # by key; a partitioned variable appears once, whole
    shards: tuple[Path, ...]  # every data file that the index calls for
    damage: tuple[str, ...] = ()  # a sentence for each shard that is missing or cut short


@dataclass
class Model:
    """Each field is set only for the formats that have such a thing."""

    path: str  # as the user gave it; "-" for standard input
    format: Format
    graph: GraphDef | None = None  # None for "weights-only" and "keras"
    file: Path | None = None  # the file that holds the graph, or the Keras weights, or their folder
    folder: Path | None = None  # the model's own folder; reads outside it are host access
    members: tuple[Path, ...] = ()  # every file of the model: none may be written over
    size_bytes: int = 0
    meta: MetaGraphDef | None = None  # the chosen MetaGraph; `graph` is its graph_def
    saved_model: SavedModel | None = None
    checkpoint: Checkpoint | None = None  # a SavedModel's variables too
    keras: KerasFile | None = None
    weights_skipped: bool = False  # big tensors hold only `graphcheck_skipped_bytes`
    dropped_fields: tuple[str, ...] = ()  # in a text file but not in the schema, so not in `graph`
    notes: list[str] = field(default_factory=list)

    @property
    def has_objects(self) -> bool:
        """Whether it holds the Python objects that `tf.saved_model.load` rebuilds."""
        return self.meta is not None and self.meta.HasField("object_graph_def")
