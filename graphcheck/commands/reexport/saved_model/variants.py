"""Legalising a SavedModel for its targets: whole if they take it, else its signatures alone."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from graphcheck.commands.reexport.saved_model.loaders import drop_slots, repair_loading
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import signatures_of
from graphcheck.formats.write import meta_graph as metas
from graphcheck.ir import walk
from graphcheck.ir.graph import Graph
from graphcheck.passes.fitting import Errors, legalize, refusal
from graphcheck.passes.freeze.tables import is_mutable_table
from graphcheck.passes.lower.inline import inline_all
from graphcheck.passes.work import Work
from graphcheck.results.changes import Change
from graphcheck.schema import MetaGraphDef
from graphcheck.targets import catalog
from graphcheck.targets.target import Target
from graphcheck.versions import version_key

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
_RESTORES_TABLES_FROM = (2, 4)  # older loaders of objects leave a mutable table empty, silently
_WAY_OUT = "--signature keeps one signature alone; --outputs freezes the part that you need."


class Variant(NamedTuple):
    meta: MetaGraphDef  # without its graph, which is `work`'s
    work: Work
    errors: Errors
    repairs: list[Change]  # for its loaders, whatever the targets make of its graph


class Variants:
    """Of a model, whose graph is `graph`, with only the signatures named by `keys`."""

    def __init__(
        self, model: Model, graph: Graph, keys: Collection[str], allow_ops: Collection[str]
    ) -> None:
        self._model, self._graph, self._keys, self._allow_ops = model, graph, keys, allow_ops

    def taken_by(self, targets: Sequence[Target]) -> Iterator[Variant]:
        """Fullest first. Refuses if there is none."""
        has_objects, fits = self._model.has_objects, False
        if not has_objects or len(self._keys) == len(signatures_of(self._model)):
            whole = self._legalized(targets, whole=True)
            fits = not whole.work.blockers and (not has_objects or _objects_load(whole))
            if fits and (dropped := drop_slots(whole.meta, targets)) is not None:
                yield whole._replace(repairs=[*whole.repairs, *dropped])
            else:
                fits = False
        if has_objects or not fits:
            plain = self._plain(targets)
            if not plain.errors:
                yield plain
            elif not fits:
                raise refusal(plain.errors, plain.work.blockers, self._reachable(plain), _WAY_OUT)

    def _plain(self, targets: Sequence[Target]) -> Variant:
        variant = self._legalized(targets, whole=False)
        if variant.errors and self._graph.functions:
            # The cause may be dead code in a function, which only inlining lets pruning remove.
            flat = self._legalized(targets, whole=False, inline=True)
            return variant if flat.errors else flat
        return variant

    def _legalized(self, targets: Sequence[Target], whole: bool, inline: bool = False) -> Variant:
        assert self._model.meta
        meta, graph = metas.trimmed(self._model.meta, self._keys, whole), self._graph.copy()
        repairs = repair_loading(self._model, meta, graph)
        tensors, ops = metas.used_by(meta, graph)
        work = Work(graph, targets, tensors, init=ops, allow_ops=self._allow_ops)
        walk.prune(graph, work.roots, graph.functions.values() if whole else ())
        work.drop_dangling_colocation()
        if inline:
            inline_all(work)
            work.prune()
        errors = legalize(work, ignored=_NOT_FOR_SAVED_MODELS)
        metas.settle(meta, graph)
        return Variant(meta, work, errors, repairs)

    def _reachable(self, variant: Variant) -> list[str]:
        """The forecast takes variables for frozen, so its oldest releases are tried in earnest."""
        from graphcheck.passes.forecast import reachable_releases

        likely = reachable_releases(variant.work.subject(), has_values=True)
        return list(dropwhile(lambda v: self._plain([catalog.release(v)]).errors, likely))


def _objects_load(variant: Variant) -> bool:
    """Whether `tf.saved_model.load` can rebuild the objects: it imports every function."""
    objects, work = variant.meta.object_graph_def, variant.work
    library = work.graph.functions
    nodes = [node for scope in library.values() for node in scope.nodes if node.op not in library]
    has_old_kinds = all(node.WhichOneof("kind") in _OBJECT_KINDS for node in objects.nodes)
    has_mutable_tables = any(map(is_mutable_table, work.graph.main.nodes))
    restores_tables = all(version_key(t.version) >= _RESTORES_TABLES_FROM for t in work.targets)
    return (
        (restores_tables or not has_mutable_tables)
        and set(objects.concrete_functions) <= set(library)
        and (has_old_kinds or not work.changes)
        and not any(map(work.rejects, nodes))
    )
