"""`graphcheck gate`."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import click

from graphcheck import api
from graphcheck.cli import reporting
from graphcheck.cli.common import VERBOSE, target_option, verbose_option
from graphcheck.commands.gate.baseline import DEFAULT_NAME
from graphcheck.report.gate import gate_lines

_USUAL_BASELINE = "\0"  # stands for an option without its value, and can be no path


@click.command("gate", short_help="Check many models against many releases, for CI.")
@click.argument("models", nargs=-1, type=click.Path(readable=False), metavar="[MODEL]...")
@target_option
@reporting.outputs_option
@reporting.device_option
@reporting.allow_op_option
@click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    help="The configuration.  [default: the nearest graphcheck.toml or pyproject.toml]",
)
@click.option(
    "--baseline",
    is_flag=False,
    flag_value=_USUAL_BASELINE,
    metavar="[FILE]",
    help=f"Fail only on what is worse than in this baseline.  [default: {DEFAULT_NAME}]",
)
@click.option(
    "--write-baseline",
    is_flag=False,
    flag_value=_USUAL_BASELINE,
    metavar="[FILE]",
    help="Accept the models as they are now, and record that.",
)
@click.option(
    "--changed",
    is_flag=True,
    help="Take the arguments as changed files, and check the configured models that they affect.",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 61),
    metavar="N",
    help="The number of processes.  [default: all cores]",
)
@reporting.fail_on_option
@reporting.formats_option
@reporting.report_option
@verbose_option
@click.pass_context
def command(
    context: click.Context,
    /,
    models: tuple[str, ...],
    targets: tuple[str, ...],
    outputs: tuple[str, ...],
    device: Literal["cpu", "gpu"] | None,
    allow_ops: tuple[str, ...],
    config_path: Path | None,
    baseline: str | None,
    write_baseline: str | None,
    changed: bool,
    jobs: int | None,
    fail_on: Literal["error", "warning", "note", "never"] | None,
    output_format: str,
    reports: list[reporting.Report],
) -> None:
    """Check models against targets, and fail if one would not run there.

    A MODEL is a file, a folder to search or a pattern. Settings come from [tool.graphcheck] in
    pyproject.toml or from graphcheck.toml; flags win. No TensorFlow is needed for releases.

    \b
    Examples:
      graphcheck gate                               as configured
      graphcheck gate models/ -t 1.15 -t '>=2.10'   from arguments
      graphcheck gate -t requirements.txt           against the project's own pin
      graphcheck gate --write-baseline              accept today's findings,
      graphcheck gate --baseline                    then fail only on new ones
      graphcheck gate --format github --report sarif=models.sarif

    Exit status: 0 passed; 1 failed; 2 a model or a setting could not be read.
    """
    result = api.gate(
        models,
        targets,
        outputs=outputs,
        device=device,
        allow_ops=allow_ops,
        config=config_path,
        baseline=baseline == _USUAL_BASELINE or baseline or False,
        write_baseline=write_baseline == _USUAL_BASELINE or write_baseline or False,
        changed=changed,
        fail_on=fail_on,
        jobs=jobs,
        neighbourhoods=reporting.wants_drawings(output_format, reports),
    )
    reporting.emit(
        output_format,
        reports,
        lines=lambda: gate_lines(result, verbose=context.meta[VERBOSE]),
        document=result.to_json,
        result=lambda: result,
        inputs=lambda: [
            *result.settings_files,
            *(file for model in result.models for file in (Path(model.path), *model.files)),
        ],
    )
    context.exit(result.exit_status)
