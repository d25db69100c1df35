"""Finding a Python of a given version: on PATH, in pyenv, or from conda."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphcheck.targets.cache import interpreter_in

_REPORT_VERSION = "import sys, venv, ensurepip; print('%d.%d' % sys.version_info[:2])"


def find_python(versions: Sequence[str]) -> tuple[Path, str] | None:
    """The first working interpreter of one of `versions`, and which of them it is."""
    for version in versions:
        for candidate in _candidates(version):
            if _version_of(candidate) == version:
                return candidate, version
    return None


def find_conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def _candidates(version: str) -> Iterator[Path]:
    if version == "{}.{}".format(*sys.version_info):
        yield Path(sys.executable)
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for pattern in (f"versions/{version}.*", f"pyenv-win/versions/{version}.*"):
        yield from filter(None, map(interpreter_in, sorted(pyenv.glob(pattern), reverse=True)))
    yield from map(Path, filter(None, map(shutil.which, ("python3", "python"))))


def _version_of(python: Path) -> str | None:
    # A pyenv shim is on PATH even when it cannot run, so each candidate is asked.
    try:
        answer = subprocess.run(
            [python, "-c", _REPORT_VERSION], capture_output=True, text=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.strip()
