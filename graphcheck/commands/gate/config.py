"""The gate's configuration. Whatever is not understood is an error, so no typo can pass a model."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from graphcheck.checks.keras.rules import KERAS_RULES
from graphcheck.checks.registry import RULES
from graphcheck.commands.gate.misnamed import refuse_misnamed_file, refuse_misnamed_table
from graphcheck.errors import UsageError
from graphcheck.results.gate import BASELINE_RULES
from graphcheck.results.inspection import Severity
from graphcheck.text import did_you_mean
from graphcheck.textfiles import parse_toml, read_text

CONFIG_VERSION = 1
LEVELS = ("error", "warning", "note")
FAIL_ON = (*LEVELS, "never")

_MODEL_KEYS = ("targets", "outputs", "device", "allow-ops", "signature", "tags")
_TOP_KEYS = ("version", "models", "exclude", "fail-on", "levels", "ignore", "baseline")
_RULE_IDS = (*RULES, *KERAS_RULES, *BASELINE_RULES)
_SCOPES = ("path", "op", "attr", "node")


@dataclass(frozen=True)
class Settings:
    """How to inspect a model. None leaves a setting as it was."""

    targets: tuple[str, ...] | None = None
    outputs: tuple[str, ...] | None = None
    device: str | None = None
    allow_ops: tuple[str, ...] | None = None
    signature: str | None = None
    tags: tuple[str, ...] | None = None

    def under(self, other: Settings) -> Settings:
        given = {key: value for key, value in vars(other).items() if value is not None}
        return Settings(**{**vars(self), **given})


@dataclass(frozen=True)
class ModelEntry:
    path: str
    settings: Settings = Settings()


@dataclass(frozen=True)
class Ignore:
    rule: str
    reason: str
    path: str | None = None
    op: str | None = None
    attr: str | None = None
    node: str | None = None

    def __str__(self) -> str:
        scopes = [f"{key} {getattr(self, key)}" for key in _SCOPES if getattr(self, key)]
        return f"{', '.join([self.rule, *scopes])} ({self.reason})"


@dataclass(frozen=True)
class Config:
    root: Path
    file: Path | None = None
    models: tuple[ModelEntry, ...] = ()
    exclude: tuple[str, ...] = ()
    settings: Settings = Settings()
    fail_on: str = "error"
    levels: Mapping[str, Severity] = field(default_factory=dict)
    ignores: tuple[Ignore, ...] = ()
    baseline: Path | None = None


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The configuration in `path`, or the nearest one at or above the working folder."""
    if path is not None:
        config = _config_in(Path(path))
        if config is None:
            raise UsageError(f"{path} has no [tool.graphcheck] table.", "Add one.")
        return config
    here = Path.cwd()
    for folder in (here, *here.parents):
        files = [folder / name for name in ("graphcheck.toml", "pyproject.toml")]
        configs = [_config_in(Path(os.path.relpath(file))) for file in files if file.is_file()]
        found = [config for config in configs if config]
        if len(found) > 1:
            raise UsageError(
                f"Both {found[0].file} and {found[1].file} configure graphcheck.",
                "Keep one, or choose with --config.",
            )
        if found:
            return found[0]
        refuse_misnamed_file(Path(os.path.relpath(folder)))
        if (folder / ".git").exists():
            break
    return Config(here)


def _config_in(path: Path) -> Config | None:
    document = parse_toml(read_text(path, UsageError), path, UsageError)
    tools = document.get("tool", {})
    if not isinstance(tools, dict):
        raise UsageError(f"{path}: 'tool' must be a table.", "Write [tool.graphcheck].")
    if path.name == "pyproject.toml":
        refuse_misnamed_table(path, document)
    elif "graphcheck" not in tools:
        return _parsed(_Table(document, str(path)), path)
    else:
        stray = sorted(document.keys() & {*_TOP_KEYS, *_MODEL_KEYS})
        if stray:
            raise UsageError(
                f"{path}: {stray[0]!r} is outside [tool.graphcheck].", "Move it into that table."
            )
    if "graphcheck" not in tools:
        return None
    return _parsed(_Table(tools["graphcheck"], f"{path} [tool.graphcheck]"), path)


