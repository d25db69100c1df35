"""Leaving training mode: by its flags where it has some, else by converting it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from graphcheck.analysis.scalars import STEERING_OPS
from graphcheck.analysis.training import Flag, Sign, Training, find_training
from graphcheck.errors import RefusedError
from graphcheck.ir import traits, walk
from graphcheck.ir.build import small_tensor
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import element_count
from graphcheck.passes.freeze import branches
from graphcheck.passes.freeze.averages import (
    moving_statistics,
    never_updated,
    use_moving_statistics,
)
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.inputs import cut, fix, shape_for
from graphcheck.passes.freeze.pipelines import free_batch_size
from graphcheck.schema import NodeDef
from graphcheck.text import count_of, listing

_REBUILD = "For inference, export the Keras file or rebuild it with training=False (--model-fn)"


def fix_flags(work: Freezing) -> None:
    training = find_training(work.graph, work.outputs, work.given)
    _fix(work, training.flags)
    work.may_train = bool(training.hard_wired or training.random)
    for node in training.unexplained:
        if node.op != "Placeholder" and node.out.name not in work.ends.requested:
            work.warn(
                f"{node.name} is named like a training flag, but nothing that it switches shows "
                f"that, so it keeps its value. If it is one, add --set {node.name}=false."
            )


def leave_training(work: Freezing) -> None:
    if not work.may_train:
        return
    training = _look(work)
    remedy = remedy_for(work.source, training)
    if work.reading.keep_training:
        remedy = "It was kept, as --keep-training asks"
    if training.hard_wired and (work.reading.inference or _wants_inference(work)):
        _convert(work, training)
        training, remedy = _look(work), _REBUILD
        if training.hard_wired and work.reading.inference:
            signs = _signs_text(training.hard_wired)
            refusal = RefusedError(f"--inference cannot convert {signs}.", f"{_REBUILD}.")
            raise refusal.at(sign.node for sign in training.hard_wired)
    if _is_random(training):
        each = (find_training(work.graph, [output], work.given) for output in work.outputs)
        work.drawn = {position for position, own in enumerate(each) if _is_random(own)}
    work.warnings += training_warnings(training, remedy)


def remedy_for(source: Graph, training: Training) -> str:
    """--inference is offered for batch statistics only if there are averages to take."""
    is_dropout = all(sign.kind == "dropout" for sign in training.hard_wired)
    variables = source.main.having(traits.VARIABLES)
    if is_dropout or any("moving_" in node.name for node in variables) or moving_statistics(source):
        return "Add --inference to convert it"
    return f"It has no moving averages to use instead. {_REBUILD}"


def training_warnings(training: Training, remedy: str) -> list[str]:
    warnings = []
    if training.hard_wired:
        warnings.append(
            f"TRAINING MODE is built into this graph: {_signs_text(training.hard_wired)}. "
            f"The result computes the same, so it is random or depends on the batch. {remedy}."
        )
    if nodes := training.random:
        warnings.append(
            f"The outputs depend on random numbers ({_nodes_text(nodes)}), so they can differ from "
            "run to run. If that is only for training, as augmentation is, start after it with "
            "--inputs, or fix it with --set."
        )
    return warnings


def _is_random(training: Training) -> bool:
    return bool(training.random) or any(sign.kind == "dropout" for sign in training.hard_wired)


def _look(work: Freezing) -> Training:
    return find_training(work.graph, work.outputs, work.given)


def _fix(work: Freezing, flags: Sequence[Flag]) -> None:
    stand_ins: dict[Value, NodeDef] = {}
    for node, value, kind in flags:
        if node.out.name not in work.ends.requested and node.out.name not in work.fixed:
            shape = [size or 0 for size in shape_for(work, node.out) or ()]
            tensor = small_tensor([value] * math.prod(shape), node.attr("dtype").type, shape)
            stand_ins |= fix(work, node.out, tensor)
            message = f"The {kind} {node.name} was fixed to {str(value).lower()}."
            work.record(kind.replace(" ", "-"), message, [node])
    cut(work, stand_ins)


def _wants_inference(work: Freezing) -> bool:
    """A training graph was not saved for serving. But a mode that the user has set is meant."""
    meta = work.model.meta
    if work.reading.keep_training or work.model.format == "saved-model" or work.ends.signature:
        return False
    learns = work.source.main.having(traits.OPTIMIZER_STEPS)
    if not (learns or (meta and "train_op" in meta.collection_def)):
        return False
    scalars = [tensor for tensor in work.ends.values if element_count(work.fixed[tensor]) == 1]
    starts = [value.node for value in find_values(work.source, scalars)]
    random = walk.downstream(
        work.source.main.having(traits.UNIFORM), lambda n: n.op in STEERING_OPS
    )
    steered = walk.downstream(starts, lambda node: node.op in STEERING_OPS)
    return not any(node.op in traits.CHOICES or node in random for node in steered)


def _convert(work: Freezing, training: Training) -> None:
    """Unasked, batch statistics give way only to moving averages that were really kept."""
    edits, asked = work.graph.edits, work.reading.inference
    untrained = [] if asked else never_updated(work, moving_statistics(work.source))
    if not untrained:
        values = {**work.given, **{flag.node: flag.value for flag in training.flags}}
        _fix(work, find_training(work.graph, work.outputs, values, constants_too=True).flags)
        branches.remove_dead_branches(work)
    signs = _look(work).hard_wired if work.graph.edits > edits else training.hard_wired
    branches.remove_dropout(work, {sign.node for sign in signs})
    norms = [sign.node for sign in signs if sign.kind == "batch-norm" and not sign.node.scope.name]
    if norms and not untrained:
        use_moving_statistics(work, norms)
    if untrained:
        work.warn(
            f"The moving statistics were never updated ({listing(untrained, 2)}), so batch "
            "normalisation was left as in training."
        )
    if work.graph.edits > edits:
        free_batch_size(work)
        work.converted = work.graph.copy()


def _signs_text(signs: Collection[Sign]) -> str:
    words = {"dropout": "dropout or a like random choice", "batch-norm": "batch normalisation"}
    kinds = {word: [s.node for s in signs if s.kind == kind] for kind, word in words.items()}
    return " and ".join(f"{word} ({_nodes_text(nodes)})" for word, nodes in kinds.items() if nodes)


def _nodes_text(nodes: Collection[Node]) -> str:
    return f"{count_of(len(nodes), 'node')}: {listing((node.label for node in nodes), 1)}"
