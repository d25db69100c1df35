"""Nothing that touches the host runs unless the user allows it."""

from __future__ import annotations

from collections.abc import Sequence

from graphcheck.errors import UsageError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import init_ops
from graphcheck.rules.host_access import host_access_findings


def require_no_host_access(model: Model, fetches: Sequence[str], allowed: bool) -> None:
    """Check `fetches`, and all that loading the model runs: its init and restore ops."""
    if allowed:
        return
    assert model.graph
    restore = model.meta.saver_def.restore_op_name if model.meta else ""
    run = [*fetches, *init_ops(model.meta), *([restore] if restore else [])]
    for finding in host_access_findings(model.graph, run, model.folder):
        raise UsageError(
            f"Running {model.path} would reach outside the model. {finding.message}",
            "If you trust it, pass --allow-host-access.",
        )
