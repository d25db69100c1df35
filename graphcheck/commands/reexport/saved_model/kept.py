"""A SavedModel that stays one: it keeps its variables, assets and signatures."""

from __future__ import annotations

from pathlib import Path

from graphcheck.analysis.training import find_training
from graphcheck.commands.reexport.draft import Contents, Draft
from graphcheck.commands.reexport.guard import guard_saved_model
from graphcheck.commands.reexport.job import Job
from graphcheck.commands.reexport.proving import absent_ops
from graphcheck.commands.reexport.saved_model.proof import prove
from graphcheck.commands.reexport.saved_model.variants import Variant, Variants
from graphcheck.errors import InputError, UsageError
from graphcheck.formats.assets import file_damage
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import signatures_of
from graphcheck.formats.write import meta_graph as metas
from graphcheck.formats.write.saved_model import copy_companions, copy_data, write_proto
from graphcheck.ir.graph import Graph
from graphcheck.ir.read import find_values, read_graph
from graphcheck.ir.tensors import const_values
from graphcheck.ir.write import to_proto
from graphcheck.passes.freeze.training import remedy_for, training_warnings
from graphcheck.results.export import Port
from graphcheck.results.inspection import Signature
from graphcheck.results.verification import Verification
from graphcheck.targets.facts import op_lookup
from graphcheck.text import listing

_SIGNATURES_ONLY = (
    "Only the signatures were kept: tf.saved_model.load gives `.signatures`, "
    "but not the model's other functions and attributes."
)


class KeptDraft(Draft):
    def __init__(self, job: Job) -> None:
        model, options, reading = job.model, job.options, job.options.reading
        assert model.meta
        if not (reading.allow_host_access or options.dry_run):
            runs = options.verify and job.worker
            guard_saved_model(model, reading.signature, options.checks if runs else None)
        self._job, self._signatures = job, _signatures(model, reading.signature)
        if damage := file_damage(model):
            raise InputError(damage[0], "Fetch the whole SavedModel.")
        self._own_tags = own = tuple(model.meta.meta_info_def.tags)
        self._tags = own if options.tags or metas.TAG in own else (metas.TAG,)
        graph = read_graph(model.meta.graph_def, op_lookup(job.targets))
        keys = [signature.key for signature in self._signatures]
        self._variants = Variants(model, graph, keys, reading.allow_ops).taken_by(job.targets)
        self._variant = next(self._variants)
        self.absent_ops = absent_ops(self._variant.work)
        self._of_training = _training_warnings(graph, self._signatures[0])
        self._of_loading: list[str] = []

    def write(self, path: Path, skipped: Verification | None) -> Verification:
        copy_data(self._job.model, path)
        self._write(self._variant, path)
        if skipped:
            return skipped
        verification, self._of_loading = prove(self._job, path, self._signatures)
        # Signatures alone may load where the objects do not. If neither does, keep the more.
        if self._of_loading and (plainer := next(self._variants, None)):
            self._write(plainer, path)
            second, still = prove(self._job, path, self._signatures)
            if not still:
                self._variant, self._of_loading = plainer, []
                return second
            self._write(self._variant, path)
        return verification

    def contents(self) -> Contents:
        model, variant, main = self._job.model, self._variant, self._signatures[0]
        assert model.saved_model
        lost_objects = model.has_objects and not variant.meta.HasField("object_graph_def")
        warnings = [_SIGNATURES_ONLY] * lost_objects + self._of_loading
        if self._tags != (own := self._own_tags):
            before = f"{listing(own)}, which --tags keeps" if own else "none"
            warnings.append(f"The result has the tag serve. The source had {before}.")
        if len(model.saved_model.meta_graphs) > 1:
            warnings.append("The graphs with other tags were left out.")
        inputs, outputs = (
            tuple(Port(spec.name, key, spec.dtype, spec.shape) for key, spec in specs.items())
            for specs in (main.inputs, main.outputs)
        )
        return Contents(
            inputs,
            outputs,
            changes=(*variant.repairs, *variant.work.changes),
            warnings=(*warnings, *variant.work.warnings, *self._of_training),
            notes=(f"Signatures: {listing((s.key for s in self._signatures), 20)}.",),
            signature=main.key,
            tags=self._tags,
        )

    def _write(self, variant: Variant, folder: Path) -> None:
        variant.meta.meta_info_def.tags[:] = self._tags
        copy_companions(self._job.model, variant.meta, folder)
        write_proto(folder, variant.meta, to_proto(variant.work.graph))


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


def _training_warnings(graph: Graph, signature: Signature) -> list[str]:
    """What freezing would say or settle about training mode."""
    outputs = find_values(graph, (spec.name for spec in signature.outputs.values()))
    training = find_training(graph, outputs)
    return training_warnings(training, remedy_for(graph, training)) + [
        f"The {kind} {node.name} is left as it is, and inference needs it to be "
        f"{str(value).lower()}. Feed it, or fix it with --set."
        for node, value, kind in training.flags
        if node.op != "PlaceholderWithDefault" or const_values(node.input().node.proto) != [value]
    ]
