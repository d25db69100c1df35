"""From what a user writes after -t to the Keras releases that a Keras file has to load in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphcheck.errors import TargetError, UsageError
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Release
from graphcheck.targets.keras.live import environment_of
from graphcheck.targets.live import local_pythons
from graphcheck.targets.pins.specs import pinned_keras
from graphcheck.targets.resolve import family_of, interpreter_at, resolve_targets
from graphcheck.targets.target import IMAGE, Target, stricter
from graphcheck.versions import (
    KERAS,
    RELEASE_PATTERN,
    TENSORFLOW,
    line_of,
    name_key,
    name_of,
    runtime_of,
    split_name,
    title_of,
    version_key,
)

_LAST_KERAS_2 = "2.15"


def resolve_keras_targets(
    specs: Sequence[str], *, fall_back_to_catalog: bool = False
) -> list[Target]:
    """As `resolve_targets`, with Keras' own releases. No TensorFlow is started, so none has ops."""
    if not specs and fall_back_to_catalog and not _local():
        newest = catalog.names()[-1]
        note = f"No Keras is installed, so the target is the newest, {split_name(newest)[1]}."
        return [replace(target_named(newest), notes=(note,))]
    unique: dict[object, Target] = {}
    for spec in specs or ["local"]:
        for target in _resolve(spec.strip()):
            key = target.name, target.interpreter
            unique[key] = stricter(unique.get(key), target)
    return list(unique.values())


def target_named(name: str) -> Target:
    family, version = split_name(name)
    return Target(version, family=family, spec=line_of(name))


def release_for(target: Target) -> Release | None:
    """The entry that judges a target, with a live one's own Python and h5py. None: no Keras."""
    if target.interpreter is None:
        return catalog.release(target.name) or _beyond(target.name)
    found = environment_of(target.interpreter.python)
    name = target.name
    if found.is_legacy:
        name = _LAST_KERAS_2
    elif found.keras and version_key(found.keras)[0] >= 3:
        name = name_of(KERAS, found.keras)
    entry = catalog.release(name) or _beyond(name)
    if entry and found.is_legacy:
        entry = replace(entry, does=entry.does | {"tf_keras"})
    return entry and replace(entry, python=found.python, h5py=found.h5py or "")


def _beyond(name: str) -> Release | None:
    """For a release that the catalog lacks, the nearest; none for a TensorFlow before Keras."""
    own = [r for r in catalog.releases() if split_name(r.name)[0] == split_name(name)[0]]
    if not own:
        return None
    if name_key(name) > name_key(own[-1].name):
        return own[-1]
    return own[0] if split_name(name)[0] == KERAS else None


def _resolve(spec: str) -> list[Target]:
    if spec == "all":
        return [target_named(name) for name in catalog.names()]
    if family_of(spec) == KERAS:
        return _keras_releases(spec)
    if runtime_of(spec):
        return resolve_targets([spec])
    if spec == "local":
        if target := _local():
            return [target]
        raise TargetError(
            "Neither Keras nor TensorFlow is installed in the active environment or beside"
            " graphcheck.",
            "Name a release with -t, such as -t 2.15 or -t keras:3.4.",
        )
    path = Path(spec).expanduser()
    is_python = not RELEASE_PATTERN.fullmatch(spec) and (
        path.name.startswith("python") or not path.is_file()
    )
    interpreter = interpreter_at(spec) if is_python else None
    if interpreter and (target := _live(interpreter.python, spec)):
        return [target]
    if path.is_file() and not is_python:
        pinned = (t for choice in pinned_keras(path) for t in _keras_releases(f"keras:{choice}"))
        if own := [target for target in pinned if version_key(target.version)[0] >= 3]:
            return own
    return [_with_its_keras(target) for target in resolve_targets([spec])]


def _with_its_keras(target: Target) -> Target:
    entry = release_for(target)
    if not (entry and entry.same_as) or target.interpreter or target.cannot_load("keras"):
        return target
    which = (
        ", but an image keeps the Keras of its build date; name that"
        if target.carrier == IMAGE
        else ", which pip installs with it; name another"
    )
    note = (
        f"From 2.16, TensorFlow takes any recent Keras 3. It is judged with"
        f" {title_of(entry.same_as)}{which} as in -t keras:3.4."
    )
    return replace(target, notes=(*target.notes, note))


def _keras_releases(spec: str) -> list[Target]:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    wanted = spec[len(KERAS) :].strip().removeprefix(":").strip()
    own = [name for name in catalog.names() if split_name(name)[0] == KERAS]
    exact = wanted.removeprefix("==").strip()
    if RELEASE_PATTERN.fullmatch(exact):
        found = [_keras_release(name_of(KERAS, exact))]
    else:
        if wanted[:1].isdigit():
            wanted = f"=={wanted.removesuffix('.*')}.*"
        try:
            allowed = SpecifierSet("" if wanted == "all" else wanted)
        except InvalidSpecifier:
            raise UsageError(
                f"{spec!r} names no release of Keras.", "Write keras:3.4, or 'keras:>=3.4,<3.8'."
            ) from None
        within = (name_of(KERAS, f"2.{minor}.0") for minor in range(4, 16))
        names = sorted([*own, *within], key=name_key)
        found = [target_named(name) for name in names if split_name(name)[1] in allowed]
    if not (found and found[0]):
        first, last = (split_name(line_of(name))[1] for name in (own[0], own[-1]))
        raise TargetError(
            f"No release of Keras in the catalog matches {spec!r}.",
            f"It has {first} to {_LAST_KERAS_2} and 3.0 to {last}. For another, name its Python.",
        )
    return [target for target in found if target]


def _keras_release(name: str) -> Target | None:
    entry = catalog.release(name)
    if entry is None:
        return None
    judge = entry.name if split_name(entry.name)[0] == KERAS else name_of(KERAS, entry.keras)
    target = target_named(judge)
    if name in (target.spec, judge):
        return target
    note = f"{title_of(name)} is judged by the catalog's entry for its line, {target.version}."
    return replace(target, spec=name, notes=(note,))


def _local() -> Target | None:
    return next(filter(None, (_live(python, "local") for python in local_pythons())), None)


def _live(python: Path, spec: str) -> Target | None:
    found = environment_of(python)
    # Beside TensorFlow 2.16 or later, Keras 3 is tf.keras; beside an older one it is apart.
    is_tf_keras = version_key(found.tensorflow or "")[:2] >= (2, 16)
    if found.own_keras and not is_tf_keras:
        family, version = KERAS, found.own_keras
    elif found.tensorflow:
        family, version = TENSORFLOW, found.tensorflow
    else:
        return None
    target = Target(
        version, origin="live", interpreter=Interpreter(python), spec=spec, family=family
    )
    entry, notes = release_for(target), []
    if is_tf_keras and found.keras:
        notes.append(
            f"{target.title} has {'tf-keras' if found.is_legacy else 'Keras'} {found.keras}."
        )
    if (
        entry
        and found.keras
        and line_of(entry.keras) != line_of(found.keras)
        and (is_tf_keras or family == KERAS)
    ):
        notes.append(f"It is judged by the nearest in the catalog, Keras {entry.keras}.")
    return replace(target, notes=tuple(notes))
