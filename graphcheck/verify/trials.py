"""Runs of a reference model, and what they can and cannot prove about another model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from graphcheck.ir.arrays import Array
from graphcheck.runtime.running import Outcome
from graphcheck.text import listing
from graphcheck.verify.difference import Tolerance, has_nan, is_float, magnitude
from graphcheck.verify.inputs import STYLE_COUNT, Feeds, Guess, Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.runner import Nature, Runner
from graphcheck.verify.session import cause_of, error_line, require_healthy_machine
from graphcheck.verify.variations import Variation, variations

_FEED_HINT = "Give real inputs with --feed."
_FEW_ELEMENTS = 8
_SMALL_OUTPUT, _REPEATS_OF_A_DRAW = 256, 12


@dataclass(frozen=True)
class Trial:
    feeds: Feeds
    outputs: Mapping[str, Array]
    variation: str = ""  # how its inputs depart from the usual ones: "with a second size"
    is_wide: bool = False
    may_change_state: bool = False  # it sets state, or takes a branch that might
    continues: bool = False  # from the state that the trial before it left

    @property
    def has_nan(self) -> bool:
        return any(map(has_nan, self.outputs.values()))

    @property
    def is_extra(self) -> bool:
        return bool(self.variation)

    @property
    def circumstance(self) -> str:
        return f" ({self.variation})" if self.variation else ""


@dataclass
class Evidence:
    """What a reference computed. With no trials, `failure` says why."""

    version: str
    tolerance: Tolerance
    nature: Nature
    trials: list[Trial] = field(default_factory=list)
    failure: Outcome | None = None
    better_release: str | None = None  # one that is not installed, and should not fail
    random: Collection[str] = ()  # outputs that differ from run to run
    doubt: str | None = None  # why agreement on these trials would prove too little
    stateful: bool = False
    left_out: list[str] = field(default_factory=list)  # sentences: what no trial covers

    def scale(self, name: str, expected: Array) -> float:
        """One small value may be near zero by chance; the first trials show its usual size."""
        others = self.trials[:2] if expected.size < _FEW_ELEMENTS else []
        usual = (t.outputs[name] for t in others if name in t.outputs and not t.is_wide)
        return max(map(magnitude, usual), default=0.0)

    def without_carried_state(self) -> Evidence:
        """For a model that takes its state as an input, and so starts each run afresh."""
        return replace(self, trials=[trial for trial in self.trials if not trial.continues])


def first_run(
    runner: Runner, inputs: Inputs, fetches: Sequence[str]
) -> tuple[Guess | None, Outcome]:
    """The first guess at the inputs that runs, or else the failure that tells the most."""
    failures: list[Outcome] = []
    errors: list[str] = []
    blank = None
    for guess in inputs.guesses(errors):
        if blank and not guess.layout.sizes.signal:
            continue  # a signal that is too short for one frame gives nothing, and no error
        outcome = runner.run(fetches, guess.feeds)
        if outcome.ok and all(a.size and not has_nan(a) for a in outcome.outputs.values()):
            return guess, outcome
        if outcome.ok:
            blank = blank or (guess, outcome)
            continue
        cause = cause_of(outcome)
        # What a kernel does not support may depend on the shapes that were guessed.
        is_certain = cause.on_any_input and cause.rule not in (None, "kernel-limit")
        if runner.failure or (is_certain and not blank):
            return None, outcome
        failures.append(outcome)
        errors.append(error_line(outcome))
    if blank:
        return blank
    for failure in failures:
        require_healthy_machine(failure)
    names = listing(inputs.unguessable or [spec.name for spec in inputs.specs])
    unguessed = Outcome(stage="run", error=f"no values can be made up for {names}")
    return None, failures[0] if failures else runner.failure or unguessed


def gather(
    runner: Runner,
    inputs: Inputs,
    fetches: Sequence[str],
    options: VerifyOptions,
    next_state: Mapping[str, str] | None = None,
) -> Evidence:
    """Run the reference until its outputs are seen to follow its inputs, and then on variations.

    `next_state` names the outputs that hold state after a run, each with the input that sets it.
    """
    tolerance = Tolerance(options.rtol, options.atol, runner.nature.precision)
    evidence = Evidence(runner.version, tolerance, runner.nature)
    guess, outcome = first_run(runner, inputs, fetches)
    if guess is None:
        evidence.failure = outcome
        return evidence
    first = Trial(guess.feeds, outcome.outputs)
    evidence.random = _unrepeatable(runner, first, tolerance, reset=False)
    later = []
    if evidence.random and runner.nature.keeps_state:
        evidence.stateful = True
        runner.reset()  # the guesses that failed may have changed it too
        first = Trial(guess.feeds, _outputs(runner, fetches, guess.feeds) or first.outputs)
        if second := _outputs(runner, fetches, guess.feeds):
            later = [Trial(guess.feeds, second, "on a second run", continues=True)]
        evidence.random = _unrepeatable(runner, first, tolerance, reset=True)

    trials = [first]
    for style in range(1, STYLE_COUNT) if guess.feeds else ():
        if evidence.stateful:
            runner.reset()
        feeds = inputs.feeds(guess.layout, style)
        outcome = runner.run(fetches, feeds)
        if outcome.ok:
            trials.append(Trial(feeds, outcome.outputs))
            if not _constant([t for t in trials if not t.has_nan], fetches, tolerance):
                break
    sound = [trial for trial in trials if not trial.has_nan]
    # Beside the user's inputs, made-up ones only show that the outputs are not constant.
    evidence.trials = [first] if inputs.given else sound or [first]
    evidence.doubt = _doubt(evidence, sound, bool(inputs.given))
    if evidence.trials[0] is first:
        evidence.trials[1:1] = later
    if sound and len(evidence.random) < len(first.outputs):
        _vary(runner, evidence, variations(inputs, guess.layout), fetches, next_state or {})
    return evidence


def _outputs(runner: Runner, fetches: Sequence[str], feeds: Feeds) -> Mapping[str, Array]:
    """Of a run that has been seen to work, so that an error cannot be the inputs' fault."""
    outcome = runner.run(fetches, feeds)
    require_healthy_machine(outcome)
    return outcome.outputs


