from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from graphcheck.checks.objection import Objection, findings_of
from graphcheck.checks.places import Place
from graphcheck.checks.rule import Rule
from graphcheck.checks.subject import Subject, same_for_all_targets
from graphcheck.formats.assets import is_inside
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import assets_of
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.read import node_name, read_graph
from graphcheck.ir.tensors import const_values
from graphcheck.results.inspection import Finding
from graphcheck.schema import GraphDef, MetaGraphDef
from graphcheck.targets.facts import newest_definition

_READS, _WRITES = "reads files", "writes files"
# Patterns for the names of ops, without an "Experimental" before them.
_EFFECTS = {
    "runs embedded code": """XlaCallModule XlaCustomCall.* TRTEngineOp CreateTRTResource(Handle)?
        RemoteFusedGraphExecute DatasetFromGraph""",
    "can end the process": "Abort",
    "reaches the network": """Rpc.* TryRpc.* .*DataService.* RegisterDataset.* Bigtable.* BigQuery.*
        GenerateBigQuery.* Kafka.* WriteKafka Kinesis.* Ignite.* Gcs.* DistributedSave.* IO>.*""",
    _WRITES: """WriteFile Save(V2|Slices)? MergeV2Checkpoints SaveDataset.* CreateSummary.*Writer
        DatasetToTFRecord Snapshot(?!$)(?!Dataset.*Reader).* CacheDataset.* PrintV2
        Debug(Identity|NanCount|NumericSummary).* FileSystemSetConfiguration SqlDataset
        SimpleML.*(Train|Feature).* DumpTensor CalibrationStatisticsSaver SaveIterator
        SerializeTRTResource DebugFileIdentity""",
    _READS: """ReadFile .*MatchingFiles.* ImmutableConst Restore(V2|Slice)? LoadAndRemapMatrix
        GenerateVocabRemapping InitializeTableFromTextFile(V2)? ReaderRead.* RecordInput
        TextLineDataset.* TFRecordDataset.* FixedLengthRecordDataset.* CSVDataset.* LMDBDataset.*
        LoadDataset.* SequenceFileDataset.* SnapshotDataset.*Reader Skipgram.*
        ListSnapshotChunksDataset SimpleMLLoadModelFromPath.* RestoreIterator InitializeTRTResource
        FixedUnigramCandidateSampler DecodeProtoV2 EncodeProto""",
}
# Ops that touch a file only if this attr names one.
_PATH_ATTRS = {
    "FixedUnigramCandidateSampler": "vocab_file",
    **dict.fromkeys(("DecodeProtoV2", "EncodeProto"), "descriptor_source"),
}
_PATH_INPUT = {
    **dict.fromkeys(("ReadFile", "Restore", "RestoreV2", "RestoreSlice", "TextLineDataset"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}
_STREAMS = (b"stdout", b"stderr", b"log(info)", b"log(warning)", b"log(error)")
_FIX = "If you trust the model, --allow-host-access lets graphcheck run it."


@same_for_all_targets
def check(subject: Subject) -> Iterator[Objection]:
    for node in _suspects(subject):
        if subject.place(node) is not Place.UNCALLED and not _is_own_saver(subject, node):
            yield _objection(node)


def host_access_findings(
    graph: GraphDef, fetches: Sequence[str], folder: Path | None, meta: MetaGraphDef | None = None
) -> list[Finding]:
    """What running `fetches` would do to the host. Any finding calls for --allow-host-access.

    With `meta`, its checkpoint path and its assets count as fed by the loader. Whatever is run
    must be among `fetches`: the restore op and the init ops too.
    """
    model = Model("", "graphdef", graph, folder=folder, meta=meta)
    subject = Subject(model, read_graph(graph, newest_definition), fetches)
    # A stateful node runs wherever its function does, and old releases run dead ones too.
    running = [node for node in subject.graph.main.nodes if subject.place(node).runs]
    reached = {*running, *(n for scope in walk.called(subject.graph, running) for n in scope.nodes)}
    return findings_of(
        RULE.id, (_objection(node) for node in _suspects(subject) if node in reached)
    )


@cache
def host_effect(op: str) -> str | None:
    name = op.removeprefix("Experimental")
    for effect, patterns in _EFFECTS.items():
        # Compiling them all would take a fiftieth of an inspection's time.
        likely = (each for each in patterns.split() if each.startswith((name[:3], ".")))
        if any(re.fullmatch(pattern, name) for pattern in likely):
            return effect
    return None


def _suspects(subject: Subject) -> Iterator[Node]:
    ops = (op for op in subject.sites if host_effect(op))
    return (node for node in subject.nodes_of(ops) if not _is_harmless(subject, node))


def _objection(node: Node) -> Objection:
    op = node.op
    return Objection("warning", "run", f"{op} {host_effect(op)}.", _FIX, [node], op)


def _is_harmless(subject: Subject, node: Node) -> bool:
    op = node.op
    if op == "PrintV2":
        return node.attr("output_stream").s in _STREAMS
    if op in _PATH_ATTRS:
        path = node.attr(_PATH_ATTRS[op]).s
        return not path or path.startswith((b"local://", b"bytes://"))
    if op.startswith("CacheDataset"):  # an empty name means memory
        sources = subject.origins.of(node, 1)
        return all(source and const_values(source.proto) == [b""] for source in sources)
    if op in _PATH_INPUT:
        sources = subject.origins.of(node, _PATH_INPUT[op], stored=True)
        return bool(sources) and all(s and _is_own_file(subject, s) for s in sources)
    return False


def _is_own_file(subject: Subject, source: Node) -> bool:
    meta, folder = subject.model.meta, subject.model.folder
    if meta is not None and not source.scope.name:
        if source.name == node_name(meta.saver_def.filename_tensor_name):
            return True
        asset = assets_of(meta).get(f"{source.name}:0")
        if asset is not None and folder is not None and subject.model.format != "checkpoint":
            return is_inside(folder / "assets" / asset, folder)
    values = const_values(source.proto)
    if not values or folder is None or not all(isinstance(value, bytes) for value in values):
        return False
    paths = [value.decode(errors="replace") for value in values]
    return all(_stays_inside(path, folder) for path in paths)


def _stays_inside(path: str, folder: Path) -> bool:
    if re.search(r"://|[*?\[\x00]", path):  # a remote file system, or a pattern
        return False
    # TensorFlow takes a relative path from the working directory.
    from_here = not os.path.lexists(path) or is_inside(Path(path), folder)
    return from_here and is_inside(folder / path, folder)


def _is_own_saver(subject: Subject, node: Node) -> bool:
    """A saver op that the outputs do not need, and whose path is the caller's to choose."""
    if node.op not in traits.SAVER_OPS or _serves_outputs(subject, node):
        return False
    behind = walk.needed([node.input(1 if node.op == "MergeV2Checkpoints" else 0)])
    texts = (text for source in behind for text in const_values(source.proto) or ())
    return not any(isinstance(t, bytes) and re.match(rb"/(?!part)|\.\.|\w:\\", t) for t in texts)


def _serves_outputs(subject: Subject, node: Node) -> bool:
    callers = walk.closure([node], lambda callee: subject.callers.get(callee.scope, ()))
    return not subject.needed_by_outputs.isdisjoint(callers)


RULE = Rule(
    "host-access",
    "execution",
    "The graph reads or writes files, reaches the network or runs embedded code.",
    """A graph is a program. This warning lists the ops with which it can touch the machine that
runs it. A model's own saver ops, and reads of files inside its own folder, are left out.

Plain `inspect` and `gate` never run a graph. `inspect --confirm`, `reexport` and `compare` refuse
to run a part that has such ops unless you pass `--allow-host-access`. This is a list of known ops
and not a sandbox: TensorFlow's kernels have had memory bugs, so run a hostile file only in
isolation.""",
    check,
)
