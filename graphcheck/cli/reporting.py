"""The options and the output that `inspect` and `gate` share."""

from __future__ import annotations

import importlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from graphcheck.cli.common import comma_separated, format_option
from graphcheck.errors import OutputError
from graphcheck.files import write_whole
from graphcheck.report import terminal
from graphcheck.text import did_you_mean

if TYPE_CHECKING:
    from graphcheck.results.gate import GateResult

FORMATS = ("text", "json", "sarif", "junit", "github", "markdown", "html")


class Report(NamedTuple):
    format: str
    path: Path


def _parse_reports(_: click.Context, __: click.Parameter, given: Iterable[str]) -> list[Report]:
    reports: dict[str, Report] = {}
    for value in given:
        name, _equals, path = value.partition("=")
        if not path:
            raise click.BadParameter(f"{value!r} is not FORMAT=PATH, such as html=report.html.")
        if name not in FORMATS:
            hint = did_you_mean(name, FORMATS) or f"Choose from {', '.join(FORMATS)}."
            raise click.BadParameter(f"{name!r} is not a format. {hint}")
        if path == "-" or os.path.isdir(path):
            raise click.BadParameter(f"{path!r} is not a file's name. --format prints a report.")
        report = Report(name, Path(os.path.expanduser(path)))
        if reports.setdefault(os.path.realpath(report.path), report).format != name:
            raise click.BadParameter(f"Two reports would be written to {path}.")
    return list(reports.values())


def _complete_report(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [f"{name}=" for name in FORMATS if name.startswith(typed)]


outputs_option = click.option(
    "--outputs",
    multiple=True,
    callback=comma_separated,
    metavar="A,B",
    help="Judge only what these tensors need. By default the outputs are worked out.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"]),
    help="The build that will run the model.  [default: cpu]",
)
allow_op_option = click.option(
    "--allow-op",
    "allow_ops",
    multiple=True,
    callback=comma_separated,
    metavar="OP",
    help="Accept an op that your own code registers. Repeatable.",
)
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "note", "never"]),
    help="The lowest level of finding that gives exit status 1.  [default: error]",
)
formats_option = format_option(*FORMATS)
report_option = click.option(
    "--report",
    "reports",
    multiple=True,
    callback=_parse_reports,
    shell_complete=_complete_report,
    metavar="FORMAT=PATH",
    help="Also write a report to a file. Repeatable.",
)


def wants_drawings(output_format: str, reports: Sequence[Report]) -> bool:
    return "html" in (output_format, *(report.format for report in reports))


def emit(
    output_format: str,
    reports: Sequence[Report],
    *,
    lines: Callable[[], list[terminal.Line]],
    document: Callable[[], dict[str, Any]],
    result: Callable[[], GateResult],
    inputs: Callable[[], Iterable[Path]],
) -> None:
    """Write the report files, then print one. Only the forms that are asked for are built."""

    def rendered(name: str) -> str:
        if name == "text":
            return terminal.plain(lines())
        if name == "json":
            return json.dumps(document(), indent=2) + "\n"
        return importlib.import_module(f"graphcheck.report.{name}").render(result())

    existing = [report.path for report in reports if report.path.is_file()]
    if existing:
        _refuse_inputs(existing, inputs())
    for report in reports:
        _write(report.path, rendered(report.format).encode("utf-8", "backslashreplace"))
    if output_format == "text":
        terminal.write(lines())
    else:
        terminal.write_document(rendered(output_format))


def _refuse_inputs(destinations: Sequence[Path], inputs: Iterable[Path]) -> None:
    for source in filter(Path.is_file, inputs):
        for destination in destinations:
            if destination.samefile(source):
                raise OutputError(
                    f"{destination} is one of the inputs, so no report was written.",
                    "Give --report another path.",
                )


def _write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_bytes(data)
    else:
        write_whole(path, data)
