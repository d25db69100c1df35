"""The public functions. Each command calls one of them and prints what it returns.

Nothing heavy is imported until a function is called, and TensorFlow never is: it runs in a process
of its own, so the caller may have any TensorFlow loaded.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import graphcheck  # its result classes are imported when an annotation is resolved
from graphcheck.errors import UsageError
from graphcheck.formats.scratch import reading_archives

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]  # one, or several
Paths = StrPath | Iterable[StrPath]


@reading_archives
def inspect(
    model: StrPath,
    targets: Paths = (),
    *,
    outputs: Names = (),
    device: Literal["cpu", "gpu"] = "cpu",
    confirm: bool = False,
    allow_host_access: bool = False,
    allow_code: bool = False,
    allow_ops: Names = (),
    op_libraries: Paths = (),
    imports: Names = (),
    tags: Names = (),
    signature: str | None = None,
    graph: StrPath | None = None,
    neighbourhoods: bool = False,
) -> graphcheck.Inspection:
    """Say whether each target runs `model`, and which releases do.

    The arguments are those of `graphcheck inspect`. With `neighbourhoods`, the result also holds
    the nodes around each offending one. An incompatible model is a result and not an exception.
    """
    from graphcheck.commands.inspect.options import Options
    from graphcheck.formats.loader import load_model
    from graphcheck.targets.resolve import resolve_targets

    if device not in ("cpu", "gpu"):
        raise UsageError(f"{device!r} is not a device.", "Choose cpu or gpu.")
    loaded = load_model(
        os.fspath(model), weights=confirm, tags=_texts(tags), graph=_optional_path(graph)
    )
    options = Options(
        outputs=_texts(outputs),
        device=device,
        allow_ops=_texts(allow_ops),
        confirm=confirm,
        allow_host_access=allow_host_access,
        signature=signature,
        neighbourhoods=neighbourhoods,
        allow_code=allow_code,
    )
    if loaded.keras and loaded.keras.has_architecture:
        from graphcheck.commands.inspect.keras import inspect_keras
        from graphcheck.targets.keras.resolve import resolve_keras_targets

        resolved = resolve_keras_targets(_texts(targets), fall_back_to_catalog=True)
        return inspect_keras(loaded, resolved, options)
    from graphcheck.commands.inspect.command import inspect_model

    resolved = resolve_targets(
        _texts(targets),
        fall_back_to_catalog=True,
        op_libraries=_texts(op_libraries),
        imports=_texts(imports),
    )
    return inspect_model(loaded, resolved, options)


@reading_archives
def reexport(
    source: StrPath,
    output: StrPath | None = None,
    *,
    targets: Paths = (),
    outputs: Names = (),
    inputs: Names = (),
    values: Mapping[str, Any] | None = None,
    signature: str | None = None,
    tags: Names = (),
    graph: StrPath | None = None,
    ema: bool = False,
    inference: bool = False,
    keep_training: bool = False,
    optimize: bool = False,
    fix_shapes: bool = False,
    to: Literal["frozen", "pbtxt", "saved-model", "keras", "onnx", "tflite"] = "frozen",
    opset: int | None = None,
    feed: StrPath | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    verify: bool = True,
    dry_run: bool = False,
    force: bool = False,
    allow_host_access: bool = False,
    model_fn: str | None = None,
    allow_code: bool = False,
    custom_objects: StrPath | None = None,
    float32: bool = False,
    op_libraries: Paths = (),
    imports: Names = (),
    allow_ops: Names = (),
    require_verified: bool = False,
) -> graphcheck.Export:
    """Write a verified graph that runs on every target.

    The arguments are those of `graphcheck reexport`; `values` is its --set. Raises `RefusedError`
    if the result would be wrong, and then writes nothing.
    """
    from graphcheck.commands.keras.options import KerasOptions
    from graphcheck.commands.reexport import command
    from graphcheck.commands.reexport.options import ExportOptions
    from graphcheck.passes.freeze.options import Reading
    from graphcheck.verify.options import VerifyOptions

    shapes = _shapes(input_shapes)
    options = ExportOptions(
        source=os.fspath(source),
        tags=_texts(tags),
        graph=_optional_path(graph),
        keras=KerasOptions(model_fn, allow_code, _optional_path(custom_objects), float32),
        reading=Reading(
            outputs=_texts(outputs),
            inputs=_texts(inputs),
            values=values or {},
            signature=signature,
            ema=ema,
            inference=inference,
            keep_training=keep_training,
            optimize=optimize,
            fix_shapes=fix_shapes,
            allow_host_access=allow_host_access,
            allow_ops=_texts(allow_ops),
        ),
        targets=_texts(targets),
        op_libraries=_texts(op_libraries),
        imports=_texts(imports),
        output=_optional_path(output),
        form=to,
        opset=opset,
        dry_run=dry_run,
        force=force,
        verify=verify,
        checks=VerifyOptions(
            _optional_path(feed), shapes, rtol, atol, seed, allow_host_access, require_verified
        ),
    )
    return command.reexport(options)


@reading_archives
def compare(
    a: StrPath,
    b: StrPath | None = None,
    *,
    targets: Paths = (),
    feed: StrPath | None = None,
    outputs: Names = (),
    inputs: Names = (),
    values: Mapping[str, Any] | None = None,
    signature: str | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    allow_host_access: bool = False,
    allow_code: bool = False,
) -> graphcheck.Comparison:
    """Run two models, or one model in two targets, on the same inputs.

    The arguments are those of `graphcheck compare`. A difference is a result, not an exception.
    """
    from graphcheck.commands.compare import command
    from graphcheck.commands.compare.options import CompareOptions
    from graphcheck.passes.freeze.options import Reading
    from graphcheck.verify.options import VerifyOptions

    options = CompareOptions(
        a=os.fspath(a),
        b=_optional_path(b),
        targets=_texts(targets),
        reading=Reading(_texts(outputs), _texts(inputs), values or {}, signature),
        allow_code=allow_code,
        checks=VerifyOptions(
            _optional_path(feed), _shapes(input_shapes), rtol, atol, seed, allow_host_access
        ),
    )
    return command.compare(options)


@reading_archives
def explain(
    log: StrPath | None = None,
    *,
    text: str | bytes | None = None,
    model: StrPath | None = None,
    target: str | None = None,
    encoding: str | None = None,
) -> graphcheck.Explanation:
    """Find the cause of a failure in the file `log`, or in a log's `text`.

    The other arguments are those of `graphcheck explain`.
    """
    from graphcheck.commands.explain import command as explainer

    return explainer.explain(log, text=text, model=model, target=target, encoding=encoding)


def gate(
    paths: Paths = (),
    targets: Paths = (),
    *,
    outputs: Names = (),
    device: Literal["cpu", "gpu"] | None = None,
    allow_ops: Names = (),
    config: StrPath | None = None,
    baseline: StrPath | bool = False,
    write_baseline: StrPath | bool = False,
    changed: bool = False,
    fail_on: Literal["error", "warning", "note", "never"] | None = None,
    jobs: int | None = 1,
    neighbourhoods: bool = False,
) -> graphcheck.GateResult:
    """Check many models against many targets. A model that fails or is unreadable is a result.

    The arguments are those of `graphcheck gate`, and outrank its configuration. True stands for the
    usual baseline. `jobs=None` is all cores; processes import the calling script, so with any but
    one it needs `if __name__ == "__main__"`.
    """
    from graphcheck.commands.gate.command import Request, run_gate
    from graphcheck.commands.gate.config import Settings, load_config

    settings = Settings(
        _texts(targets) or None, _texts(outputs) or None, device, _texts(allow_ops) or None
    )
    request = Request(
        _texts(paths), changed, settings, fail_on, baseline, write_baseline, neighbourhoods, jobs
    )
    return run_gate(load_config(config), request)


def _texts(given: Paths) -> tuple[str, ...]:
    """One text counts as a list of one, and never as its letters."""
    items = (
        [given]
        if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
        else list(given)
    )
    for item in items:
        if not isinstance(item, str | os.PathLike):
            # As a number, release 2.10 would be read as 2.1.
            raise UsageError(f"Expected a text or a path, not {item!r}.", "Put it in quotes.")
    return tuple(os.fspath(item) for item in items)


def _shapes(given: Mapping[str, Sequence[int]] | None) -> dict[str, tuple[int, ...]]:
    return {name: tuple(shape) for name, shape in (given or {}).items()}


def _optional_path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