def _vary(
    runner: Runner,
    evidence: Evidence,
    wanted: Iterable[Variation],
    fetches: Sequence[str],
    next_state: Mapping[str, str],
) -> None:
    for variation in wanted:
        trial = _trial_of(runner, evidence, variation, fetches, next_state)
        if variation.may_change_state:
            runner.reset()
        if trial:
            evidence.trials.append(trial)
        elif variation.parts:
            _vary(runner, evidence, variation.parts, fetches, next_state)
        elif variation.is_promised:
            evidence.left_out.append(
                f"Nothing was compared {variation.label}: there the reference fails, "
                "or gives NaN or random values."
            )


def _trial_of(
    runner: Runner,
    evidence: Evidence,
    variation: Variation,
    fetches: Sequence[str],
    next_state: Mapping[str, str],
) -> Trial | None:
    resets = evidence.stateful or variation.may_change_state
    for feeds in variation.candidates:
        if resets:
            runner.reset()
        state = {name: feeds[fed] for name, fed in next_state.items() if fed in feeds}
        outcome = runner.run(list(dict.fromkeys([*fetches, *state])), feeds)
        trial = Trial(
            feeds, outcome.outputs, variation.label, variation.is_wide, variation.may_change_state
        )
        if not outcome.ok or trial.has_nan:
            continue
        # A flag or a rate can switch on a draw that the usual inputs never reach.
        draws = evidence.nature.draws
        random = _unrepeatable(runner, trial, evidence.tolerance, resets) if draws else {}
        # Keras updates state beside the outputs, so fetching them leaves it as it was set.
        idle = [name for name in state if np.array_equal(trial.outputs[name], state[name])]
        unjudged = {*random, *idle}
        if unjudged.issuperset(fetches):
            return None
        if names := listing(name for name in [*random, *idle] if name not in evidence.random):
            evidence.left_out.append(
                f"{names} was not compared{trial.circumstance}: the reference gives "
                f"{'random values' if random else 'no new state'} for it."
            )
        return replace(trial, outputs={n: a for n, a in trial.outputs.items() if n not in unjudged})
    return None


def _unrepeatable(
    runner: Runner, trial: Trial, tolerance: Tolerance, reset: bool
) -> Collection[str]:
    # A few random values, such as a small dropout mask, often come out the same twice.
    is_small = all(value.size < _SMALL_OUTPUT for value in trial.outputs.values())
    for _ in range(_REPEATS_OF_A_DRAW if is_small and runner.nature.draws else 1):
        if reset:
            runner.reset()
        again = _outputs(runner, list(trial.outputs), trial.feeds)
        changed = dict.fromkeys(
            name
            for name, value in trial.outputs.items()
            if name not in again or not tolerance.difference(value, again[name]).equal
        )
        if changed:
            break
    return changed


def _constant(trials: Sequence[Trial], names: Sequence[str], tolerance: Tolerance) -> list[str]:
    """The outputs that stay within the tolerance whatever the input."""
    return [
        name
        for name in names
        if all(
            tolerance.difference(trials[0].outputs[name], trial.outputs[name]).equal
            for trial in trials[1:]
        )
    ]


def _doubt(evidence: Evidence, sound: Sequence[Trial], given: bool) -> str | None:
    first = evidence.trials[0]
    if evidence.random:
        return (
            f"{listing(evidence.random)} changes from run to run on the same input. "
            "If that is dropout, export with --inference or --set."
        )
    if first.has_nan:
        names = listing(name for name, value in first.outputs.items() if has_nan(value))
        return f"The source gives NaN or infinity for {names}. {_FEED_HINT}"
    if not first.feeds:
        return None  # with no inputs, one run is all that the model can do
    constant = _constant(sound, list(first.outputs), evidence.tolerance)
    if given and len(sound) == 1:  # only the user's inputs ran, so judge by their outputs alone
        constant = [name for name in constant if _is_blank(first.outputs[name])]
    fed = set(map(_content, first.feeds.values()))
    computed = [name for name, value in first.outputs.items() if _content(value) not in fed]
    # A count or a list of labels may well be constant beside outputs that vary.
    if not set(computed or first.outputs) <= set(constant):
        constant = [name for name in constant if _is_blank(first.outputs[name])]
    if constant:
        return f"{listing(constant)} is the same for every input that was tried. {_FEED_HINT}"
    return None


def _is_blank(array: Array) -> bool:
    if array.size == 0:
        return True
    return is_float(array) and array.size > 2 and bool((array == array.flat[0]).all())


def _content(array: Array) -> tuple[object, ...]:
    data = tuple(array.flat) if array.dtype.kind == "O" else hash(array.tobytes())
    return array.dtype, array.shape, data
