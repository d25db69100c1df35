"""Running the passes that serve the targets, and refusing if any would still reject the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from graphcheck.checks.judge import findings_in
from graphcheck.ir.graph import Value
from graphcheck.passes.manager import Stage, run_passes
from graphcheck.passes.table import passes_of
from graphcheck.passes.work import Work
from graphcheck.results.changes import Blocker
from graphcheck.results.export import ExportRefusedError
from graphcheck.results.inspection import Finding
from graphcheck.targets import catalog
from graphcheck.text import count_of, listing
from graphcheck.versions import line_of, title_of, version_key

_MOST_CAUSES = 12
_REPORTED_ELSEWHERE = ("training-mode", "uninitialized-table")
_WAY_OUT = "To leave these nodes out, end before them with --outputs, or start later with --inputs."

Errors = dict[str, list[Finding]]  # by target


def fit(work: Work) -> None:
    errors = legalize(work)
    if errors:
        from graphcheck.passes.forecast import reachable_releases

        raise refusal(errors, work.blockers, reachable_releases(work.subject()))


def legalize(work: Work, ignored: Collection[str] = ()) -> Errors:
    """Returns the errors that are left. Each of them is among `work.blockers`."""
    _run_from(work, "repair", "lower")
    subject = work.subject()
    errors: Errors = {}
    for target in work.targets:
        for finding in findings_in(subject, target):
            if finding.rule in ignored:
                continue
            if finding.severity == "error" or finding.rule == "python-callback":
                errors.setdefault(target.name, []).append(finding)
            elif finding.severity == "warning" and finding.rule not in _REPORTED_ELSEWHERE:
                work.warn(finding.message)
    _block(work, (finding for findings in errors.values() for finding in findings))
    return errors


def fit_for_converter(work: Work, outputs: Sequence[Value]) -> list[Finding]:
    """`work.outputs` become a new node for each of `outputs`, which the converter may rename."""
    main = work.graph.main
    work.outputs = [main.add("output", "Identity", [v], T=v.dtype or 1).out for v in outputs]
    run_passes(work, [*passes_of("repair"), *passes_of("convert")])
    return legalize_for_converter(work)


def legalize_for_converter(work: Work) -> list[Finding]:
    from graphcheck.checks.convertible import conversion_findings

    _run_from(work)
    work.prune()
    return conversion_findings(work.subject(), work.targets[0])


def _run_from(work: Work, *stages: Stage) -> None:
    asked: list[Stage] = ["optimize"] if work.optimizes else []
    run_passes(work, passes_of(*stages, *asked, "legalize"))


def _block(work: Work, errors: Iterable[Finding]) -> None:
    """Those that no pass has explained."""
    explained = {label for blocker in work.blockers for label in blocker.nodes}
    for finding in errors:
        labels = [label for label in finding.nodes or ["the graph"] if label not in explained]
        work.block(finding.op or finding.rule, finding.message.rstrip("."), labels)
        explained.update(labels)


def refusal(
    errors: Errors, blockers: Sequence[Blocker], reachable: Sequence[str], way_out: str = _WAY_OUT
) -> ExportRefusedError:
    # The newest release that fails has the fewest causes, and those hold for older ones too.
    findings = {
        (finding.rule, finding.op, finding.attr): finding
        for version in sorted(errors, key=version_key)
        for finding in errors[version]
    }.values()
    reasons = {
        blocker.op: blocker.reason
        for blocker in blockers
        if "has no op" not in blocker.reason
        and not any(finding.message.startswith(blocker.reason) for finding in findings)
    }
    lines = [f"{listing(map(title_of, errors))} could not run the result, so nothing was written."]
    for finding in list(findings)[:_MOST_CAUSES]:
        nodes = finding.nodes
        where = f" ({count_of(len(nodes), 'node')}: {listing(nodes, 1)})" if nodes else ""
        why = f" No rewrite is exact: {reasons[finding.op]}." if finding.op in reasons else ""
        lines.append(f"{finding.rule}: {finding.message.rstrip('.')}{where}.{why}")
    if len(findings) > _MOST_CAUSES:
        lines.append(f"And {len(findings) - _MOST_CAUSES} more; --format json has them all.")
    hints = []
    if reachable:
        hints.append(
            f"The oldest release that can be reached is {line_of(reachable[0])} "
            f"(in all: {catalog.spans_of(reachable)})."
        )
    else:
        hints += dict.fromkeys(f.fix for f in findings if f.fix and "reexport" not in f.fix)
    hints.append(way_out)
    facts = {
        "findings": [finding.to_json() for finding in findings],
        "blockers": [blocker.to_json() for blocker in blockers],
        "oldest_reachable": reachable[0] if reachable else None,
        "reachable": list(reachable),
    }
    return ExportRefusedError("\n".join(lines), "\n".join(hints), facts)
