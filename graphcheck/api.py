"""The public functions. Each command calls one of them and prints what it returns.

Nothing heavy is imported until a function is called, and TensorFlow never is: it runs in a process
of its own, so the caller may have any TensorFlow loaded.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from graphcheck.errors import UsageError

if TYPE_CHECKING:
    from graphcheck.findings import Inspection

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]  # one, or several
Paths = StrPath | Iterable[StrPath]


def inspect(
    model: StrPath,
    targets: Paths = (),
    *,
    outputs: Names = (),
    device: Literal["cpu", "gpu"] = "cpu",
    confirm: bool = False,
    allow_host_access: bool = False,
    allow_ops: Names = (),
    op_libraries: Paths = (),
    imports: Names = (),
    tags: Names = (),
    signature: str | None = None,
    graph: StrPath | None = None,
    neighbourhoods: bool = False,
) -> Inspection:
    """Say whether each target runs `model`, and which releases do.

    The arguments are those of `graphcheck inspect`. With `neighbourhoods`, the result also holds
    the nodes around each offending one. An incompatible model is a result and not an exception.
    """
    from graphcheck.formats.loader import load_model
    from graphcheck.inspection.inspector import inspect_model
    from graphcheck.inspection.options import Options
    from graphcheck.targets.resolve import resolve_targets

    if device not in ("cpu", "gpu"):
        raise UsageError(f"{device!r} is not a device.", "Choose cpu or gpu.")
    loaded = load_model(os.fspath(model), tags=_texts(tags), graph=_optional_path(graph))
    resolved = resolve_targets(
        _texts(targets),
        fall_back_to_catalog=True,
        op_libraries=_texts(op_libraries),
        imports=_texts(imports),
    )
    options = Options(
        outputs=_texts(outputs),
        device=device,
        allow_ops=_texts(allow_ops),
        confirm=confirm,
        allow_host_access=allow_host_access,
        signature=signature,
        neighbourhoods=neighbourhoods,
    )
    return inspect_model(loaded, resolved, options)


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
    return tuple(map(os.fspath, items))


def _optional_path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
