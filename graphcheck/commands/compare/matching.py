"""Which tensors of one model answer to which of the other, and what is left over."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from graphcheck.commands.compare.sides import Side
from graphcheck.errors import UsageError
from graphcheck.ir import traits
from graphcheck.ir.read import node_name, short_name, split_name, tensor_name
from graphcheck.passes.freeze.options import Reading
from graphcheck.text import listing

Pairs = list[tuple[str, str]]

_SIGNATURE_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


@dataclass
class Matching:
    inputs: Pairs = field(default_factory=list)
    optional: Pairs = field(default_factory=list)  # inputs with defaults, and state
    outputs: Pairs = field(default_factory=list)
    # By the input that sets some state: what holds it after a run, in each model.
    next_state: dict[str, tuple[str, str]] = field(default_factory=dict)
    takes_state: bool = False  # one of them may take as an input what the other keeps
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why B is not shown to stand in for A


def match(a: Side, b: Side, reading: Reading) -> Matching:
    matching = Matching()
    a.choose([name.partition("=")[0] for name in reading.outputs])
    b.choose([name.rpartition("=")[2] for name in reading.outputs])
    matching.outputs = _named(a, b, reading.outputs, "--outputs") or _outputs(a, b, matching)
    for name in reading.values:
        if a.find(name) is None:
            b.require(name, "--set")
    ends = [[pair[0] for pair in matching.outputs], [pair[1] for pair in matching.outputs]]
    a.fix(reading.values, ends[0])
    b.fix(reading.values, ends[1])
    _match_inputs(a, b, ends, _named(a, b, reading.inputs, "--inputs"), matching)
    _match_defaults(a, b, ends, matching)
    if flags := [flag for flag in a.flags if flag in b.flags]:
        matching.notes.append(f"Training was not compared: {listing(flags)} was set for inference.")
    if a.signatures and b.signatures and reading.signature is None and not reading.outputs:
        _note_signatures(a, b, matching)
    return matching


def _named(a: Side, b: Side, names: Sequence[str], flag: str) -> Pairs:
    return [
        (a.require(name.partition("=")[0], flag), b.require(name.rpartition("=")[2], flag))
        for name in names
    ]


def _outputs(a: Side, b: Side, matching: Matching) -> Pairs:
    ours, theirs = _without_state(a, b), _without_state(b, a)
    # A training graph's outputs are guesses, so the other model's choice counts for more.
    if _is_training_graph(a) and not _is_training_graph(b) and a.has(theirs):
        ours = theirs
    elif _is_training_graph(b) and b.has(ours):
        theirs = ours
    # A frozen graph shows only the outputs that nothing consumes; a signature names them all.
    elif a.keys and not b.keys:
        theirs = _counterparts(a, b) or theirs
    elif b.keys and not a.keys:
        ours = _counterparts(b, a) or ours
    pairs = _paired(a, b, ours, theirs, "outputs", matching.notes)
    paired = {tensor for pair in pairs for tensor in pair}
    inner = (t for t in dict.fromkeys([*theirs, *ours]) if t not in paired)
    pairs += [(tensor, tensor) for tensor in inner if a.has([tensor]) and b.has([tensor])]
    if not pairs:
        raise UsageError(
            f"The models' outputs do not match: {listing(ours)} against {listing(theirs)}.",
            "Pair them with --outputs NAME_IN_A=NAME_IN_B.",
        )
    in_a, in_b = map(set, zip(*pairs, strict=True))
    if lost := [a.key_of.get(tensor, tensor) for tensor in ours if tensor not in in_a]:
        matching.notes.append(f"Not compared, as only {a.model.path} gives it: {listing(lost)}.")
        matching.doubts.append(
            f"{b.model.path} does not give {listing(lost)}. "
            "If that is meant, name the outputs to compare with --outputs."
        )
    if new := [b.key_of.get(tensor, tensor) for tensor in theirs if tensor not in in_b]:
        matching.notes.append(f"Not compared, as only {b.model.path} gives it: {listing(new)}.")
    return pairs


def _without_state(side: Side, other: Side) -> list[str]:
    """Its outputs, but for those in which an export hands on what `other` keeps in a variable."""
    handed_on = {
        _after_a_run(node.name)
        for node in side.graph.main.having({"PlaceholderWithDefault"})
        if other.op_of(node.name) in traits.VARIABLES
    }
    return [tensor for tensor in side.outputs if tensor not in handed_on]


def _after_a_run(state: str) -> str:
    """The output in which an export hands on a variable's new value."""
    return tensor_name(f"{node_name(state)}/next")


def _counterparts(signed: Side, other: Side) -> list[str]:
    by_key = [tensor_name(signed.key_of.get(tensor, tensor)) for tensor in signed.outputs]
    return next((names for names in (signed.outputs, by_key) if other.has(names)), [])


def _is_training_graph(side: Side) -> bool:
    return side.model.format in ("checkpoint", "metagraph") and not side.keys


