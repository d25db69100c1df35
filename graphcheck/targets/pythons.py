"""Finding a Python of a given version (on PATH, by `py`, in pyenv, from conda), and asking one."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphcheck.targets.cache import interpreter_in

_REPORT = "['%d.%d' % sys.version_info[:2], sys.maxsize > 2**32, sys.executable]"
_CONDA_FOLDERS = ("miniforge3", "miniconda3", "anaconda3")


def find_python(versions: Sequence[str]) -> tuple[Path, str] | None:
    """The first working interpreter of one of `versions`, and which of them it is."""
    for version in versions:
        for candidate in _candidates(version):
            if python := _python_behind([str(candidate)], version):
                return python, version
    return None


def ask(command: Sequence[str | Path], expression: str, setup: str = "pass") -> Any:
    """The value of `expression` in the Python that `command` starts. None if that fails."""
    script = f"import sys; {setup}; import json; print(json.dumps({expression}))"
    try:
        answer = subprocess.run(
            [*command, "-c", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
            env={**os.environ, "PYTHON_MANAGER_AUTOMATIC_INSTALL": "false"},  # `py` only looks
        )
        return json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None


def find_conda() -> str | None:
    """On PATH, or where its shell function or its installer, which leave PATH alone, put it."""
    names = ["micromamba", "mamba", "conda"]
    names += filter(None, map(os.environ.get, ("MAMBA_EXE", "CONDA_EXE")))
    parents = [
        str(Path.home()),
        *filter(None, map(os.environ.get, ("LOCALAPPDATA", "PROGRAMDATA"))),
    ]
    program = "Scripts/conda.exe" if os.name == "nt" else "bin/conda"
    names += [str(Path(parent, name, program)) for parent in parents for name in _CONDA_FOLDERS]
    return next(filter(None, map(shutil.which, names)), None)


def _candidates(version: str) -> Iterator[Path]:
    if version == "{}.{}".format(*sys.version_info):
        yield Path(sys.executable)
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    launcher = shutil.which("py")
    if launcher and (launched := _python_behind([launcher, f"-{version}"], version)):
        yield launched
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for pattern in (f"versions/{version}.*", f"pyenv-win/versions/{version}.*"):
        yield from filter(None, map(interpreter_in, sorted(pyenv.glob(pattern), reverse=True)))
    yield from map(Path, filter(None, map(shutil.which, ("python3", "python"))))


def _python_behind(command: list[str], version: str) -> Path | None:
    # A pyenv shim is on PATH even when it cannot run, so each candidate is asked.
    match ask(command, _REPORT, "import venv, ensurepip"):
        case [found, True, python] if found == version:  # TensorFlow has no 32-bit build
            return Path(python)
    return None
