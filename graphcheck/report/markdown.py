"""GitHub-flavoured Markdown, for a job summary or a comment."""

from __future__ import annotations

import re

from graphcheck.report.matrix import Mark, Matrix
from graphcheck.report.wording import (
    advice,
    model_facts,
    node_noun,
    reach,
    tally,
    target_notes,
    targets_text,
)
from graphcheck.results.gate import GateResult, ModelResult
from graphcheck.results.inspection import Inspection
from graphcheck.results.problems import Problem
from graphcheck.text import count_of, printable

_SYMBOLS: dict[Mark, str] = {
    "runs": "✅",
    "converts": "✅",
    "fixable": "🔧",
    "blocked": "❌",
    "unreadable": "❓",
    "untested": "·",
}
_STATUSES = {"passed": "passed", "failed": "**failed**", "error": "**error**"}
_NODES_SHOWN = 3


def render(result: GateResult) -> str:
    blocks = [f"## graphcheck {'failed' if result.exit_status else 'passed'}", tally(result)]
    if result.models:
        blocks += _matrix_blocks(result)
    for model in result.models:
        if model.error or model.counted or len(result.models) == 1:
            blocks += _model_blocks(model)
    notes = target_notes([model.inspection for model in result.models if model.inspection])
    blocks += [f"> {_text(remark)}" for remark in (*notes, *result.remarks)]
    return "\n\n".join(blocks) + "\n"


def _matrix_blocks(result: GateResult) -> list[str]:
    matrix = Matrix.of(result)
    rows = [["model", "result", *map(_text, matrix.headings)]]
    rows.append(["---", "---", *[":-:"] * len(matrix.headings)])
    for model, marks in zip(result.models, matrix.rows, strict=True):
        name = _text(model.path) if "|" in model.path else _code(model.path)
        rows.append(
            [name, _STATUSES[model.status(result.fail_on)], *map(_SYMBOLS.__getitem__, marks)]
        )
    legend = ", ".join(map(" ".join, matrix.legend(_SYMBOLS).items()))
    return ["\n".join(f"| {' | '.join(row)} |" for row in rows), legend]


def _model_blocks(model: ModelResult) -> list[str]:
    blocks = [f"### {_code(model.path)}"]
    inspection = model.inspection
    if inspection is None:
        return [*blocks, f"**error** {_text(str(model.error))}"]
    blocks.append(_text(", ".join(model_facts(inspection.model))))
    items = [_item(problem, inspection) for problem in model.causes]
    items += [f"- {label}: {releases}" for label, releases in reach(inspection)]
    blocks.append("\n".join(items))
    if inspection.fix and model.counted:
        fence = "`" * max(3, _longest_backtick_run(inspection.fix) + 1)
        blocks.append(f"{fence}sh\n{printable(inspection.fix)}\n{fence}")
    return blocks


def _item(problem: Problem, inspection: Inspection) -> str:
    finding = problem.finding
    lines = [f"- **{finding.severity}** `{finding.rule}` {_text(finding.message)}"]
    if problem.versions:
        lines.append(f"  - on {_text(targets_text(problem.versions, inspection))}")
    if finding.nodes:
        names = ", ".join(map(_code, finding.nodes[:_NODES_SHOWN]))
        more = ", …" if len(finding.nodes) > _NODES_SHOWN else ""
        count = count_of(len(finding.nodes), node_noun(inspection.model))
        lines.append(f"  - {count}: {names}{more}")
    if advice(finding):
        lines.append(f"  - {_text(advice(finding))}")
    return "\n".join(lines)


def _text(text: str) -> str:
    """With everything escaped that could start markup, a link, a mention or an emoji."""
    escaped = re.sub(r"[\\`*_\[\]|~#$!]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))
    escaped = re.sub(r"^(\d*)([-+=]|[.)](?= |$))", r"\1\\\2", escaped.lstrip())  # a list's marker
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@&#8203;")):
        escaped = escaped.replace(character, entity)
    return escaped


def _code(text: str) -> str:
    if "<" in text:  # inert in a code span too, but not every renderer follows the standard
        return _text(text)
    fence = "`" * (_longest_backtick_run(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
