"""Writing files and folders so that a failure leaves either the old one or the whole new one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphcheck.errors import OutputError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a free path for a file or folder, which becomes `destination` if the block succeeds."""
    import shutil
    import tempfile

    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        workspace = Path(tempfile.mkdtemp(prefix=".graphcheck-", dir=destination.parent))
        try:
            yield workspace / "new"
            _move_into_place(workspace / "new", destination, spare=workspace / "old")
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
    except OSError as error:
        raise OutputError(
            f"Cannot write {destination}: {error.strerror or error}.",
            "Free some space or choose another path. Nothing there was changed.",
        ) from error


def write_whole(destination: Path, data: bytes) -> None:
    with staged(destination) as path:
        path.write_bytes(data)


def _move_into_place(new: Path, destination: Path, spare: Path) -> None:
    if not (new.is_dir() and destination.is_dir()):
        os.replace(new, destination)
        return
    try:
        destination.rename(spare)  # a folder cannot be replaced in one step
        new.rename(destination)
    except BaseException:
        if not destination.exists():
            spare.rename(destination)
        raise
