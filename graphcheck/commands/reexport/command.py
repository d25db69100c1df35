"""An export from end to end: read, passes, judge, write, verify, and only then name the file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from graphcheck.commands.reexport.destination import check_not_an_input, staged_export
from graphcheck.commands.reexport.draft import Draft
from graphcheck.commands.reexport.job import Job, prepare, with_graph
from graphcheck.commands.reexport.options import ExportOptions
from graphcheck.results.export import Export
from graphcheck.results.verification import Verification
from graphcheck.runtime.pool import Workers
from graphcheck.text import listing
from graphcheck.versions import RUNTIMES


def reexport(options: ExportOptions) -> Export:
    with Workers() as pool:
        job = prepare(options, pool)
        if options.form != "keras":  # which keeps its layers, and so never becomes a graph
            job = with_graph(job)
        draft = _draft_of(job)
        check_not_an_input(job.output, draft.assets)
        if options.dry_run:
            verification, size = Verification("skipped", reason="This was a dry run."), 0
            options.checks.accept(verification)
        else:
            with staged_export(job.output, options.force) as path:
                verification, size = draft.write(path, _skipped(job, draft)), _size_of(path)
                options.checks.accept(verification)
        contents = draft.contents()
    contents = replace(
        contents,
        changes=(*job.changes, *contents.changes),
        warnings=(*job.warnings, *contents.warnings),
        notes=tuple(dict.fromkeys([*job.notes, *contents.notes])),
    )
    return Export(
        source=job.model.path,
        output=str(job.output),
        form=options.form,
        written=not options.dry_run,
        targets=tuple(target.name for target in job.targets),
        verification=verification,
        size_bytes=size,
        **vars(contents),
    )


def _draft_of(job: Job) -> Draft:
    """The passes and the judge. They are imported only now, as the workers start."""
    form = job.options.form
    if form == "keras":
        from graphcheck.commands.reexport.keras import KerasDraft

        return KerasDraft(job)
    if form in RUNTIMES:
        from graphcheck.commands.reexport.converting import ConvertedDraft

        return ConvertedDraft(job)
    if job.stays_saved_model:
        from graphcheck.commands.reexport.saved_model.kept import KeptDraft

        return KeptDraft(job)
    from graphcheck.commands.reexport.writers import GRAPH_DRAFTS

    return GRAPH_DRAFTS[form](job)


def _skipped(job: Job, draft: Draft) -> Verification | None:
    """The verdict on a result that is not to be run."""
    if not job.options.verify:
        return Verification("skipped", reason="--no-verify was given.")
    if not job.worker:
        reason = "No TensorFlow is at hand. Get one with `graphcheck targets install RELEASE`."
        return Verification("skipped", reason=reason, not_run_on=tuple(t.name for t in job.targets))
    if ops := listing(draft.absent_ops):
        return Verification("skipped", reason=f"Running {ops} needs --op-library or --import.")
    return None


def _size_of(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())
