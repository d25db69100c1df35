"""An explanation, for a person."""

from __future__ import annotations

from graphcheck.report.terminal import Line, Span, shortened, table, wrapped
from graphcheck.results.explanation import Diagnosis, Explanation, NextErrors
from graphcheck.text import count_of

_ROLES = {"raised": "raised at", "defined": "defined at", "called": "called at"}


def explanation_lines(explanation: Explanation) -> list[Line]:
    lines: list[Line] = []
    for position, diagnosis in enumerate(explanation.diagnoses):
        lines += [*_diagnosis_lines(diagnosis, "also" if position else "cause"), ""]
    if not explanation.recognised:
        lines += wrapped(
            "the log holds no error that graphcheck knows.",
            lead=[Span("not recognised: ", "warning")],
        )
    if explanation.unexplained:
        lines += wrapped(explanation.unexplained, 2, lead="Its last error is not explained: ")
    if explanation.forecast:
        lines += [*_forecast_lines(explanation.forecast), ""]
    if explanation.noise:
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in explanation.noise.items())
        lines += wrapped(f"Set aside as harmless: {kinds}.", style="dim")
    for note in explanation.notes:
        lines += wrapped(note, style="dim")
    if explanation.recognised:
        root = explanation.diagnoses[0]
        lines += [""] if lines[-1] != "" else []
        lines += _fix_lines(root, indent=0)
    return lines


def _diagnosis_lines(diagnosis: Diagnosis, label: str) -> list[Line]:
    lines: list[Line] = [[Span(f"{label}: ", diagnosis.severity), Span(diagnosis.cause, "bold")]]
    lines += wrapped(diagnosis.message, 2)
    facts = [("node", diagnosis.node), ("op", diagnosis.op), ("attr", diagnosis.attr)]
    if location := diagnosis.location:
        facts += [(_ROLES[location.role], str(location)), ("", location.code)]
    facts.append(("log", _cut(diagnosis.evidence)))
    lines += table(([Span(name, "dim"), value] for name, value in facts if value), indent=2)
    return lines if label == "cause" else lines + _fix_lines(diagnosis, indent=2)


def _fix_lines(diagnosis: Diagnosis, indent: int) -> list[Line]:
    lines = wrapped(diagnosis.advice, indent + 5, lead=[" " * indent, Span("fix: ", "good")])
    if diagnosis.command:
        lines.append([" " * (indent + 5), Span(diagnosis.command, "command")])
    return lines


def _forecast_lines(forecast: NextErrors) -> list[Line]:
    if not forecast.findings:
        return [f"next: no other error is predicted for the model on {forecast.title}"]
    lines: list[Line] = [[Span("next: ", "error"), f"predicted on {forecast.title}"]]
    for finding in forecast.findings:
        count = f" ({count_of(len(finding.nodes), 'node')})" if finding.nodes else ""
        lines += wrapped(finding.message + count, 4, lead=["  ", Span(finding.rule, "bold"), "  "])
        lines += [["    ", Span(shortened(node), "name")] for node in finding.nodes[:1]]
    return lines


def _cut(evidence: str) -> str:
    return evidence if len(evidence) <= 85 else evidence[:84] + "…"
