"""`graphcheck explain`."""

from __future__ import annotations

import sys

import click

from graphcheck import progress
from graphcheck.cli.common import format_option, print_result, verbose_option


@click.command("explain")
@click.argument("log", default="-", type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--model",
    type=click.Path(readable=False),
    metavar="MODEL",
    help="The model that failed: also list the errors that would come next.",
)
@click.option(
    "-t",
    "--target",
    metavar="TARGET",
    help="The release or converter that failed. By default, the newest that fits the log.",
)
@click.option("--encoding", metavar="NAME", help="The log's code page, if it is not Unicode.")
@format_option()
@verbose_option
@click.pass_context
def command(
    context: click.Context,
    log: str,
    model: str | None,
    target: str | None,
    encoding: str | None,
    output_format: str,
) -> None:
    """Find the cause of a failure in its log, and the command that fixes it.

    LOG is a file, or - (the default) for standard input. No TensorFlow is needed.

    \b
    Examples:
      graphcheck explain error.log
      python detect.py 2>&1 | graphcheck explain --model frozen.pb

    Exit status: 0 a diagnosis; 1 not recognised; 2 could not finish.
    """
    # Late: `graphcheck --help` imports every command.
    from graphcheck.api import explain
    from graphcheck.report.explain import explanation_lines

    if log == "-" and sys.stdin and sys.stdin.isatty():
        progress.step("Paste the log, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    explanation = explain(log, model=model, target=target, encoding=encoding)
    print_result(output_format, explanation.to_json(), explanation_lines(explanation))
    context.exit(0 if explanation.recognised else 1)
