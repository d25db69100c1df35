"""The Keras of an environment, found without importing it."""

from __future__ import annotations

import os
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from graphcheck.runtime.interpreter import Interpreter
from graphcheck.targets.cache import environments_dir, interpreter_in
from graphcheck.targets.live import interpreter_for, local_pythons, of_same_line
from graphcheck.targets.pythons import ask
from graphcheck.targets.target import Target
from graphcheck.versions import KERAS, RELEASE_PATTERN, name_of, version_key

FOLDER_PREFIX = "keras-"  # of an environment that `targets install` made
_TENSORFLOWS = ("tensorflow", "tensorflow_cpu", "tensorflow_gpu", "tensorflow_macos", "tf_nightly")


class Environment(NamedTuple):
    python: str = ""
    tensorflow: str | None = None
    keras: str | None = None
    h5py: str | None = None
    is_legacy: bool = False  # `keras` is the version of tf-keras, which tf.keras was told to be

    @property
    def own_keras(self) -> str | None:
        """The version of a Keras that is more than a part of TensorFlow."""
        is_part = self.is_legacy or (2, 4) <= version_key(self.keras or "")[:2] < (3, 0)
        return None if is_part and self.tensorflow else self.keras


@cache
def environment_of(python: Path) -> Environment:
    version, folders = "{}.{}".format(*sys.version_info), sys.path
    if python != Path(sys.executable):
        answer = ask([python], "['%d.%d' % sys.version_info[:2], sys.path]")
        if not isinstance(answer, list):
            return Environment()
        version, folders = answer
    packages: dict[str, str] = {}
    for folder in filter(None, folders):
        for record in Path(folder).glob("*-info"):
            name, _, rest = record.stem.lower().partition("-")
            if number := RELEASE_PATTERN.match(rest.partition("-")[0]):
                packages.setdefault(name, number[0])
    tensorflow = next((packages[name] for name in _TENSORFLOWS if name in packages), None)
    is_asked_for = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    is_legacy = is_asked_for and "tf_keras" in packages
    keras = packages.get("tf_keras" if is_legacy else "keras")
    return Environment(version, tensorflow, keras, packages.get("h5py"), is_legacy)


def installed_keras() -> dict[str, Path]:
    """The interpreter of each Keras that `targets install` finished, by name: "keras:3.4.1"."""
    folders = sorted(environments_dir().glob(f"{FOLDER_PREFIX}*"))
    found = {f.name.removeprefix(FOLDER_PREFIX): interpreter_in(f) for f in folders}
    return {name_of(KERAS, version): python for version, python in found.items() if python}


def real_keras(target: Target) -> tuple[Interpreter, str] | None:
    """A Python that has the target's Keras, if one is at hand, and the module to import there."""
    if target.family != KERAS:
        interpreter = interpreter_for(target)
        return (interpreter, "tensorflow.keras") if interpreter else None
    if target.interpreter:
        return target.interpreter, "keras"
    at_hand = installed_keras()
    for python in reversed(local_pythons()):
        found = environment_of(python)
        if found.tensorflow and found.own_keras:
            at_hand[name_of(KERAS, found.own_keras)] = python
    if interpreter := of_same_line(at_hand, target.name, target.spec):
        return interpreter, "keras"
    is_in_tensorflow = (2, 4) <= version_key(target.version)[:2] <= (2, 15)
    return real_keras(Target(target.version)) if is_in_tensorflow else None
