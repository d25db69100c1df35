"""Real TensorFlow installs: finding them, and capturing each once until it changes."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from graphcheck import __version__
from graphcheck.errors import OutputError, TargetError
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.targets.cache import cache_dir, installed_releases, interpreter_in
from graphcheck.targets.stored import read_target, write_target
from graphcheck.targets.target import Target
from graphcheck.versions import RELEASE_PATTERN, line_of, version_key

_PROBES = [Path(__file__).with_name(f"{kind}probes.py") for kind in ("", "drift_", "limit_")]
_DISTRIBUTIONS = ("tensorflow", "tensorflow_cpu", "tensorflow_gpu", "tensorflow_macos")


def local_pythons() -> list[Path]:
    """The active environment's, then graphcheck's own."""
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    pythons = [interpreter_in(Path(folder)) for folder in active if folder]
    return [*filter(None, pythons), Path(sys.executable)]


def local_interpreter() -> Interpreter | None:
    """The first of the local Pythons that has TensorFlow."""
    return next(map(Interpreter, filter(tensorflow_folder, local_pythons())), None)


def interpreter_for(target: Target) -> Interpreter | None:
    """A real TensorFlow of the target's line, if one is at hand."""
    if target.interpreter:
        return target.interpreter
    at_hand = installed_releases()
    if (local := local_interpreter()) and (version := _installed_version(local.python)):
        at_hand[version] = local.python
    return of_same_line(at_hand, target.version, target.spec)


def of_same_line(at_hand: Mapping[str, Path], name: str, spec: str) -> Interpreter | None:
    """The very patch that was asked for if possible, else that of `name`, else the newest."""
    same_line = [each for each in at_hand if line_of(each) == line_of(name)]
    same_line.sort(key=lambda each: (each == spec, each == name, version_key(each)))
    return Interpreter(at_hand[same_line[-1]]) if same_line else None


def live_target(interpreter: Interpreter) -> Target:
    """The target that this install is, from the cache unless the install has changed."""
    path = _cache_file(interpreter)
    if path:
        with suppress(TargetError):  # absent or damaged: it is only a cache
            return replace(read_target(path), origin="live", interpreter=interpreter)
    from graphcheck.targets.capture import capture

    target = capture(interpreter)
    if path:
        with suppress(OutputError):
            write_target(target, path)
    return target


def tensorflow_folder(python: Path) -> Path | None:
    """Where `python` would import TensorFlow from, found without importing it."""
    if python == Path(sys.executable):
        folders = [Path(entry) for entry in sys.path if entry]
    else:
        prefix = python.parent.parent if python.parent.name in ("bin", "Scripts") else python.parent
        is_isolated = (prefix / "pyvenv.cfg").is_file() and not os.environ.get("PYTHONPATH")
        patterns = ("lib/python3*/site-packages", "Lib/site-packages") if is_isolated else ()
        folders = [folder for pattern in patterns for folder in prefix.glob(pattern)]
    for folder in folders:
        if (folder / "tensorflow" / "__init__.py").is_file():
            return folder / "tensorflow"
    return _ask_for_tensorflow(python) if python != Path(sys.executable) else None


def _ask_for_tensorflow(python: Path) -> Path | None:
    from graphcheck.targets.pythons import ask  # late: most runs start no process

    setup = "sys.path[:] = [p for p in sys.path if p]; import importlib.util as u"
    origin = ask([python], "u.find_spec('tensorflow').origin", setup)
    return Path(origin).parent if isinstance(origin, str) and os.path.isfile(origin) else None


def _installed_version(python: Path) -> str | None:
    folder = tensorflow_folder(python)
    for info in folder.parent.glob("tensorflow*.dist-info") if folder else ():
        name, _, version = info.stem.partition("-")
        if name in _DISTRIBUTIONS and RELEASE_PATTERN.fullmatch(version):
            return version
    return None


def _cache_file(interpreter: Interpreter) -> Path | None:
    folder = tensorflow_folder(interpreter.python)
    # Extra ops can change at any time without a trace here, so they are captured on each run.
    if folder is None or interpreter.op_libraries or interpreter.imports:
        return None
    stamps = [(s.st_mtime_ns, s.st_size) for s in map(os.stat, (folder / "__init__.py", *_PROBES))]
    identity = zlib.crc32(os.fsencode(folder))
    state = zlib.crc32(f"{__version__} {stamps} {_installed_version(interpreter.python)}".encode())
    return cache_dir() / "targets" / f"{identity:08x}-{state:08x}.json"
