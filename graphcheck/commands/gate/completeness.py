"""Weights and assets that did not come along. `inspect` warns; such a model cannot be deployed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphcheck.errors import InputError
from graphcheck.formats import checkpoint_paths as paths
from graphcheck.formats import saved_models
from graphcheck.formats.assets import file_damage
from graphcheck.formats.checkpoint_state import recorded_prefix
from graphcheck.formats.foreign import LFS_POINTER
from graphcheck.formats.model import Model
from graphcheck.formats.problems import FETCH_AGAIN
from graphcheck.results.inspection import Finding, Inspection
from graphcheck.results.problems import Problem, problems_of

_RULE = "checkpoint-mismatch"
_FIX = "Fetch or commit the whole model."


def refuse_unfetched_files(model: Model) -> None:
    """A pointer is a fault of the checkout, and damaged bare weights leave nothing to judge."""
    for damage in file_damage(model):
        if LFS_POINTER.noun in damage:
            raise InputError(damage)
        if model.graph is None:
            raise InputError(damage, FETCH_AGAIN)


def problems_with_absent_files(model: Model, inspection: Inspection) -> tuple[Problem, ...]:
    """The inspection's problems, with an error for each file that is missing or cut short."""
    problems = problems_of(inspection)
    damage = file_damage(model)
    if model.checkpoint is None and inspection.model.variable_count:
        damage += _absent_index(model)
    if not damage:
        return problems
    # As a part of each verdict, so that they belong to the same targets as any other finding.
    errors = tuple(Finding(_RULE, "error", "load", message, _FIX) for message in damage)
    verdicts = tuple(
        replace(
            verdict, findings=(*errors, *(f for f in verdict.findings if f.message not in damage))
        )
        for verdict in inspection.targets
    )
    return problems_of(replace(inspection, targets=verdicts))


def _absent_index(model: Model) -> Iterator[str]:
    """A MetaGraph may be meant to stand alone, unless what lies beside it shows a checkpoint."""
    if model.file is None or model.meta is None:
        return
    folder = model.file.parent
    if model.saved_model is not None:
        prefix = saved_models.variables_prefix(folder)
        is_expected = bool(model.meta.saver_def.restore_op_name)
    else:
        prefix = paths.prefix_of(model.file)
        beside = (folder / name for name in paths.names_in(folder) if prefix.name in name)
        is_expected = recorded_prefix(folder / paths.STATE_FILE) == prefix.name or any(
            paths.is_data_shard(file) and paths.prefix_of(file) == prefix for file in beside
        )
    if is_expected:
        yield f"The model's weights are missing: there is no {prefix}.index."
