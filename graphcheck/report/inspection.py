"""The text report on one model."""

from __future__ import annotations

from collections.abc import Sequence

from graphcheck.report.terminal import (
    FAILED,
    PASSED,
    Cell,
    Line,
    Span,
    shortened,
    table,
    width,
    wrapped,
)
from graphcheck.report.wording import (
    advice,
    model_facts,
    next_step,
    node_noun,
    reach,
    target_notes,
    targets_text,
)
from graphcheck.results.inspection import SESSION, Inspection, ModelSummary, Signature, TensorSpec
from graphcheck.results.problems import Problem, by_cause, problems_of
from graphcheck.text import count_of, listing, shape_text
from graphcheck.versions import RUNTIMES, releases_text, titled

_TENSORS_SHOWN = 8
_NODES_SHOWN = 3
_FINDINGS_SHOWN = 2  # of one cause; more are grouped
_INDENT = 8
_LOADERS = {SESSION: "the session loader (Serving, Java, C)"}
_USES = {
    "outputs": "the given outputs",
    "signatures": "its signatures",
    "functions": "its functions",
    "prediction": "its prediction",
    "graph": "every node",
}


def inspection_lines(
    inspection: Inspection, *, ops: bool = False, verbose: bool = False
) -> list[Line]:
    sections = [
        _model_lines(inspection.model, verbose),
        _op_lines(inspection.model) if ops else [],
        problem_lines(by_cause(problems_of(inspection)), inspection, verbose),
        [line for note in target_notes([inspection]) for line in note_lines(note)],
        [*table(reach(inspection)), *_verdict_lines(inspection), *_next_lines(inspection)],
    ]
    return joined(sections)


def joined(sections: Sequence[Sequence[Line]]) -> list[Line]:
    """The sections that are not empty, with a blank line between them."""
    return [line for section in sections if section for line in ("", *section)][1:]


def problem_lines(problems: Sequence[Problem], inspection: Inspection, verbose: bool) -> list[Line]:
    groups: dict[object, list[Problem]] = {}
    for position, problem in enumerate(problems):
        finding = problem.finding
        cause = (finding.rule, finding.severity, finding.fixable)
        groups.setdefault(position if verbose or not finding.op else cause, []).append(problem)
    lines: list[Line] = []
    for group in groups.values():
        if len(group) > _FINDINGS_SHOWN:
            lines += _group_lines(group, inspection)
        else:
            lines += [line for one in group for line in _finding_lines(one, inspection, verbose)]
    return lines


def _finding_lines(problem: Problem, inspection: Inspection, verbose: bool) -> list[Line]:
    finding, nodes = problem.finding, problem.finding.nodes
    message = _with_count(finding.message, len(nodes), node_noun(inspection.model))
    lines = _heading(message, [problem], inspection)
    shown = nodes if verbose or len(nodes) <= _NODES_SHOWN else nodes[: _NODES_SHOWN - 1]
    for node in shown:
        name = node if verbose else shortened(node, min(72, width() - _INDENT))
        lines.append([" " * _INDENT, Span(name, "name")])
    if len(shown) < len(nodes):
        lines.append([" " * _INDENT, _more(len(nodes) - len(shown))])
    return lines + (wrapped(advice(finding), _INDENT) if advice(finding) else [])


def _group_lines(group: Sequence[Problem], inspection: Inspection) -> list[Line]:
    """The first findings in words, and the others by their op and attribute."""
    findings = [problem.finding for problem in group]
    nodes = {node for finding in findings for node in finding.nodes}
    noun = node_noun(inspection.model)
    counts = count_of(len(group), "finding") + f" on {count_of(len(nodes), noun)}" * bool(nodes)
    lines = _heading(f"{counts}, such as:", group, inspection)
    for finding in findings[:_FINDINGS_SHOWN]:
        lines += wrapped(_with_count(finding.message, len(finding.nodes), noun), _INDENT)
    others = (".".join(filter(None, (f.op, f.attr))) for f in findings[_FINDINGS_SHOWN:])
    lines += wrapped(f"Also {listing(dict.fromkeys(others), 12)} (-v shows all).", _INDENT, "dim")
    advised = list(dict.fromkeys(map(advice, findings)))
    if len(advised) > 1:
        advised = [
            "A re-export fixes these." if findings[0].fixable else "-v gives each one's fix."
        ]
    return lines + (wrapped(advised[0], _INDENT) if advised[0] else [])


def _heading(message: str, group: Sequence[Problem], inspection: Inspection) -> list[Line]:
    severity, rule = group[0].finding.severity, group[0].finding.rule
    lead: list[Cell] = ["  ", Span(severity, severity), " ", Span(rule, "bold"), "  "]
    lines = wrapped(message, _INDENT, lead=lead)
    versions = dict.fromkeys(version for problem in group for version in problem.versions)
    if 0 < len(versions) < len({verdict.name for verdict in inspection.targets}):
        lines += wrapped(f"on {targets_text(versions, inspection)}", _INDENT)
    return lines


def _with_count(message: str, nodes: int, noun: str) -> str:
    if not nodes:
        return message
    return f"{message if '. ' in message else message.removesuffix('.')} ({count_of(nodes, noun)})"