def _match_inputs(
    a: Side, b: Side, ends: Sequence[Sequence[str]], given: Pairs, matching: Matching
) -> None:
    cut_a, cut_b = [pair[0] for pair in given], [pair[1] for pair in given]
    # An export that was cut at an inner tensor has a placeholder of that tensor's name.
    ours, theirs = a.inputs(ends[0], cut_a), b.inputs(ends[1], cut_b)
    ours, theirs = (
        a.inputs(ends[0], [*cut_a, *_inner(a, theirs, ours)]),
        b.inputs(ends[1], [*cut_b, *_inner(b, ours, theirs)]),
    )
    ours, theirs = [t for t in ours if t not in cut_a], [t for t in theirs if t not in cut_b]
    if not given and not (ours and theirs):  # some input must vary, be it one with a default
        count = len(ours or theirs) or 1
        ours = ours or a.defaults(ends[0], ())[:count]
        theirs = theirs or b.defaults(ends[1], ())[: len(ours)]
    matching.inputs = given + _paired(a, b, ours, theirs, "inputs", matching.notes)
    if len(matching.inputs) - len(given) < max(len(ours), len(theirs)):
        raise UsageError(
            f"The models take different inputs: {listing(ours) or 'none'} "
            f"against {listing(theirs) or 'none'}.",
            "Pair them with --inputs NAME_IN_A=NAME_IN_B, or fix the others with --set NAME=VALUE.",
        )


def _inner(side: Side, others: Sequence[str], own: Sequence[str]) -> list[str]:
    known = set(own)
    keyed = (side.keys.get(node_name(tensor)) for tensor in others)
    defaulted = [t for t in keyed if t and side.op_of(t) == "PlaceholderWithDefault"]
    return [tensor for tensor in others if tensor not in known and side.has([tensor])] + defaulted


def _match_defaults(a: Side, b: Side, ends: Sequence[Sequence[str]], matching: Matching) -> None:
    ours = a.defaults(ends[0], [pair[0] for pair in matching.inputs])
    theirs = b.defaults(ends[1], [pair[1] for pair in matching.inputs])
    kept_by_a = [tensor for tensor in theirs if a.op_of(tensor) in traits.VARIABLES]
    kept_by_b = [tensor for tensor in ours if b.op_of(tensor) in traits.VARIABLES]
    for state in kept_by_a + kept_by_b:
        after = _after_a_run(state)
        if state in kept_by_a and b.op_of(after):
            matching.next_state[state] = (state, after)
        elif a.op_of(after):
            matching.next_state[state] = (after, state)
    pairs = _paired(a, b, ours + kept_by_a, theirs + kept_by_b, "optional inputs", matching.notes)
    matching.optional = [(x, y) for x, y in pairs if a.spec(x).dtype == b.spec(y).dtype]
    for column, (side, own) in enumerate(((a, ours), (b, theirs))):
        paired = {pair[column] for pair in matching.optional}
        if alone := [tensor for tensor in own if tensor not in paired]:
            note = f"Left at its default, as only {side.model.path} takes it: {listing(alone)}."
            matching.notes.append(note)
            matching.takes_state = True
    matching.takes_state |= bool(kept_by_a or kept_by_b)


def _note_signatures(a: Side, b: Side, matching: Matching) -> None:
    others = dict.fromkeys(
        key for side in (a, b) for key in side.signatures if key != side.signature
    )
    if others:
        matching.notes.append(
            f"Other signatures were not compared: {listing(others, 20)}. "
            "Choose one with --signature."
        )
    if lost := [key for key in a.signatures if key not in b.signatures and key != a.signature]:
        matching.doubts.append(
            f"{b.model.path} has no signature {listing(lost)}. "
            "If that is meant, name the one to compare with --signature."
        )


def _paired(
    a: Side, b: Side, ours: Sequence[str], theirs: Sequence[str], what: str, notes: list[str]
) -> Pairs:
    """Pair by signature key, then by name, and what is left in order if the counts agree."""
    labels: list[Callable[[Side, str], str | None]] = [
        lambda side, tensor: side.key_of.get(tensor, short_name(tensor)),
    ]
    if not (a.keys and b.keys):  # two signatures number their call's outputs each in its own way
        labels += [lambda _, tensor: tensor, _presumed_key]
    pairs: dict[str, str] = {}
    for label in labels:
        taken = set(pairs.values())
        free = {label(b, tensor): tensor for tensor in theirs if tensor not in taken}
        for tensor in ours:
            if tensor not in pairs and label(a, tensor) in free:
                pairs[tensor] = free.pop(label(a, tensor))
    left = [tensor for tensor in ours if tensor not in pairs]
    taken = set(pairs.values())
    right = [tensor for tensor in theirs if tensor not in taken]
    if len(left) == len(right):
        if _are_a_signatures_results(a, left) != _are_a_signatures_results(b, right):
            left, right = _in_order_of_keys(a, left), _in_order_of_keys(b, right)
        pairs.update(zip(left, right, strict=True))
        if len(ours) > 1 and left:
            flag = "--outputs" if what == "outputs" else "--inputs"
            paired = listing(f"{x} with {y}" for x, y in zip(left, right, strict=True))
            note = f"These {what} have different names and were paired in order: {paired}."
            if len(left) > 1:
                note += f" To pair them otherwise, use {flag} NAME_IN_A=NAME_IN_B."
            notes.append(note)
    return [(tensor, pairs[tensor]) for tensor in ours if tensor in pairs]


def _presumed_key(side: Side, tensor: str) -> str:
    """A frozen signature has lost its keys, but its placeholders are named after them."""
    return short_name(side.key_of.get(tensor, tensor)).removeprefix("serving_default_")


def _are_a_signatures_results(side: Side, tensors: Sequence[str]) -> bool:
    """Those of a frozen one, which numbers them in the alphabetical order of their keys."""
    return not side.keys and all(_SIGNATURE_CALL.fullmatch(node_name(t)) for t in tensors)


def _in_order_of_keys(side: Side, tensors: Sequence[str]) -> list[str]:
    if _are_a_signatures_results(side, tensors):
        return sorted(tensors, key=split_name)
    return sorted(tensors, key=lambda tensor: _presumed_key(side, tensor))
