"""Models by releases. Neighbouring releases that agree on every model share a column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, TypeVar

from graphcheck.report.wording import mixes_families
from graphcheck.results.gate import GateResult, ModelResult
from graphcheck.results.inspection import Inspection
from graphcheck.versions import RUNTIMES, name_key, releases_text, split_name, titled

Mark = Literal["runs", "converts", "fixable", "blocked", "unreadable", "untested"]
Symbol = TypeVar("Symbol")

LEGEND: dict[Mark, str] = {
    "runs": "runs",
    "converts": "can be converted",
    "fixable": "runs after re-export",
    "blocked": "blocked",
    "unreadable": "could not be checked",
    "untested": "not a target",
}


@dataclass(frozen=True)
class Matrix:
    headings: list[str]
    firsts: list[str]  # the name of each column's first release
    rows: list[list[Mark]]  # in the order of the result's models
    is_mixed: bool  # a bare number could be taken for a release of another family

    @classmethod
    def of(cls, result: GateResult) -> Matrix:
        marks = [target_marks(model) for model in result.models]
        catalogs = {model.inspection.releases for model in result.models if model.inspection}
        catalog = sorted({name for names in catalogs for name in names}, key=name_key)
        follows = {b: a for a, b in pairwise(catalog) if split_name(a)[0] == split_name(b)[0]}
        groups: list[list[str]] = []
        columns: list[list[Mark]] = []
        for version in sorted({v for row in marks for v in row}, key=name_key):
            column: list[Mark] = [
                row.get(version, "untested") if model.inspection else "unreadable"
                for model, row in zip(result.models, marks, strict=True)
            ]
            if groups and column == columns[-1] and follows.get(version) == groups[-1][-1]:
                groups[-1].append(version)
            else:
                groups.append([version])
                columns.append(column)
        is_mixed = any(mixes_families(m.inspection) for m in result.models if m.inspection)
        headings = [releases_text(group, catalog) for group in groups]
        return cls(
            [*map(titled, headings[:1]), *headings[1:]] if is_mixed else headings,
            [group[0] for group in groups],
            [[column[row] for column in columns] for row in range(len(marks))],
            is_mixed,
        )

    @property
    def marks(self) -> list[Mark]:
        """Those that appear."""
        present = {mark for row in self.rows for mark in row}
        return [mark for mark in LEGEND if mark in present]

    def legend(self, symbols: Mapping[Mark, Symbol]) -> dict[Symbol, str]:
        """What each symbol that appears stands for."""
        alike = groupby(self.marks, symbols.__getitem__)
        return {symbol: " or ".join(LEGEND[mark] for mark in marks) for symbol, marks in alike}


def release_marks(inspection: Inspection) -> dict[str, Mark]:
    """For every release in the catalog, whether a target or not."""
    marks: dict[str, Mark] = dict.fromkeys(inspection.releases, "blocked")
    marks.update(dict.fromkeys(inspection.runs_after_reexport, "fixable"))
    marks.update(dict.fromkeys(inspection.runs_on, "runs"))
    return marks


def target_marks(model: ModelResult) -> dict[str, Mark]:
    if model.inspection is None:
        return {}
    inspection = model.inspection
    marks: dict[str, Mark] = {}
    for verdict in inspection.targets:
        if verdict.compatible:
            marks.setdefault(verdict.name, "converts" if verdict.family in RUNTIMES else "runs")
            continue
        if verdict.name in inspection.releases:
            fixable = verdict.name in inspection.runs_after_reexport
        else:
            fixable = all(f.fixable for f in verdict.findings if f.severity == "error")
        marks[verdict.name] = "fixable" if fixable else "blocked"
    return marks
