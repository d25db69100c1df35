"""The inputs and outputs of an .onnx or .tflite file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphcheck.commands.reexport.frozen import Frozen
from graphcheck.ir.read import short_name
from graphcheck.results.export import Port
from graphcheck.text import shell_command
from graphcheck.versions import TFLITE


def written_ports(frozen: Frozen, form: str) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """They go by their names in the source, in the style of the format's own converter."""
    taken: set[str] = set()

    def written(port: Port) -> Port:
        name = short_name(port.source) if form == TFLITE else port.source
        while name in taken:
            name += "_"
        taken.add(name)
        return replace(port, name=name, optional=False)

    inputs = {port.name: written(port) for port in frozen.inputs}
    outputs = (
        replace(written(port), state_of=port.state_of and inputs[port.state_of].name)
        for port in frozen.outputs
    )
    return tuple(inputs.values()), tuple(outputs)


def fixing_flags(inputs: Sequence[Port]) -> list[str]:
    """A sentence with the flags that fix the open sizes, if there are any."""
    words = ["--fix-shapes"]
    for port in inputs:
        if port.shape is None or None in port.shape:
            sizes = (
                str(size or ("N" if axis else 1)) for axis, size in enumerate(port.shape or ())
            )
            words += ["--input-shape", f"{port.source}={','.join(sizes) or 'N,N'}"]
    if len(words) == 1:
        return []
    legend = ", with your sizes for N" * any("N" in word.rpartition("=")[2] for word in words)
    return [f"If open sizes are the cause, fix them{legend}: {shell_command(*words)}"]
