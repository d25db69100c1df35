"""graphcheck reexport"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import click

from graphcheck.cli import common
from graphcheck.results.export import FORM_BY_ENDING, FORMS, Form


def _implied_form(source: str, output: str, targets: tuple[str, ...]) -> Form:
    from graphcheck.targets.resolve import family_of

    if ending := os.path.splitext(output)[1]:
        return FORM_BY_ENDING.get(ending.lower(), "frozen")
    is_keras_file = source.lower().endswith((".keras", ".h5", ".hdf5"))
    return "keras" if is_keras_file and "keras" in map(family_of, targets) else "frozen"


def _names(flag: str, help_text: str) -> Callable[[common.Command], common.Command]:
    return click.option(
        flag, multiple=True, metavar="A,B", callback=common.comma_separated, help=help_text
    )


def _switch(flag: str, help_text: str) -> Callable[[common.Command], common.Command]:
    return click.option(flag, is_flag=True, help=help_text)


@click.command("reexport")
@click.argument("source", type=click.Path(readable=False, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    help="Where to write. By default, a name like the source's in the current folder.",
)
@common.target_option
@_names("--outputs", "Tensors or signature keys to keep. By default, the predictions.")
@_names("--inputs", "Tensors at which to cut the graph; they become placeholders.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Fix a placeholder, variable or other tensor to a value. Repeatable.",
)
@click.option("--signature", metavar="KEY", help="The SavedModel signature to export.")
@_names("--tags", "The tags of the SavedModel's graph, if it has several.")
@click.option("--graph", type=click.Path(), help="The graph of a checkpoint that has no .meta.")
@click.option(
    "--model-fn", metavar="MODULE:FUNCTION", help="Builds the model for a file of weights only."
)
@_switch("--ema", "Use the moving averages of the weights.")
@_switch("--inference", "Convert dropout and batch normalisation that are built in training mode.")
@_switch("--keep-training", "Keep them in a training checkpoint, where they are converted unasked.")
@_switch("--optimize", "Fold constants and batch normalisation, and remove needless nodes.")
@_switch("--fix-shapes", "Write the --input-shape values into the graph.")
@click.option(
    "--to",
    type=click.Choice(FORMS),
    help="What to write.  [default: by the ending of -o, else keras for -t keras:X, else frozen]",
)
@click.option("--opset", type=int, metavar="N", help="The ONNX opset to write.  [default: 15]")
@_switch("--dry-run", "Show what would change, and write nothing.")
@_switch("--force", "Replace an existing output. An input is never replaced.")
@click.option("--feed", type=click.Path(), metavar="X.npz", help="Inputs to verify with.")
@click.option(
    "--input-shape",
    "shapes",
    multiple=True,
    metavar="NAME=1,224,224,3",
    help="The shape to verify an input with. Repeatable.",
)
@click.option("--rtol", type=float, help="The relative tolerance of verification.")
@click.option(
    "--atol", type=float, help="The absolute tolerance. By default it scales with the values."
)
@click.option("--seed", type=int, default=0, help="The seed of the made-up inputs.")
@_switch("--no-verify", "Write the result without running it.")
@_switch("--require-verified", "Write nothing, and exit 1, unless verification passes.")
@_switch("--allow-host-access", "Let the model read or write files outside its own folder.")
@_switch("--allow-code", "Run the Python code that a Keras file holds, as in Lambda layers.")
@click.option(
    "--custom-objects",
    type=click.Path(),
    metavar="FILE.py",
    help="Defines the custom layers and functions that a Keras file names.",
)
@_switch("--float32", "Make a mixed-precision Keras model compute in float32.")
@click.option(
    "--op-library",
    "op_libraries",
    multiple=True,
    type=click.Path(),
    help="A library of custom ops to load. Repeatable.",
)
@click.option(
    "--import",
    "imports",
    multiple=True,
    metavar="MODULE",
    help="A module that registers ops, such as tensorflow_text. Repeatable.",
)
@click.option(
    "--allow-op",
    "allow_ops",
    multiple=True,
    metavar="OP",
    callback=common.comma_separated,
    help="A custom op that the runtime is known to have. Repeatable.",
)
@common.format_option()
@common.verbose_option
def command(
    source: str,
    settings: tuple[str, ...],
    shapes: tuple[str, ...],
    to: Form | None,
    no_verify: bool,
    output_format: str,
    **options: Any,
) -> None:
    """Write a model in a form that the targets run, and verify it.

    SOURCE is a checkpoint, a SavedModel, a Keras file or a frozen graph. The result is a frozen
    graph, a SavedModel, or a Keras, ONNX or TFLite file. It is checked against every target, run,
    and compared with the source before it is written.

    \b
    Examples:
      graphcheck reexport train/model.ckpt-5000
      graphcheck reexport model.keras -t 1.15 -o model.pb
      graphcheck reexport model.keras -t 2.15 --to keras -o model.h5
      graphcheck reexport frozen.pb -t 1.4 -t 2.15 --dry-run
      graphcheck reexport saved_model/ -t 2.4 --to saved-model

    Exit status: 0 written; 1 refused, with nothing written; 2 could not finish.
    """
    from graphcheck.api import reexport
    from graphcheck.passes.freeze.values import parse_settings
    from graphcheck.report.reexport import report_lines
    from graphcheck.verify.options import parse_input_shapes

    export = reexport(
        source,
        values=parse_settings(settings),
        input_shapes=parse_input_shapes(shapes),
        to=to or _implied_form(source, options["output"] or "", options["targets"]),
        verify=not no_verify,
        **options,
    )
    common.print_result(output_format, export.to_json(), report_lines(export))
