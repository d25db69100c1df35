"""Running an .onnx or .tflite file, whose inputs lost their defaults, on its source's trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphcheck.runtime.running import Outcome
from graphcheck.verify.runner import Runner


class WithDefaults:
    """Feeds each input that a trial leaves out with the default that it used to have.

    `defaults` runs those of the `inputs` that had one.
    """

    def __init__(self, runner: Runner, defaults: Runner, inputs: Sequence[str]) -> None:
        self._runner, self._defaults, self._inputs = runner, defaults, inputs
        self.runtime, self.version, self.nature = runner.runtime, runner.version, runner.nature

    @property
    def failure(self) -> Outcome | None:
        return self._runner.failure

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any]) -> Outcome:
        usual = self._defaults.run([name for name in self._inputs if name not in feeds], feeds)
        return self._runner.run(fetches, {**usual.outputs, **feeds}) if usual.ok else usual

    def reset(self) -> None:
        self._runner.reset()
