"""Where an export goes: never over one of its own inputs, and over anything else only if told."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from graphcheck.errors import InputError, UsageError
from graphcheck.files import staged
from graphcheck.formats import saved_models
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import assets_of
from graphcheck.formats.write.saved_model import COPIED_FOLDERS
from graphcheck.results.export import FORM_BY_ENDING, Form
from graphcheck.targets.keras.resolve import release_for
from graphcheck.targets.target import Target
from graphcheck.text import listing
from graphcheck.versions import KERAS, RUNTIMES, line_of, version_key

_ENDINGS = {"frozen": ".pb", "pbtxt": ".pbtxt", "saved-model": ""}
_SOURCE_ENDINGS = r"(\.(pb|pbtxt|gz|meta|index|ckpt|h5|hdf5|keras|weights|json|data-\d+-of-\d+))+$"
_ANOTHER = "Choose another path with -o."
_PARTS = (*saved_models.GRAPH_FILES, *saved_models.COMPANIONS, "debug/saved_model_debug_info.pb")
_WEIGHTS = r"variables/variables(\.index|(\.data)?-\d{5}-of-\d{5})?"
_LITTER = (".DS_Store", "Thumbs.db")


def default_name(model: Model, targets: Sequence[Target], form: Form) -> Path:
    """A name in the current folder, such as model.frozen.pb or model.tf1.4.pb."""
    path = Path(os.path.abspath(model.path))
    if model.folder and (model.format == "saved-model" or path.name == "checkpoint"):
        path = Path(os.path.abspath(model.folder))
    if path.name.isdigit():  # a version folder of TensorFlow Serving
        path = path.parent
    stem = "model" if model.path == "-" else re.sub(_SOURCE_ENDINGS, "", path.name) or "model"
    if form in RUNTIMES:
        return Path(f"{stem}.{form}")
    is_freeze = model.format not in ("graphdef", "graphdef-text") and form in ("frozen", "pbtxt")
    oldest = min((target.version for target in targets), key=version_key)
    is_local = all(target.spec == "local" for target in targets)
    label = "frozen" if is_freeze and is_local else f"tf{line_of(oldest)}"
    if form == "keras":
        is_keras_3 = all((entry := release_for(t)) and entry.generation == 3 for t in targets)
        label = label.replace("tf", "keras") if targets[0].family == KERAS else label
        return Path(f"{stem}.{label}{'.keras' if is_keras_3 else '.h5'}")
    return Path(f"{stem}.{label}{_ENDINGS[form]}")


def misleading_ending(path: Path, form: Form) -> list[str]:
    """A warning if the name promises another form, by which its reader would go."""
    promised = FORM_BY_ENDING.get(path.suffix.lower(), form)
    if promised == form:
        return []
    return [
        f"The ending of {path.name} suggests the form {promised}, but its form is {form}. "
        f"Choose another name, or export with --to {promised}."
    ]


def check_not_an_input(path: Path, inputs: Collection[Path]) -> None:
    real = Path(os.path.realpath(path))
    for file in inputs if os.path.lexists(path) else ():
        places = (Path(os.path.realpath(file)), Path(os.path.realpath(file.parent)) / file.name)
        is_same = path.is_file() and file.is_file() and path.samefile(file)
        if is_same or any(place.is_relative_to(real) for place in places):
            verb = "holds" if path.is_dir() else "is"
            which = "" if file == path else f" {file},"
            raise UsageError(f"{path} {verb} an input,{which} so it is not written over.", _ANOTHER)


def check_outside_source(path: Path, model: Model) -> None:
    """All in these folders counts as part of a SavedModel, and is copied with it."""
    if model.format != "saved-model" or not model.folder:
        return
    real = Path(os.path.realpath(path))
    for folder in (model.folder / name for name in COPIED_FOLDERS):
        if real.is_relative_to(os.path.realpath(folder)):
            raise UsageError(f"{path} would become part of the source, in {folder}.", _ANOTHER)


def check_destination(path: Path, form: Form, inputs: Collection[Path], force: bool) -> None:
    check_not_an_input(path, inputs)
    if file := next((parent for parent in path.parents if os.path.isfile(parent)), None):
        raise UsageError(f"{file} is a file, so nothing can be written inside it.", _ANOTHER)
    if not os.path.exists(path):
        return
    if form != "saved-model" and not path.is_file():
        what = "a folder" if path.is_dir() else "not a regular file"
        raise UsageError(f"{path} is {what}.", "Give -o the name of a file.")
    if form == "saved-model":
        real = Path(os.path.realpath(path))
        if not (path.is_dir() and (saved_models.graph_file(path) or not os.listdir(path))):
            raise UsageError(f"{path} exists and is not a SavedModel.", _ANOTHER)
        if os.path.ismount(real) or Path.cwd().is_relative_to(real):
            raise UsageError(
                f"{path} is the working folder or a mount point, so it cannot be replaced.",
                "Give -o a new folder inside it.",
            )
        if not os.listdir(path):
            return
        _refuse_other_files(path, rewritten=inputs)
    if not force:
        raise UsageError(f"{path} exists already.", "Add --force to replace it, or use another -o.")


@contextmanager
def staged_export(path: Path, force: bool) -> Iterator[Path]:
    """As `files.staged`. An export takes a while, so what it replaces is checked again."""
    with staged(path, replace=force) as new:
        yield new
        if force and new.is_dir() and path.is_dir():
            _refuse_other_files(path, rewritten=new.rglob("*"))


def _refuse_other_files(folder: Path, rewritten: Iterable[Path]) -> None:
    """The folder is replaced whole, so all in it must be its SavedModel's, or be written anew."""
    own = {f"assets/{name}" for name in _declared_assets(folder)}
    for file in rewritten:
        parts = file.parts
        own |= {"/".join(parts[n:]) for n, part in enumerate(parts) if part in COPIED_FOLDERS}
    others = []
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        is_part = name in own or name in _PARTS or re.fullmatch(_WEIGHTS, name)
        holds_parts = file.is_dir() and name.partition("/")[0] in saved_models.FOLDERS
        if not (is_part or holds_parts or file.name in _LITTER):
            others.append(name)
    if others:
        outermost = [name for name in others if "/" not in name] or others
        raise UsageError(
            f"{folder} holds more than a SavedModel, and replacing it would delete "
            f"{listing(outermost)}.",
            "Move that elsewhere, or give -o a folder of its own.",
        )


def _declared_assets(folder: Path) -> list[str]:
    try:
        saved = load_model(saved_models.graph_file(folder) or folder).saved_model
    except InputError:
        return []
    metas = saved.meta_graphs if saved else ()
    return [name for meta in metas for name in assets_of(meta).values()]
