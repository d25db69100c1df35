"""`graphcheck inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphcheck import api
from graphcheck.cli import reporting
from graphcheck.cli.common import VERBOSE, comma_separated, target_option, verbose_option
from graphcheck.formats.loader import load_model
from graphcheck.report.inspection import inspection_lines

if TYPE_CHECKING:
    from graphcheck.results.gate import GateResult


@click.command("inspect", short_help="Say which TensorFlow releases run a model, and why not.")
@click.argument("model", type=click.Path(allow_dash=True, readable=False))
@target_option
@reporting.outputs_option
@reporting.device_option
@click.option("--confirm", is_flag=True, help="Also run the graph in each target that is at hand.")
@click.option(
    "--allow-host-access",
    is_flag=True,
    help="Let --confirm run a graph that touches files or the network, or runs embedded code.",
)
@click.option("--allow-code", is_flag=True, help="Let --confirm run the code in a Keras file.")
@reporting.allow_op_option
@click.option(
    "--op-library",
    "op_libraries",
    multiple=True,
    type=click.Path(),
    metavar="FILE.so",
    help="Load custom ops into a real target. Repeatable.",
)
@click.option(
    "--import",
    "imports",
    multiple=True,
    metavar="MODULE",
    help="Import a package that registers ops, such as tensorflow_text. Repeatable.",
)
@click.option("--ops", is_flag=True, help="List the ops in the graph, commonest first.")
@click.option(
    "--tags",
    multiple=True,
    callback=comma_separated,
    metavar="A,B",
    help="The tag set of a SavedModel's graph.  [default: serve]",
)
@click.option("--signature", metavar="KEY", help="Judge only this signature of a SavedModel.")
@click.option("--graph", type=click.Path(), help="The graph of a checkpoint with no .meta file.")
@reporting.fail_on_option
@reporting.formats_option
@reporting.report_option
@verbose_option
@click.pass_context
def command(
    context: click.Context,
    /,
    model: str,
    device: str | None,
    ops: bool,
    fail_on: str | None,
    output_format: str,
    reports: list[reporting.Report],
    **options: Any,
) -> None:
    """Say which TensorFlow releases run MODEL, what stops the others, and how to fix it.

    MODEL is a frozen or text graph, a checkpoint, a MetaGraph, a SavedModel or a Keras file; - is
    standard input. No TensorFlow is needed when the targets are releases, and nothing is run
    without --confirm.

    \b
    Examples:
      graphcheck inspect model.pb                    against the installed TensorFlow
      graphcheck inspect model.pb -t 1.4             against a release
      graphcheck inspect saved_model/ -t all --ops   against every release
      graphcheck inspect model.ckpt --outputs probs  only what one output needs
      graphcheck inspect model.h5 -t keras:3.4       whether that Keras loads it
      graphcheck inspect model.pb -t uv.lock --report html=report.html

    Exit status: 0 fine; 1 findings at or above --fail-on; 2 could not finish.
    """
    inspection = api.inspect(
        model,
        device="gpu" if device == "gpu" else "cpu",
        neighbourhoods=reporting.wants_drawings(output_format, reports),
        **options,
    )

    def inputs() -> list[Path]:
        files = [Path(name) for name in (*options["targets"], *options["op_libraries"])]
        if model != "-":
            files += load_model(model, tags=options["tags"], graph=options["graph"]).members
        return files

    def result() -> GateResult:
        from graphcheck.results.gate import GateResult  # late: text and JSON do without

        return GateResult.of(inspection, fail_on or "error")

    reporting.emit(
        output_format,
        reports,
        lines=lambda: inspection_lines(inspection, ops=ops, verbose=context.meta[VERBOSE]),
        document=inspection.to_json,
        result=result,
        inputs=inputs,
    )
    context.exit(int(inspection.fails(fail_on or "error")))
