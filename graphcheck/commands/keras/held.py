"""Running a model that the worker's `keras` job holds, by Keras' own call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphcheck.runtime.client import Worker
from graphcheck.runtime.running import Outcome
from graphcheck.runtime.worker.arrays import load_arrays, save_arrays
from graphcheck.verify.runner import Nature


@dataclass(frozen=True)
class Held:
    """A `Runner`. Any names will do for its inputs and outputs, if they are in Keras' order."""

    worker: Worker
    side: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    nature: Nature
    failure: Outcome | None = None
    runtime = "TensorFlow"

    @property
    def version(self) -> str:
        return self.worker.version

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any]) -> Outcome:
        with self.worker.temporary() as fed, self.worker.temporary() as fetched:
            save_arrays(str(fed), {name: feeds[name] for name in self.inputs})
            where = {"side": self.side, "feeds": fed, "outputs": fetched}
            if failure := self.worker.call("keras", action="run", **where):
                return Outcome(**failure)
            values = dict(zip(self.outputs, load_arrays(str(fetched)).values(), strict=True))
        return Outcome({name: values[name] for name in fetches})

    def reset(self) -> None:
        """The worker does so after each run."""
