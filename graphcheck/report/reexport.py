"""The text report of `graphcheck reexport`."""

from __future__ import annotations

from collections.abc import Sequence

from graphcheck.report import terminal
from graphcheck.report.snippets import snippet
from graphcheck.report.terminal import Line, Span
from graphcheck.results.export import Export, Port
from graphcheck.targets import catalog
from graphcheck.targets.keras import catalog as keras_catalog
from graphcheck.text import count_of, listing, shape_text, size_text
from graphcheck.versions import (
    FAMILIES,
    KERAS,
    RUNTIMES,
    TENSORFLOW,
    line_of,
    releases_text,
    split_name,
    title_of,
    titled,
)

_FORMS = {
    "frozen": "frozen graph",
    "pbtxt": "frozen graph as text",
    "saved-model": "SavedModel",
    "keras": "Keras model",
    "onnx": "ONNX model",
    "tflite": "TFLite model",
}
_MOST_LISTED = 3  # of the targets; more are joined into ranges
_SAVED_ANEW = "the same layers are saved anew, in the form that the target reads"


def report_lines(export: Export) -> list[Line]:
    facts = [_FORMS[export.form], *([size_text(export.size_bytes)] if export.written else [])]
    facts.append(f"for {_title(export.targets, export)}")
    verb = "wrote " if export.written else "would write "
    lines: list[Line] = [[verb, Span(export.output, "bold"), "  ", ", ".join(facts)]]
    rows = [_port_row("in", port) for port in export.inputs]
    rows += [_port_row("out", port) for port in export.outputs]
    rows += [["init", Span(name, "name"), Span("(run it once)", "dim")] for name in export.init]
    lines += terminal.table(rows, indent=2)
    for note in export.notes:
        lines += terminal.wrapped(note, 2, "dim")
    if export.runners_up:
        lines += terminal.wrapped(f"Runners-up: {listing(export.runners_up)}", 2, "dim")
    unchanged = _SAVED_ANEW if export.form == "keras" else "no changes are needed"
    lines += ["", Span("changes" if export.changes else unchanged, "bold")]
    width = max((len(change.rewrite) for change in export.changes), default=0) + 4
    for change in export.changes:
        part = "layer" if export.form == "keras" else "node"
        count = f" ({count_of(len(change.nodes), part)})" if change.nodes else ""
        lead = f"  {change.rewrite}".ljust(width)
        lines += terminal.wrapped(change.message.removesuffix(".") + count, width, lead=lead)
    for warning in export.warnings:
        lines += ["", *terminal.wrapped(warning, 2, lead=Span("warning: ", "warning"))]
    if export.written:
        lines += [
            "",
            Span("To run it:", "bold"),
            *(Span(f"  {line}", "code") for line in snippet(export)),
        ]
        lines += ["", *_verification_lines(export)]
    return lines


def _title(targets: Sequence[str], export: Export) -> str:
    known = keras_catalog.names() if export.form == "keras" else catalog.versions()
    return titled(releases_text(targets, known if len(targets) > _MOST_LISTED else ()))


def _port_row(label: str, port: Port) -> list[terminal.Cell]:
    remarks = [f"from {port.source}"] if port.source != port.name else []
    remarks += [f"the feature {port.feature}"] if port.feature else []
    remarks += ["optional"] if port.optional else []
    remarks += [f"feed it to {port.state_of} next"] if port.state_of else []
    remark = Span(f"({', '.join(remarks)})" if remarks else "", "dim")
    return [label, Span(port.name, "name"), port.dtype or "", shape_text(port.shape), remark]


def _ran_in(export: Export) -> str:
    """Empty if nothing ran the result. A release of Keras runs on some TensorFlow."""
    verification = export.verification
    versions = ", ".join(filter(None, (verification.ran_on, *verification.also_ran_on)))
    if not versions:
        return ""
    where = f"{RUNTIMES.get(export.form, FAMILIES[TENSORFLOW])} {versions}"
    at_hand = (line_of(name) for name in export.targets if name not in verification.not_run_on)
    keras = [line for family, line in map(split_name, at_hand) if family == KERAS]
    return f"{where} with Keras {', '.join(keras)}" if keras else where


def _verification_lines(export: Export) -> list[Line]:
    verification, where = export.verification, _ran_in(export)
    if verification.status == "passed":
        text = f"verified in {where}: the largest difference from the source"
        reference = verification.reference_ran_on
        if reference and (reference != verification.ran_on or export.form in RUNTIMES):
            text += f" (run in {title_of(reference)})"
        text += f" is {verification.max_abs_diff or 0:.2g}"
        lines = terminal.wrapped(text, 2, lead=[terminal.PASSED, " "])
    else:
        lead = Span(f"verification {verification.status}: ", "warning")
        lines = terminal.wrapped(verification.reason or "", 2, lead=lead)
    for note in verification.notes:
        lines += terminal.wrapped(note, 2, "dim")
    if export.form in RUNTIMES:
        return lines
    if absent := verification.not_run_on:
        lines += terminal.wrapped(f"Not installed here: {_title(absent, export)}.", 2, "dim")
    if not where:
        return [*lines, "No release ran the result; for every one it is only predicted to run."]
    return [*lines, f"The result ran in {where}; any other release is predicted."]
