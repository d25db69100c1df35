"""One view of the architectures that Keras 1, 2 and 3 write. Any part of one may be malformed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

MODELS = ("Sequential", "Functional", "Model")
_WRAPPED = ("layer", "backward_layer", "cell", "cells")


class Layer(NamedTuple):
    path: str  # its name, after those of the models and wrappers around it: "encoder/dense"
    entry: dict[str, Any]  # as stored: class_name, config, and perhaps module, inbound_nodes, ...

    @property
    def kind(self) -> str:
        return str(self.entry.get("class_name"))

    @property
    def settings(self) -> dict[str, Any]:
        config = self.entry.get("config")
        return config if isinstance(config, dict) else {}

    @property
    def name(self) -> str:
        return str(self.entry.get("name") or self.settings.get("name") or self.kind)

    @property
    def nodes(self) -> list[Any]:
        """Its calls: lists of [layer, call, output, arguments], or Keras 3's args and kwargs."""
        return as_list(self.entry.get("inbound_nodes"))

    @property
    def own_layers(self) -> list[Layer]:
        """Those directly in it, if it is a model."""
        config = self.entry.get("config")  # a list before 2.2.3
        return self._within(as_list(config.get("layers") if isinstance(config, dict) else config))

    @property
    def wrapped(self) -> list[Layer]:
        """The layers or cells that it wraps."""
        values = (self.settings.get(key) for key in _WRAPPED)
        return self._within([item for value in values for item in as_list(value) or [value]])

    def _within(self, entries: list[Any]) -> list[Layer]:
        prefix = f"{self.path}/" if self.path else ""
        stored = (entry for entry in entries if isinstance(entry, dict) and "class_name" in entry)
        return [Layer(prefix + Layer("", entry).name, entry) for entry in stored]


def all_layers(model: dict[str, Any]) -> Iterator[Layer]:
    """The model itself, and then every layer, cell and model within it."""
    pending = [Layer("", model)]
    while pending:
        layer = pending.pop()
        yield layer
        pending += reversed(layer.own_layers + layer.wrapped)


def references(value: Any) -> Iterator[tuple[str, int, int]]:
    """The tensors in a call, or at a model's ends, as (layer, call, output)."""
    items = as_list(value)
    if isinstance(value, dict) and not items:
        history = value.get("keras_history")
        items = list(value.values()) if history is None else [history]
    if [type(item) for item in items[:3]] == [str, int, int]:
        yield items[0], items[1], items[2]
        items = items[3:]
    for item in items:
        if isinstance(item, dict | list):
            yield from references(item)


def as_list(value: Any) -> list[Any]:
    """The items of a list, or of a tuple as some Keras wraps it."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value.get("items", value.get("config"))
    return value if isinstance(value, list) else []
