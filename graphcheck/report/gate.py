"""The text report on many models: their findings, then a matrix of models by releases."""

from __future__ import annotations

from itertools import groupby

from graphcheck.report.inspection import (
    joined,
    note_lines,
    outlook_lines,
    problem_lines,
)
from graphcheck.report.matrix import LEGEND, Mark, Matrix
from graphcheck.report.terminal import FAILED, PASSED, Cell, Line, Span, table, width, wrapped
from graphcheck.report.wording import suppression_text, tally, target_notes
from graphcheck.results.gate import GateResult, ModelResult
from graphcheck.versions import FAMILIES, line_of, split_name, titled

_SYMBOLS: dict[Mark, Span] = {
    "runs": PASSED,
    "converts": PASSED,
    "fixable": Span("~", "warning"),
    "blocked": FAILED,
    "unreadable": Span("?", "error"),
    "untested": Span("·", "dim"),
}
_STATUSES = {
    "passed": Span("pass", "good"),
    "failed": Span("FAIL", "error"),
    "error": Span("ERROR", "error"),
}


def gate_lines(result: GateResult, *, verbose: bool = False) -> list[Line]:
    notes = target_notes([model.inspection for model in result.models if model.inspection])
    return joined(
        [
            *(_model_lines(model, result.fail_on, verbose) for model in result.models),
            _matrix_lines(result) if result.models else [],
            [line for note in (*notes, *result.remarks) for line in note_lines(note)],
            [[FAILED if result.exit_status else PASSED, " ", Span(tally(result), "bold")]],
        ]
    )


def _model_lines(model: ModelResult, fail_on: str, verbose: bool) -> list[Line]:
    lines: list[Line] = []
    if model.error:
        lines += wrapped(model.error.message, 8, lead=["  ", Span("error", "error"), " "])
        lines += wrapped(model.error.hint, 8) if model.error.hint else []
    if model.inspection:
        shown = [p for p in model.causes if verbose or p.fails("warning") or p.fails(fail_on)]
        lines += problem_lines(shown, model.inspection, verbose)
        for problem in model.suppressed_causes if verbose else ():
            lines += problem_lines([problem], model.inspection, verbose)
            lines += wrapped(suppression_text(problem), 8, "dim")
        if any(problem.finding.severity == "error" for problem in model.counted):
            lines += outlook_lines(model.inspection, indent=2)
    return [Span(model.path, "bold"), *lines] if lines else []


def _matrix_lines(result: GateResult) -> list[Line]:
    matrix = Matrix.of(result)
    room = width() - min(40, max(len(model.path) for model in result.models)) - len("ERROR  ")
    fits = sum(len(heading) + 2 for heading in matrix.headings) <= room
    families, headings = ("", [matrix.headings]) if fits else _stacked(matrix)
    if not fits and len(" ".join(["ERROR", *headings[-1]])) >= width():
        return _listed(result, matrix)
    rows: list[list[Cell]] = [["", Span(families, "bold")]] if families else []
    rows += [["", *(Span(text, "bold") for text in row), ""] for row in headings]
    for model, marks in zip(result.models, matrix.rows, strict=True):
        status = _STATUSES[model.status(result.fail_on)]
        rows.append([status, *(_SYMBOLS[mark] for mark in marks), model.path])
    lines = [*table(rows, gap=2 if fits else 1), *_legend_lines(matrix)]
    if not fits:
        lines.append(Span("A column holds from its release up to the next one.", "dim"))
    return lines


def _legend_lines(matrix: Matrix) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    for symbol, meaning in matrix.legend(_SYMBOLS).items():
        if sum(len(span.text) for span in lines[-1]) + len(meaning) + 2 > width():
            lines.append([])
        lines[-1] += [symbol, Span(f" {meaning}   ", "dim")]
    return lines


def _listed(result: GateResult, matrix: Matrix) -> list[Line]:
    """For more columns than the terminal holds: each model's releases in words."""
    lines: list[Line] = []
    for model, row in zip(result.models, matrix.rows, strict=True):
        lines.append([_STATUSES[model.status(result.fail_on)], "  ", model.path])
        for mark in (mark for mark in matrix.marks if mark in row):
            headings = [name for name, own in zip(matrix.headings, row, strict=True) if own == mark]
            releases = ", ".join(headings)
            text = f"{LEGEND[mark]}: {titled(releases) if matrix.is_mixed else releases}"
            lines += wrapped(text, 4, lead=["  ", _SYMBOLS[mark], " "])
    return lines


def _stacked(matrix: Matrix) -> tuple[str, list[list[str]]]:
    """Headings for many columns: a line of families, over each column's major and minor number."""
    families = ""
    majors: list[str] = []
    minors: list[str] = []
    for family, names in groupby(matrix.firsts, lambda name: split_name(name)[0]):
        start, previous = len(minors), None
        for name in names:
            major, dot, minor = split_name(line_of(name))[1].rpartition(".")
            majors.append("" if major == previous else major + dot)
            minors.append(minor.ljust(len(majors[-1])))
            previous = major
        if matrix.is_mixed:
            title = FAMILIES[family].ljust(len(" ".join(minors[start:])))
            minors[-1] += " " * (len(title) - len(" ".join(minors[start:])))
            families += f"{title} "
    return families, [majors, minors]
