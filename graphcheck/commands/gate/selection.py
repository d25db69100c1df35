"""From arguments and configuration to the models to check, each with its settings."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphcheck.commands.gate import git
from graphcheck.commands.gate.config import Config, Settings
from graphcheck.commands.gate.patterns import matches, relative
from graphcheck.commands.gate.unpacking import models_in
from graphcheck.errors import UsageError
from graphcheck.formats import archives, checkpoint_paths, discovery, saved_models
from graphcheck.results.gate import passed_over_notes
from graphcheck.text import listing, near_matches
from graphcheck.versions import RELEASE_PATTERN, RUNTIMES

_IGNORED = "ignored by git"


@dataclass(frozen=True)
class Choice:
    path: str
    settings: Settings = Settings()  # noqa: RUF009 (frozen)
    found_in_folder: bool = False  # nobody named it, by path or by pattern
    archive: Path | None = None  # that holds it


def choose_models(
    config: Config, arguments: Sequence[str], flags: Settings
) -> tuple[list[Choice], dict[str, str]]:
    """The models, and all else that may be one, each with why it is passed over."""
    finder, place = _Finder(), f"{config.file}: "
    if arguments:
        # A typo in an entry would silently leave its model with the wrong settings.
        for entry in config.models:
            if entry.settings != Settings():
                _Finder().expand(entry.path, config.root, place)
        found = [choice for argument in arguments for choice in finder.argument(argument)]
    elif config.models:
        found = [
            c for entry in config.models for c in finder.expand(entry.path, config.root, place)
        ]
    else:
        found = finder.in_folder(config.root)

    def is_excluded(choice: Choice) -> bool:
        return any(_covers(pattern, choice, config) for pattern in config.exclude)

    unique: dict[str, Choice] = {}
    for choice in sorted(found, key=lambda choice: choice.found_in_folder):
        named = choice.path in arguments and not choice.found_in_folder
        if named or not is_excluded(choice):
            for model in finder.opened(choice):
                if named or not is_excluded(model):
                    unique.setdefault(identity(model.path, config.root), model)
    choices = [
        replace(unique[key], settings=_settings(unique[key], config, flags))
        for key in sorted(unique)
    ]
    passed_over = {
        _shown(path): reason
        for path, reason in finder.passed_over.items()
        if identity(str(path), config.root) not in unique and not is_excluded(Choice(str(path)))
    }
    return choices, passed_over


def identity(path: str, root: Path) -> str:
    """One name for a model, whichever of its files was given and from wherever."""
    return relative(whole_of(Path(path)), root)


def whole_of(path: Path) -> Path:
    """The SavedModel or checkpoint that a file is a part of, or else the file."""
    if path.name in saved_models.GRAPH_FILES:
        return path.parent
    prefix = checkpoint_paths.prefix_of(path)
    if prefix.parts[-2:] == ("variables", "variables"):
        return prefix.parent.parent if saved_models.graph_file(prefix.parent.parent) else prefix
    return prefix if prefix != path and checkpoint_paths.exists(prefix) else path


class _Finder:
    """Expands folders and patterns, and remembers what it passed over."""

    def __init__(self) -> None:
        self.passed_over: dict[Path, str] = {}

    def argument(self, argument: str) -> list[Choice]:
        if argument == "-":
            raise UsageError(
                "The gate does not read standard input.", "Use `graphcheck inspect -`."
            )
        if os.path.isdir(argument) or (glob.has_magic(argument) and not os.path.lexists(argument)):
            return self.expand(argument, Path.cwd(), "")  # a Windows shell expands no pattern
        return [Choice(argument)]

    def opened(self, choice: Choice) -> list[Choice]:
        """Every model in an archive, or else `choice`."""
        archive, member = archives.split(Path(choice.path)) or (None, Path())
        if archive is None or member.parts:
            return [replace(choice, archive=archive)]
        models, passed_over = models_in(archive, is_named=not choice.found_in_folder)
        self.passed_over |= passed_over
        return [Choice(_shown(m), found_in_folder=m != archive, archive=archive) for m in models]

    def expand(self, pattern: str, root: Path, place: str) -> list[Choice]:
        path = root / pattern
        earlier = len(self.passed_over)
        if path.is_dir():
            found = self.in_folder(path)
        elif os.path.lexists(path) or checkpoint_paths.exists(path) or archives.split(path):
            found = [Choice(_shown(path))]
        else:
            names = glob.glob(pattern, root_dir=root, recursive=True)
            if not names:
                raise UsageError(f"{place}{pattern!r} matches nothing.", _suggestion(pattern, root))
            found = [choice for name in names for choice in self._match(root / name)]
        if not found:
            near = [(_shown(file), why) for file, why in self.passed_over.items()][earlier:]
            hint = " ".join(passed_over_notes(dict(near))) or _suggestion(pattern, root)
            raise UsageError(f"{place}{pattern!r} holds no model.", hint)
        return found

    def in_folder(self, folder: Path) -> list[Choice]:
        ignored = git.ignored_in(folder)
        models, passed_over = discovery.search(folder, skip=ignored)
        for path, reason in passed_over.items():
            if reason == discovery.SKIPPED or path in ignored:
                self.passed_over[path] = _IGNORED
            elif archives.is_archive(path):
                models.append(path)
            else:
                self.passed_over[path] = reason
        found = []
        for model in map(whole_of, models):
            if ignored and ignored.issuperset(_own_files(model)):
                self.passed_over[model] = _IGNORED
            else:
                found.append(Choice(_shown(model), found_in_folder=True))
        return found

    def _match(self, path: Path) -> list[Choice]:
        if path.is_dir():
            return self.in_folder(path)
        if discovery.is_model_file(path):
            return [Choice(_shown(whole_of(path)))]
        if archives.is_archive(path):
            return [Choice(_shown(path), found_in_folder=True)]
        if reason := discovery.doubt_about(path):
            self.passed_over[path] = reason
        return []


def _own_files(whole: Path) -> list[Path]:
    """The files by which a model is known, and which a person would name."""
    if whole.is_dir():
        return [saved_models.graph_file(whole) or whole]
    parts = [checkpoint_paths.with_ending(whole, end) for end in (".meta", ".index")]
    return [whole] if whole.exists() else [*filter(os.path.lexists, parts)] or [whole]


def _shown(path: Path) -> str:
    """Relative, so that reports are the same on every machine, unless it is far from here."""
    name = relative(path, Path.cwd())
    return Path(os.path.abspath(path)).as_posix() if name.startswith("../../") else name


def _suggestion(pattern: str, root: Path) -> str:
    """Find the first part of the pattern that matches nothing, and a name like it."""
    parts = Path(pattern).parts
    for count, part in enumerate(parts):
        if glob.has_magic(part):
            break
        if not os.path.lexists(root.joinpath(*parts[: count + 1])):
            names = checkpoint_paths.names_in(root.joinpath(*parts[:count]))
            candidates = [Path(*parts[:count], n, *parts[count + 1 :]).as_posix() for n in names]
            near = near_matches(part, names, most=1)
            if near:
                return f"Did you mean {candidates[names.index(near[0])]!r}?"
            break
    nearby = [relative(path, root) for path in discovery.find_models(root, most_depth=3)]
    hint = f"Paths are relative to {root}."
    return f"{hint} Models there: {listing(nearby, 3)}." if nearby else hint


def _covers(pattern: str, choice: Choice, config: Config) -> bool:
    whole = whole_of(Path(choice.path))
    aliases = [Path(choice.path), whole, *_own_files(whole)]
    return any(matches(pattern, alias, config.root) for alias in dict.fromkeys(aliases))


def _settings(choice: Choice, config: Config, flags: Settings) -> Settings:
    settings = config.settings
    for entry in config.models:
        if entry.settings != Settings() and _covers(entry.path, choice, config):
            settings = settings.under(entry.settings)
    if settings.targets:
        targets = tuple(_anchored(spec, config.root) for spec in settings.targets)
        settings = replace(settings, targets=targets)
    return settings.under(flags)


def _anchored(spec: str, root: Path) -> str:
    """A target that is a path is relative to the configuration, like every other path there."""
    if spec in ("all", "local", *RUNTIMES) or RELEASE_PATTERN.fullmatch(spec):
        return spec
    path = root / spec.replace("\\", "/")
    return os.path.join(".", _shown(path)) if os.path.exists(path) else spec
