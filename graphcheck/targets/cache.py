"""Where graphcheck keeps captured registries and installed releases."""

from __future__ import annotations

import os
from pathlib import Path


def cache_dir() -> Path:
    override = os.environ.get("GRAPHCHECK_CACHE_DIR")
    if override:
        return Path(override).expanduser().absolute()
    import platformdirs

    return Path(platformdirs.user_cache_dir("graphcheck"))


def environments_dir() -> Path:
    return cache_dir() / "environments"


def interpreter_in(environment: Path) -> Path | None:
    """The Python of a virtual or conda environment, on any platform."""
    for relative in ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe"):
        if (environment / relative).is_file():
            return environment / relative
    return None


def installed_releases() -> dict[str, Path]:
    """The interpreter of each release that `targets install` finished, by exact version."""
    try:
        folders = sorted(environments_dir().iterdir())
    except OSError:
        return {}
    # An install gets its version as its name only once it is complete.
    found = {folder.name: interpreter_in(folder) for folder in folders if folder.name[0].isdigit()}
    return {version: python for version, python in found.items() if python}
