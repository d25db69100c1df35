"""A Keras file as the checks see it: each distinct use of a class once, with its layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from graphcheck.formats.keras.config import MODELS, Layer, all_layers, as_list
from graphcheck.formats.keras.file import KerasFile
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras import catalog
from graphcheck.targets.keras.catalog import Kind

ACTIVATION_KEYS = ("activation", "recurrent_activation")
_PARTS: tuple[Kind, ...] = ("initializer", "regularizer", "constraint")


class ClassUse(NamedTuple):
    kind: Kind
    name: str
    module: str | None = None  # None: the file gives the name alone
    keys: tuple[str, ...] = ()
    call_keys: tuple[str, ...] = ()


def objection(
    rule: str,
    message: str,
    fix: str,
    layers: Iterable[str] = (),
    op: str | None = None,
    attr: str | None = None,
) -> Finding:
    return Finding(rule, "error", "load", message, fix, op, attr, tuple(filter(None, layers)))


class KerasSubject:
    def __init__(self, file: KerasFile, device: str = "cpu") -> None:
        assert file.config
        self.file, self.device = file, device
        self.layers = list(all_layers(file.config))
        self.models = [layer for layer in self.layers if layer.own_layers]
        self.writer = catalog.writer(file.keras_version or self._likely_writer())

    def of_kind(self, *kinds: str) -> list[Layer]:
        return [layer for layer in self.layers if layer.kind in kinds]

    @cached_property
    def uses(self) -> dict[ClassUse, list[str]]:
        found: dict[ClassUse, list[str]] = {}
        for layer in self.layers:
            for use in dict.fromkeys([_use_of(layer), *_parts_of(layer.settings)]):
                found.setdefault(use, []).append(layer.path)
        return found

    def _likely_writer(self) -> str:
        has_3 = any("batch_shape" in layer.settings for layer in self.layers)
        return catalog.releases()[-1].keras if has_3 else "2.15"


def _use_of(layer: Layer) -> ClassUse:
    module = _module_of(layer.entry)
    if layer.kind in MODELS or not layer.path:
        return ClassUse("model", layer.kind, module)
    is_bare = not (module or {"trainable", "dtype"} & layer.settings.keys())
    if (module or "").startswith("keras.src.ops") or (
        is_bare
        and any(isinstance(node, dict) for node in layer.nodes)
        and catalog.releases_with("operation", layer.kind)
    ):
        return ClassUse("operation", layer.kind, module, tuple(layer.settings))
    keys = sorted({key for node in layer.nodes for key in call_arguments(node)})
    return ClassUse("layer", layer.kind, module, tuple(layer.settings), tuple(keys))


def call_arguments(node: Any) -> dict[str, Any]:
    """The keyword arguments of one call of a layer."""
    if isinstance(node, dict):
        found = node.get("kwargs")
    else:
        first = next(iter(as_list(node)), None)
        found = next(iter(as_list(first if isinstance(first, list) else node)[3:]), None)
    return found if isinstance(found, dict) else {}


def _parts_of(settings: dict[str, Any]) -> Iterator[ClassUse]:
    for key, value in settings.items():
        if isinstance(value, str) and key in ACTIVATION_KEYS:
            yield ClassUse("activation", value)
        if not isinstance(value, dict) or "class_name" not in value:
            continue
        name, config, module = str(value["class_name"]), value.get("config"), _module_of(value)
        keys = tuple(config) if isinstance(config, dict) else ()
        if name == "function":
            is_own = module in (None, "builtins") or str(module).startswith("keras.")
            yield ClassUse("activation", str(config) if is_own else f"{module}.{config}")
        elif key == "dtype":
            yield ClassUse("policy", name, module)
        elif key in ACTIVATION_KEYS and name != "__lambda__":
            yield ClassUse("layer", name, module, keys)
        else:
            yield from (ClassUse(kind, name, module, keys) for kind in _PARTS if key.endswith(kind))


def _module_of(entry: dict[str, Any]) -> str | None:
    return str(entry["module"]) if "module" in entry else None