class _Table:
    """A TOML table whose errors say where they are."""

    def __init__(self, values: Any, place: str) -> None:
        self.place = place
        if not isinstance(values, dict):
            raise self.error(f"expected a table, not {values!r}.", "Write { key = value, ... }.")
        self.values: dict[str, Any] = values

    def error(self, message: str, hint: str) -> UsageError:
        return UsageError(f"{self.place}: {message}", hint)

    def check_known(self, what: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            hint = did_you_mean(name, known) or f"Choose from {', '.join(known)}."
            raise self.error(f"unknown {what} {name!r}.", hint)

    def check_keys(self, *known: str) -> None:
        for key in self.values:
            self.check_known("key", key, known)

    def text(self, key: str, choices: Collection[str] = ()) -> str | None:
        if key not in self.values:
            return None
        value = self.checked_text(key, self.values[key])
        if choices:
            self.check_known(key, value, choices)
        return value

    def required(self, key: str, hint: str) -> str:
        value = self.text(key)
        if value is None:
            raise self.error(f"{key!r} is missing.", hint)
        return value

    def items(self, key: str) -> list[Any]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def texts(self, key: str) -> tuple[str, ...] | None:
        if key not in self.values:
            return None
        return tuple(self.checked_text(key, item) for item in self.items(key))

    def checked_text(self, key: str, value: Any) -> str:
        if not isinstance(value, str):
            # As a number, release 2.10 would be read as 2.1.
            raise self.error(f"{key!r} takes text, not {value!r}.", "Put it in quotes.")
        if not value.strip():
            raise self.error(f"{key!r} holds an empty text.", "Fill it in or remove it.")
        return value.strip()


def _parsed(table: _Table, path: Path) -> Config:
    version = table.values.get("version", CONFIG_VERSION)
    if version != CONFIG_VERSION:
        raise table.error(
            f"this graphcheck reads version {CONFIG_VERSION} of the configuration, "
            f"not {version!r}.",
            "Upgrade graphcheck.",
        )
    table.check_keys(*_TOP_KEYS, *_MODEL_KEYS)
    for key in ("models", "targets"):
        _refuse_empty(table, key)
    root = Path(os.path.abspath(path)).parent
    baseline = table.text("baseline")
    return Config(
        root=root,
        file=path,
        models=tuple(_entry(table, n, item) for n, item in enumerate(table.items("models"), 1)),
        exclude=tuple(map(_with_slashes, table.texts("exclude") or ())),
        settings=_settings(table),
        fail_on=table.text("fail-on", FAIL_ON) or "error",
        levels=_levels(_Table(table.values.get("levels", {}), f"{table.place}, levels")),
        ignores=tuple(
            _ignore(_Table(item, f"{table.place}, ignore {number}"))
            for number, item in enumerate(table.items("ignore"), 1)
        ),
        baseline=path.parent / _with_slashes(baseline) if baseline else None,
    )


def _refuse_empty(table: _Table, key: str) -> None:
    if table.values.get(key) == []:
        raise table.error(f"{key!r} is empty.", "List at least one, or remove the key.")


def _with_slashes(pattern: str) -> str:
    """A path written on Windows means the same on the Linux machine that runs the gate."""
    return pattern.replace("\\", "/")


def _entry(parent: _Table, number: int, item: Any) -> ModelEntry:
    if not isinstance(item, dict):
        return ModelEntry(_with_slashes(parent.checked_text("models", item)))
    table = _Table(item, f"{parent.place}, model {number}")
    table.check_keys("path", *_MODEL_KEYS)
    _refuse_empty(table, "targets")
    path = table.required("path", "Give a file, a folder or a pattern.")
    return ModelEntry(_with_slashes(path), _settings(table))


def _settings(table: _Table) -> Settings:
    return Settings(
        targets=table.texts("targets"),
        outputs=table.texts("outputs"),
        device=table.text("device", ("cpu", "gpu")),
        allow_ops=table.texts("allow-ops"),
        signature=table.text("signature"),
        tags=table.texts("tags"),
    )


def _levels(table: _Table) -> dict[str, Severity]:
    levels = {}
    for rule, level in table.values.items():
        table.check_known("rule", rule, _RULE_IDS)
        if level in ("off", "ignore", "none", False):
            raise table.error(
                f"{rule!r} cannot be switched off here.",
                f'Add {{ rule = "{rule}", reason = "..." }} to \'ignore\'.',
            )
        table.check_known("level", table.checked_text(rule, level), LEVELS)
        levels[rule] = cast(Severity, level.strip())
    return levels


def _ignore(table: _Table) -> Ignore:
    table.check_keys("rule", "reason", *_SCOPES)
    rule = table.required("rule", "`graphcheck rules` lists them.")
    table.check_known("rule", rule, _RULE_IDS)
    path = table.text("path")
    return Ignore(
        rule=rule,
        reason=table.required("reason", "Say why the finding is acceptable."),
        path=path and _with_slashes(path),
        op=table.text("op"),
        attr=table.text("attr"),
        node=table.text("node"),
    )