def outlook_lines(inspection: Inspection, indent: int = 0) -> list[Line]:
    return [*table(reach(inspection), indent), *_next_lines(inspection, indent)]


def _next_lines(inspection: Inspection, indent: int = 0) -> list[Line]:
    if inspection.fix:
        return [[" " * indent, Span("fix: ", "good"), Span(inspection.fix, "command")]]
    step = next_step(inspection)
    return wrapped(step, indent + 6, lead=[" " * indent, Span("next: ", "good")]) if step else []


def note_lines(note: str, indent: int = 0) -> list[Line]:
    return wrapped(note, indent + len("note: "), lead=[" " * indent, Span("note: ", "note")])


def _model_lines(model: ModelSummary, verbose: bool) -> list[Line]:
    *facts, last = model_facts(model)
    lines = wrapped(
        [*(f"{fact}," for fact in facts), last], 2, lead=[Span(model.path, "bold"), "  "]
    )
    if model.tags:
        tag_sets = "; ".join(",".join(tags) or "(none)" for tags in model.tags)
        lines.append(["  ", Span("tags", "dim"), " ", tag_sets])
    if not _shown_by_signatures(model):
        lines += table(
            _tensor_rows("in ", [("", spec) for spec in model.inputs], verbose)
            + _tensor_rows("out", [("", spec) for spec in model.outputs], verbose),
            indent=2,
        )
    for signature in model.signatures:
        lines += _signature_lines(signature, verbose)
    for note in model.notes:
        lines += note_lines(note, indent=2)
    return lines


def _shown_by_signatures(model: ModelSummary) -> bool:
    """Whether listing the model's inputs and outputs would only repeat its signatures."""
    inputs = {spec.name for one in model.signatures for spec in one.inputs.values()}
    outputs = {spec.name for one in model.signatures for spec in one.outputs.values()}
    return all(spec.name in inputs for spec in model.inputs) and all(
        spec.name in outputs for spec in model.outputs
    )


def _signature_lines(signature: Signature, verbose: bool) -> list[Line]:
    rows = _tensor_rows("in ", list(signature.inputs.items()), verbose)
    rows += _tensor_rows("out", list(signature.outputs.items()), verbose)
    lines: list[Line] = [["  ", Span("signature", "dim"), " ", signature.key], *table(rows, 4)]
    if signature.missing_inputs:
        needed = listing(signature.missing_inputs)
        lines += wrapped(f"Its outputs also need {needed}, which it leaves out.", 4, "warning")
    return lines


def _tensor_rows(
    label: str, tensors: list[tuple[str, TensorSpec]], verbose: bool
) -> list[list[Cell]]:
    shown = tensors if verbose or len(tensors) <= _TENSORS_SHOWN else tensors[: _TENSORS_SHOWN - 1]
    rows: list[list[Cell]] = []
    for key, spec in shown:
        # Never shortened: these are the names that people copy into --outputs.
        row: list[Cell] = [Span(label, "dim"), Span(key or spec.name, "name")]
        row += [spec.dtype or "", shape_text(spec.shape)]
        rows.append([*row, Span(spec.name, "dim")] if key else row)
    if len(shown) < len(tensors):
        rows.append([Span(label, "dim"), _more(len(tensors) - len(shown))])
    return rows


def _more(count: int) -> Span:
    return Span(f"and {count:,} more (-v lists them)", "dim")


def _op_lines(model: ModelSummary) -> list[Line]:
    digits = len(f"{max(model.ops.values(), default=0):,}")
    rows = [(f"{count:>{digits},}", op) for op, count in model.ops.items()]
    return [Span(count_of(len(rows), "distinct op"), "bold"), *table(rows, indent=2)]


def _verdict_lines(inspection: Inspection) -> list[Line]:
    """A line for each outcome, the failures last next to what to do about them."""
    outcomes: dict[tuple[bool, bool], list[str]] = {}
    for verdict in (each for each in inspection.targets if each.family not in RUNTIMES):
        outcomes.setdefault((verdict.compatible, verdict.executed), []).append(verdict.name)
    noun = "model" if inspection.model.format == "keras" else "graph"
    lines: list[Line] = []
    for (compatible, executed), versions in sorted(outcomes.items(), reverse=True):
        releases = titled(releases_text(versions, inspection.releases))
        verb = "can run" if compatible else "cannot run"
        lines.append(
            [
                PASSED if compatible else FAILED,
                Span(f" {releases} {verb} this {noun}", "bold"),
                Span(" (executed)" if executed else " (predicted)", "dim"),
            ]
        )
    for loader, use in dict.fromkeys((v.loader, v.use) for v in inspection.targets):
        if loader and use:
            lines.append(
                Span(f"  judged: {_USES[use]}, through {_LOADERS.get(loader, loader)}", "dim")
            )
    for verdict in (each for each in inspection.targets if each.family in RUNTIMES):
        mark, verb = (PASSED, "can") if verdict.compatible else (FAILED, "cannot")
        text = f" This {noun} {verb} be converted to {verdict.title}"
        lines.append([mark, Span(text, "bold"), Span(" (predicted)", "dim")])
    return lines
