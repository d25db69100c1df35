"""What the commands share: options, and how a result is printed.

A command raises `GraphcheckError` freely; `cli.group` turns it into text or JSON and a status.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import click

from graphcheck.report import terminal
from graphcheck.results.inspection import SCHEMA_VERSION
from graphcheck.versions import RUNTIMES

Command = TypeVar("Command", bound=Callable[..., Any])

VERBOSE = "graphcheck.verbose"  # keys of click's `Context.meta`
FORMAT = "graphcheck.format"


def _remember_verbose(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta[VERBOSE] = value or context.meta.get(VERBOSE, False)


def _remember_format(context: click.Context, _: click.Parameter, value: str) -> str:
    context.meta[FORMAT] = value
    return value


def _complete_target(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from graphcheck.targets import catalog

    specs = ["local", "all", *RUNTIMES, *(target.spec for target in catalog.releases())]
    return [spec for spec in specs if spec.startswith(typed)]


def comma_separated(_: click.Context, __: click.Parameter, given: Iterable[str]) -> tuple[str, ...]:
    """The callback of a repeatable option that also takes A,B."""
    return tuple(name.strip() for value in given for name in value.split(",") if name.strip())


verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_remember_verbose,
    help="Show TensorFlow's own log and other details on stderr.",
)

target_option = click.option(
    "-t",
    "--target",
    "targets",
    multiple=True,
    metavar="TARGET",
    shell_complete=_complete_target,
    help="local (the default), a release (1.4), a range ('>=2.10,<2.20'), all, a Python or its "
    "environment, a captured file, a requirement, an image, or a file that pins TensorFlow. "
    "For a Keras file also a release of Keras (keras:3.4). To inspect or gate a conversion, onnx "
    "or tflite. Repeatable.",
)


def format_option(*more: str) -> Callable[[Command], Command]:
    """`--format`, passed as `output_format`: text, json and any `more`."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(list(dict.fromkeys(["text", "json", *more]))),
        default="text",
        show_default=True,
        callback=_remember_format,
        help="The form of the report on stdout.",
    )


def print_json(document: Mapping[str, Any]) -> None:
    document = {"schema_version": SCHEMA_VERSION, **document}
    terminal.write_document(json.dumps(document, indent=2) + "\n")


def print_result(
    output_format: str, document: Mapping[str, Any], lines: Iterable[terminal.Line]
) -> None:
    if output_format == "json":
        print_json(document)
    else:
        terminal.write(lines)
