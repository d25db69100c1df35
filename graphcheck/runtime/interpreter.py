"""A Python that has TensorFlow."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Interpreter:
    """With how it is to be started."""

    python: Path
    op_libraries: tuple[str, ...] = ()  # absolute paths, loaded at start
    imports: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    use_gpu: bool = False


def environment_for(python: Path) -> dict[str, str]:
    """The variables to run `python` with."""
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"}
    # On Windows, conda's packages find their libraries only through the PATH of `conda activate`.
    if (python.parent / "conda-meta").is_dir():
        inner = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin")
        folders = [str(python.parent / name) for name in inner]
        environment["PATH"] = os.pathsep.join([*folders, environment.get("PATH", "")])
    return environment


def python_version(python: Path) -> str:
    """Such as "3.11", or "" if it does not run."""
    import subprocess

    script = "import sys; print('%d.%d' % sys.version_info[:2])"
    try:
        answer = subprocess.run(
            [python, "-S", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout.decode(errors="replace").strip()
