"""A model is untrusted: unless allowed, nothing that reaches outside its folder is run or copied."""

from __future__ import annotations

from collections.abc import Iterable

from graphcheck.export.assets import Assets
from graphcheck.export.result import ExportRefusedError
from graphcheck.findings import Finding
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import init_ops, signatures_of
from graphcheck.rules.host_access import host_access_findings
from graphcheck.text import listing

_TRUST = "If you trust the model, add --allow-host-access."
_COPIED = ("variables", "assets", "assets.extra", "tfhub_module.pb", "keras_metadata.pb")


def forbid(findings: Iterable[Finding]) -> None:
    if distinct := {(finding.message, finding.op): finding for finding in findings}:
        lines = [
            f"host-access: {finding.message.rstrip('.')} ({listing(finding.nodes, 2)})."
            for finding in distinct.values()
        ]
        raise ExportRefusedError(
            "\n".join(["Verification would run a model that reaches outside itself.", *lines]),
            f"{_TRUST} --no-verify exports it without running it.",
            {"findings": [finding.to_json() for finding in distinct.values()]},
        )


def forbid_outside_assets(model: Model) -> None:
    """TensorFlow's loader hands every asset's path to the model."""
    assets = Assets(model, allow_host_access=False)
    for path in map(assets.declared_path, assets.declared):
        if not assets.is_inside(path):
            raise ExportRefusedError(f"The asset {path} leads outside the model's folder.", _TRUST)


def guard_saved_model(model: Model, signature: str | None, runs: bool) -> None:
    """For a SavedModel that stays one, whose files are copied and whose signatures all run."""
    assert model.folder and model.meta and model.graph
    forbid_outside_assets(model)
    assets = Assets(model, allow_host_access=False)
    weights = model.checkpoint.shards if model.checkpoint else ()
    for part in (model.folder / name for name in _COPIED):
        for path in [part, *part.rglob("*")] if part.is_dir() else [part]:
            is_weights = path in weights or (weights and path == part / "variables.index")
            if path.is_file() and not (is_weights or assets.is_inside(path)):
                raise ExportRefusedError(f"{path} leads outside the model's folder.", _TRUST)
    if runs:
        chosen = (s for key, s in signatures_of(model).items() if signature in (None, key))
        fetches = [spec.name for each in chosen for spec in each.outputs.values()]
        fetches += [*init_ops(model.meta), model.meta.saver_def.restore_op_name]
        fetches = [name for name in fetches if name]
        forbid(host_access_findings(model.graph, fetches, model.folder, model.meta))
