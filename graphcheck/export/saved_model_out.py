"""--to saved-model.

`downgrade` is the whole export for a SavedModel that stays one. `write_wrapped` writes a frozen
graph as a SavedModel.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from graphcheck.errors import InputError, UsageError
from graphcheck.export import saved_model_out_meta as metas
from graphcheck.export.result import Export, ExportRefusedError, Port
from graphcheck.export.saved_model_out_check import prove
from graphcheck.export.saved_model_out_index import decompress_index
from graphcheck.files import staged
from graphcheck.findings import Signature, TensorSpec
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import signatures_of
from graphcheck.graph.traverse import functions_by_name
from graphcheck.rewrites.changes import Blocker, Change
from graphcheck.rewrites.control.definitions import takes
from graphcheck.rewrites.engine import adapt
from graphcheck.rules.check import check_graph
from graphcheck.runtime.client import Worker
from graphcheck.schema import GraphDef, MetaGraphDef, SavedModel
from graphcheck.targets import catalog
from graphcheck.targets.target import Target
from graphcheck.targets.versions import line_of
from graphcheck.text import listing
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.releases import Workers
from graphcheck.verify.verification import Verification

# A SavedModel has variables and tables by design, and its loader sets them up.
_NOT_FOR_SAVED_MODELS = ("not-frozen", "uninitialized-table", "host-access")
_OBJECT_KINDS = (
    "user_object",
    "asset",
    "function",
    "variable",
    "bare_concrete_function",
    "constant",
    "resource",
)
_SIGNATURES_ONLY = (
    "Only the signatures were kept: tf.saved_model.load gives `.signatures`, "
    "but not the model's other functions and attributes."
)


@dataclass(frozen=True)
class _Carried:
    meta: MetaGraphDef
    tensors: list[str]  # that signatures and loaders use
    ops: list[str]
    changes: list[Change]
    blockers: list[Blocker]


def write_wrapped(
    folder: Path,
    graph: GraphDef,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    init: Sequence[str] = (),
) -> None:
    """Make `folder`, a SavedModel tagged "serve" whose "serving_default" has `signature_keys`."""
    specs = [
        {key: port.spec for key, port in zip(signature_keys(ports), ports, strict=True)}
        for ports in (inputs, outputs)
    ]
    (folder / "variables").mkdir(parents=True)
    _write_proto(folder, metas.wrapped(graph, specs[0], specs[1], init))


def signature_keys(ports: Sequence[Port]) -> list[str]:
    """The source's own keys where it had some, else the nodes' names as identifiers."""
    keys: list[str] = []
    for port in ports:
        name = port.source.removesuffix(":0")
        key = "".join(c if c.isascii() and c.isalnum() else "_" for c in name)
        key = key if key[:1].isalpha() else f"tensor_{key}"
        while key in keys:
            key += "_"
        keys.append(key)
    return keys


def downgrade(
    model: Model,
    destination: Path,
    targets: Sequence[Target],
    *,
    signature: str | None = None,
    options: VerifyOptions | None = None,
    allow_ops: Collection[str] = (),
    verify: bool = True,
    dry_run: bool = False,
    workers: Sequence[Worker] = (),
) -> Export:
    """Rewrite `model` for `targets`, keeping its variables, assets and signatures.

    `signature` keeps that one alone. The caller has checked that `destination` may be written.
    """
    assert model.meta and model.saved_model
    signatures = _signatures(model, signature)
    if model.checkpoint and model.checkpoint.damage:
        raise InputError(model.checkpoint.damage[0], "Fetch the whole SavedModel.")
    options = options or VerifyOptions()
    attempts = _attempts(model, signatures, targets, allow_ops)
    carried = next(attempts)
    why = "This was a dry run." if dry_run else "--no-verify was given."
    verification = Verification("skipped", reason=why)
    warnings: list[str] = []
    size = 0
    if not dry_run:
        with staged(destination) as folder, Workers(workers) as pool:
            _write(model, carried.meta, folder)
            if verify:
                verification, warnings = prove(model, folder, signatures, targets, options, pool)
            # Signatures alone may load where the objects do not. If neither does, keep the more.
            if warnings and (plainer := next(attempts, None)):
                _write(model, plainer.meta, folder)
                second, still = prove(model, folder, signatures, targets, options, pool)
                if still:
                    _write(model, carried.meta, folder)
                else:
                    carried, verification, warnings = plainer, second, []
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())

    if model.meta.HasField("object_graph_def") and not carried.meta.HasField("object_graph_def"):
        warnings.insert(0, _SIGNATURES_ONLY)
    if len(model.saved_model.meta_graphs) > 1:
        warnings.append("The graphs with other tags were left out.")
    main = signatures[0]
    return Export(
        source=model.path,
        output=str(destination),
        form="saved-model",
        written=not dry_run,
        targets=tuple(target.version for target in targets),
        inputs=_ports(main.inputs),
        outputs=_ports(main.outputs),
        init=(),
        changes=tuple(carried.changes),
        verification=verification,
        warnings=tuple(warnings),
        notes=(*model.notes, f"Signatures: {listing((s.key for s in signatures), 20)}."),
        size_bytes=size,
        signature=main.key,
        tags=tuple(model.meta.meta_info_def.tags),
    )


def _signatures(model: Model, wanted: str | None) -> list[Signature]:
    """Those to keep, the main one first."""
    found = signatures_of(model)
    if not found or (wanted is not None and wanted not in found):
        raise UsageError(
            f"{model.path} has no signature{f' {wanted!r}' if wanted else 's'}.",
            f"Choose one of {listing(found, 20)}." if found else "Name tensors with --outputs.",
        )
    keys = [wanted] if wanted else sorted(found, key=lambda key: key != metas.SIGNATURE)
    return [found[key] for key in keys]


def _attempts(
    model: Model,
    signatures: Sequence[Signature],
    targets: Sequence[Target],
    allow_ops: Collection[str],
) -> Iterator[_Carried]:
    """The model in the forms that the targets take, fullest first. Refuses if there is none."""
    assert model.meta
    has_objects = model.meta.HasField("object_graph_def")
    whole = _carry(model.meta, signatures, targets, allow_ops, whole=True)
    keeps_all = len(signatures) == len(signatures_of(model))
    fits = not whole.blockers and (not has_objects or (keeps_all and _objects_load(whole, targets)))
    if fits:
        yield whole
    if has_objects or not fits:
        plain = _carry(model.meta, signatures, targets, allow_ops, whole=False)
        if not plain.blockers:
            yield plain
        elif not fits:
            raise _refusal(plain, targets, _reachable(model.meta, plain, signatures, allow_ops))


def _reachable(
    source: MetaGraphDef,
    carried: _Carried,
    signatures: Sequence[Signature],
    allow_ops: Collection[str],
) -> list[str]:
    """The forecast takes variables for frozen, so its oldest releases are tried in earnest."""
    from graphcheck.rewrites.forecast import reachable_releases

    def is_blocked(version: str) -> bool:
        target = catalog.release(version)
        return bool(_carry(source, signatures, [target], allow_ops, whole=False).blockers)

    graph = carried.meta.graph_def
    likely = reachable_releases(
        graph, carried.tensors, init=carried.ops, allow_ops=allow_ops, has_values=True
    )
    return list(dropwhile(is_blocked, likely))


def _refusal(
    carried: _Carried, targets: Sequence[Target], reachable: Sequence[str]
) -> ExportRefusedError:
    versions = listing(target.version for target in targets)
    lines = [f"TensorFlow {versions} could not run the result, so nothing was written."]
    lines += [f"{b.reason.rstrip('.')} ({listing(b.nodes, 2)})." for b in carried.blockers]
    hints = [f"The oldest release that can be reached is {line_of(v)}." for v in reachable[:1]]
    hints.append("--signature keeps one signature alone; --outputs freezes the part that you need.")
    facts = {
        "blockers": [blocker.to_json() for blocker in carried.blockers],
        "oldest_reachable": reachable[0] if reachable else None,
        "reachable": list(reachable),
    }
    return ExportRefusedError("\n".join(lines), "\n".join(hints), facts)


def _carry(
    source: MetaGraphDef,
    signatures: Sequence[Signature],
    targets: Sequence[Target],
    allow_ops: Collection[str],
    whole: bool,
) -> _Carried:
    meta = MetaGraphDef()
    meta.CopyFrom(source)
    kept = {"__saved_model_init_op", *(signature.key for signature in signatures)}
    for key in set(meta.signature_def) - kept:
        del meta.signature_def[key]
    tensors, ops = metas.trim(meta, keeps_saving=whole)
    if not whole:
        metas.drop_objects(meta)
    work = adapt(meta.graph_def, targets, tensors, init=ops, allow_ops=allow_ops)
    metas.settle(meta)
    blockers = work.blockers or [
        Blocker(finding.op or finding.rule, finding.message, finding.nodes)
        for target in targets
        for finding in check_graph(meta.graph_def, target, tensors, init=ops, allow_ops=allow_ops)
        if finding.severity == "error" and finding.rule not in _NOT_FOR_SAVED_MODELS
    ]
    return _Carried(meta, tensors, ops, work.changes, blockers)


def _objects_load(carried: _Carried, targets: Sequence[Target]) -> bool:
    """Whether `tf.saved_model.load` can rebuild the objects: it imports every function."""
    objects = carried.meta.object_graph_def
    library = functions_by_name(carried.meta.graph_def)
    nodes = [n for function in library.values() for n in function.node_def if n.op not in library]
    has_old_kinds = all(node.WhichOneof("kind") in _OBJECT_KINDS for node in objects.nodes)
    return (
        set(objects.concrete_functions) <= set(library)
        and (has_old_kinds or not carried.changes)
        and all(takes(target, node) for target in targets for node in nodes)
    )


def _write(model: Model, meta: MetaGraphDef, folder: Path) -> None:
    import shutil

    assert model.folder and model.saved_model
    if not folder.exists():
        (folder / "variables").mkdir(parents=True)
        for part in ("variables", "assets", "assets.extra"):
            for file in (model.folder / part).rglob("*"):
                if file.is_file():
                    copy = folder / file.relative_to(model.folder)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        if model.checkpoint and model.checkpoint.version == 2:
            decompress_index(folder / "variables" / "variables.index")
    # fingerprint.pb is left behind, since it holds checksums of the graph as it was.
    for name in ("tfhub_module.pb", "keras_metadata.pb"):
        (folder / name).unlink(missing_ok=True)
        is_of_use = name != "keras_metadata.pb" or meta.HasField("object_graph_def")
        if is_of_use and (model.folder / name).is_file():
            shutil.copyfile(model.folder / name, folder / name)
    version = model.saved_model.saved_model_schema_version
    _write_proto(folder, SavedModel(saved_model_schema_version=version, meta_graphs=[meta]))


def _write_proto(folder: Path, saved: SavedModel) -> None:
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString(deterministic=True))


def _ports(specs: dict[str, TensorSpec]) -> tuple[Port, ...]:
    return tuple(Port(spec.name, key, spec.dtype, spec.shape) for key, spec in specs.items())
