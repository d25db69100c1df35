"""A model's outputs where nobody names them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from graphcheck.analysis.predictions import Predictions, find_predictions
from graphcheck.formats.model import Model
from graphcheck.ir.graph import Graph
from graphcheck.passes.freeze.saved import absent_variables, entries_of
from graphcheck.text import shell_command


def guess_outputs(model: Model, graph: Graph) -> Predictions:
    """The one guess that `inspect`, `reexport` and `compare` all make."""
    return find_predictions(graph, model.meta, _Saved(model, graph) if model.checkpoint else None)


class _Saved:
    def __init__(self, model: Model, graph: Graph) -> None:
        self._model, self._graph = model, graph

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {name: entry.key for name, entry in entries_of(self._model, self._graph).items()}

    def absent(self) -> set[str]:
        return absent_variables(self._model, self._graph)

    def filled_with(self, number: float, names: Iterable[str]) -> list[str]:
        from graphcheck.formats.checkpoint_values import filled_with

        keys = {name: self._keys[name] for name in names if name in self._keys}
        filled = filled_with(self._model.checkpoint, keys.values(), [number])
        return [name for name, key in keys.items() if key in filled]


def command_for_a_candidate(model: Model, found: Predictions) -> str:
    cuts = (word for tensor in found.cuts for word in ("--inputs", tensor))
    return shell_command("graphcheck", "reexport", model.path, "--outputs", found.chosen[0], *cuts)
