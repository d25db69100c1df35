"""A model is untrusted: unless allowed, nothing outside its folder is reached or copied."""

from __future__ import annotations

from collections.abc import Sequence

from graphcheck.checks.host_access import host_access_findings
from graphcheck.errors import RefusedError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import signatures_of
from graphcheck.formats.write.saved_model import COPIED_FOLDERS
from graphcheck.passes.freeze.assets import Assets
from graphcheck.results.changes import Blocker
from graphcheck.results.export import ExportRefusedError
from graphcheck.schema import GraphDef
from graphcheck.text import listing
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.reference import saved_model_program
from graphcheck.verify.safety import require_no_host_access

_TRUST = "If you trust the model, add --allow-host-access."
_COPIED = (*COPIED_FOLDERS, "tfhub_module.pb", "keras_metadata.pb")


def forbid_running(model: Model, graph: GraphDef, fetches: Sequence[str]) -> None:
    if findings := host_access_findings(graph, fetches, model.folder):
        lines = [f"host-access: {f.message.rstrip('.')} ({listing(f.nodes, 2)})." for f in findings]
        raise ExportRefusedError(
            "\n".join(["Verification would run a graph that reaches outside itself.", *lines]),
            f"{_TRUST} Or leave these nodes out with --inputs or --outputs, "
            "or export without running anything: --no-verify.",
            {
                "findings": [finding.to_json() for finding in findings],
                "blockers": [Blocker(f.op or "", f.message, f.nodes).to_json() for f in findings],
            },
        )


def forbid_outside_assets(model: Model) -> None:
    """TensorFlow's loader hands every asset's path to the model."""
    assets = Assets(model, allow_host_access=False)
    for path in map(assets.declared_path, assets.declared):
        if not assets.is_inside(path):
            raise RefusedError(f"The asset {path} leads outside the model's folder.", _TRUST)


def guard_saved_model(model: Model, signature: str | None, options: VerifyOptions | None) -> None:
    """For a SavedModel that stays one, whose files are copied. With `options`, it is also run."""
    assert model.folder and model.meta and model.graph
    forbid_outside_assets(model)
    assets = Assets(model, allow_host_access=False)
    weights = model.checkpoint.shards if model.checkpoint else ()
    for part in (model.folder / name for name in _COPIED):
        for path in [part, *part.rglob("*")] if part.is_dir() else [part]:
            is_weights = path in weights or (weights and path == part / "variables.index")
            if path.is_file() and not (is_weights or assets.is_inside(path)):
                raise RefusedError(f"{path} leads outside the model's folder.", _TRUST)
    if options:
        chosen = (s for key, s in signatures_of(model).items() if signature in (None, key))
        fetches = [spec.name for each in chosen for spec in each.outputs.values()]
        program = saved_model_program(model, {}, lenient=True)
        require_no_host_access(model, program, fetches, options)
