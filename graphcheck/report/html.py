"""One HTML file with no scripts, which loads nothing from the network."""

from __future__ import annotations

from importlib import resources
from itertools import groupby
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from graphcheck import __version__
from graphcheck.report import wording
from graphcheck.report.matrix import LEGEND, Mark, Matrix, release_marks, target_marks
from graphcheck.report.terminal import shortened
from graphcheck.results.gate import GateResult, ModelResult
from graphcheck.results.inspection import Inspection, Neighbourhood
from graphcheck.text import count_of, printable, shape_text
from graphcheck.versions import line_of, short_title, title_of

_BOX_WIDTH, _BOX_HEIGHT = 150, 34
_COLUMN_STEP, _ROW_STEP = 186, 42
_NEIGHBOURS_DRAWN = 4
_LABEL_LENGTH = 24


class _Tile(NamedTuple):
    version: str
    mark: Mark
    is_target: bool


class _Box(NamedTuple):
    x: int
    y: int
    name: str
    op: str
    offending: bool = False


class _Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[_Box]
    edges: list[str]  # SVG paths


def render(result: GateResult) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = resources.files("graphcheck.report").joinpath("report.html.jinja")
    return environment.from_string(template.read_text("utf-8")).render(
        result=result,
        matrix=Matrix.of(result),
        legend=LEGEND,
        version=__version__,
        wording=wording,
        count_of=count_of,
        shape_text=shape_text,
        label=lambda name: shortened(name, _LABEL_LENGTH),
        unkeyed=lambda specs: [(None, spec) for spec in specs],
        strips=_strips,
        off_the_strips=_off_the_strips,
        drawing=_drawing,
        box_size=(_BOX_WIDTH, _BOX_HEIGHT),
    )


def _as_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _strips(inspection: Inspection) -> list[tuple[str, list[_Tile]]]:
    """The catalog's releases, by major version."""
    targets = {line_of(verdict.name) for verdict in inspection.targets}
    tiles = [
        _Tile(short_title(version), mark, line_of(version) in targets)
        for version, mark in release_marks(inspection).items()
    ]
    by_major = groupby(tiles, lambda tile: tile.version.partition(".")[0])
    return [(major, list(group)) for major, group in by_major]


def _off_the_strips(model: ModelResult, inspection: Inspection) -> list[tuple[str, Mark]]:
    """The targets that have no tile, such as ONNX."""
    tiled = set(map(line_of, inspection.releases))
    marks = target_marks(model).items()
    return [(title_of(name), mark) for name, mark in marks if line_of(name) not in tiled]


def _drawing(neighbourhood: Neighbourhood) -> _Drawing:
    """Inputs on the left, the node in the middle and its consumers on the right."""
    inputs, consumers = _some(neighbourhood.inputs), _some(neighbourhood.consumers)
    rows = max(len(inputs), len(consumers), 1)

    def column(nodes: list[tuple[str, str]], position: int) -> list[_Box]:
        top = (rows - len(nodes)) * _ROW_STEP // 2 + 2
        x = position * _COLUMN_STEP + 2
        return [_Box(x, top + row * _ROW_STEP, *node) for row, node in enumerate(nodes)]

    middle = 1 if inputs else 0
    centre = column([neighbourhood.node], middle)[0]._replace(offending=True)
    left, right = column(inputs, 0), column(consumers, middle + 1)
    boxes = [*left, centre, *right]
    return _Drawing(
        width=boxes[-1].x + _BOX_WIDTH + 2,
        height=(rows - 1) * _ROW_STEP + _BOX_HEIGHT + 4,
        boxes=boxes,
        edges=[_edge(box, centre) for box in left] + [_edge(centre, box) for box in right],
    )


def _some(nodes: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    if len(nodes) <= _NEIGHBOURS_DRAWN:
        return list(nodes)
    return [*nodes[: _NEIGHBOURS_DRAWN - 1], ("and others", "…")]


def _edge(start: _Box, end: _Box) -> str:
    x1, y1 = start.x + _BOX_WIDTH, start.y + _BOX_HEIGHT // 2
    x2, y2 = end.x, end.y + _BOX_HEIGHT // 2
    bend = (x1 + x2) // 2
    return f"M{x1} {y1}C{bend} {y1} {bend - 6} {y2} {x2 - 1} {y2}m-5 -4l5 4l-5 4"
