"""Choosing among the heads of a training graph, and saying why, or why none convinces."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import zip_longest

from graphcheck.analysis.constants import fill_of
from graphcheck.analysis.predictions import names
from graphcheck.analysis.predictions.ends import (
    Predictions,
    Saved,
    loose_ends,
    results_of,
    tensors_of,
)
from graphcheck.analysis.predictions.flow import Flow
from graphcheck.analysis.predictions.forms import forms_of, strays
from graphcheck.analysis.predictions.heads import Head, find_heads
from graphcheck.analysis.predictions.roles import Roles, is_error
from graphcheck.analysis.predictions.steps import Steps
from graphcheck.analysis.predictions.towers import best_towers, joined, share_of_a_batch
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node
from graphcheck.ir.read import find_values
from graphcheck.ir.traits import ANSWERS, METRICS, PROBABILITIES, PRODUCTS, RENAMINGS
from graphcheck.schema import MetaGraphDef
from graphcheck.text import listing

_MOST_PREDICTIONS = 6
_MOST_RUNNERS_UP = 10
_HIDDEN = traits.ops("Relu Relu6 LeakyRelu Elu Selu MaxPool AvgPool") | traits.FUSED_BATCH_NORMS


def choose(graph: Graph, meta: MetaGraphDef | None, saved: Saved | None) -> Predictions:
    steps = Steps(Roles(Flow(graph)), _collected(graph, meta))
    if not (heads := find_heads(steps)):
        return _without_heads(steps.roles)
    choice = _Choice(steps, heads)
    choice.sift(saved)
    return choice.predictions()


class _Choice:
    def __init__(self, steps: Steps, heads: list[Head]) -> None:
        self._steps, self._roles, self._flow = steps, steps.roles, steps.flow
        self._heads = heads
        self._forms = cache(partial(forms_of, steps))
        self._own = {head: steps.roles.variables_of(head.layers) for head in heads}
        self._left_out: dict[str, list[Node]] = {}

    def sift(self, saved: Saved | None) -> None:
        flow = self._flow
        if saved and self._heads[1:]:
            absent = saved.absent()
            missing = flow.of_all(v for v in flow.members(flow.variables) if v.node.name in absent)
            self._drop("not in the checkpoint", lambda head: bool(self._own[head] & missing))
        self._drop("with weights copied from another network", self._is_a_copy)
        self._drop("hidden", self._is_hidden)
        self._drop("fed with the targets", self._is_fed_the_targets)
        best = best_towers(self._roles, self._heads, self._is_named)
        self._drop("the same weights again", lambda head: head not in best)
        if saved and self._heads[1:]:
            self._drop("never trained", lambda head: self._is_untrained(head, saved))
        self._heads = [joined(self._roles, head) for head in self._heads]

    def predictions(self) -> Predictions:
        forms = [self._forms(head) for head in self._heads]
        by_turns = [node for turn in zip_longest(*forms) for node in turn if node]
        by_turns += strays(self._steps, self._heads)
        needed = {*(nodes[0] for nodes in forms if nodes), *filter(self._steps.is_named, by_turns)}
        best = sorted(dict.fromkeys(by_turns), key=lambda node: node not in needed)
        doubt, cuts = self._doubt()
        count = min(len(needed), _MOST_RUNNERS_UP) if doubt else len(needed)
        while count < len(best) and len(tensors_of(best[: count + 1])) <= _MOST_PREDICTIONS:
            count += 1
        chosen = self._flow.in_order(best[:count])
        others = [*best[count:], *(node for nodes in self._left_out.values() for node in nodes)]
        runners_up = tensors_of([node for node in others if node not in chosen][:_MOST_RUNNERS_UP])
        return Predictions(tensors_of(chosen), runners_up, self._why(chosen), doubt, cuts)

    def _drop(self, reason: str, applies: Callable[[Head], bool]) -> None:
        """Unless that leaves none."""
        gone = dict.fromkeys(filter(applies, self._heads))
        if 0 < len(gone) < len(self._heads):
            self._left_out[reason] = [head.node for head in gone]
            self._heads = [head for head in self._heads if head not in gone]

    def _is_named(self, head: Head) -> bool:
        return any(map(self._steps.is_named, self._forms(head)))

    def _is_untrained(self, head: Head, saved: Saved) -> bool:
        """A notebook's cell that is run again leaves the earlier network as it was initialised."""
        starts = {}
        for variable in self._flow.members(self._flow.of(head.node) & self._roles.learned):
            # An optimizer's slots are in the scope of their variable.
            slots = (f"{variable.node.name}/{slot}" for slot in ("Adam", "Momentum"))
            for name in (variable.node.name, *slots):
                initializer = self._flow.graph.main.by_name.get(f"{name}/Assign")
                if initializer and (number := fill_of(initializer.input(1))) is not None:
                    starts[name] = number
        unchanged = (
            saved.filled_with(number, (name for name in starts if starts[name] == number))
            for number in set(starts.values())
        )
        return 0 < len(starts) == sum(map(len, unchanged))

    def _is_a_copy(self, head: Head) -> bool:
        """A target network, unless it is the one whose accuracy is measured."""
        if self._own[head] & ~self._roles.copied:
            return False
        return not any(user.op in METRICS for node in self._forms(head) for user in node.consumers)

    def _is_hidden(self, head: Head) -> bool:
        inner = (self._flow.of(other.node) & ~self._own[other] for other in self._heads)
        is_inner = any(not self._own[head] & ~variables for variables in inner)
        is_inner = is_inner and not any(map(self._roles.is_a_distribution, head.trunk))
        return (is_inner or self._is_bare(head)) and not self._is_named(head)

    def _is_bare(self, head: Head) -> bool:
        """Whether it ends as hidden layers do, and no loss holds it against anything."""
        roles, node = self._roles, head.node
        is_read = roles.is_compared(node) or not roles.critics.isdisjoint(node.consumers)
        # A siamese network's loss holds one tower against the other.
        is_read = is_read or any(
            is_error(user) and user in roles.trained for user in node.consumers
        )
        ends = [node] if node in roles.trained else [node, *self._forms(head)[:1]]
        return not is_read and any(walk.origin(end.out, RENAMINGS).op in _HIDDEN for end in ends)

    def _is_fed_the_targets(self, head: Head) -> bool:
        """Whether its last layer is also used with only some of its inputs, and with no loss."""
        flow, trained = self._flow, self._roles.trained
        inputs = flow.of(head.node) & flow.inputs
        rivals = (
            h for h in self._heads if h.node not in trained and self._own[h] & self._own[head]
        )
        needs = (flow.of(rival.node) & flow.inputs for rival in rivals)
        return head.node in trained and any(inputs & some == some != inputs for some in needs)

    def _doubt(self) -> tuple[str, tuple[str, ...]]:
        heads, roles = self._heads, self._roles
        if len(heads) > _MOST_PREDICTIONS:
            return f"it has {len(heads):,} last layers, and nothing tells which is meant", ()
        if roles.trained and all(self._is_bare(h) and not self._is_named(h) for h in heads):
            return "its last layers look like hidden ones", ()
        shares = [share_of_a_batch(roles, head.node) for head in heads]
        if shares[0] and all(shares):
            return "each of its towers computes only a part of the batch", (shares[0].name,)
        return "", ()

    def _why(self, chosen: Sequence[Node]) -> str:
        groups: dict[str, list[Node]] = {}
        for node in chosen:
            groups.setdefault(self._reason(node), []).append(node)
        why = f"The outputs were found in the graph: {_grouped(groups, 3)}."
        return f"{why} Left out: {_grouped(self._left_out, 1)}." if self._left_out else why

    def _reason(self, node: Node) -> str:
        if any(n.op in PRODUCTS for n in self._flow.after([node]) & self._roles.critics):
            return "scored by a second network"
        if node in self._roles.trained:
            return "read by the loss"
        if self._steps.is_named(node):
            return "in a collection" if node in self._steps.collected else "named as a result"
        op = walk.origin(node.out, RENAMINGS).op
        if op in ANSWERS:
            return "probabilities" if op in PROBABILITIES else "a decision"
        return "computed from the last layer"


def _collected(graph: Graph, meta: MetaGraphDef | None) -> set[Node]:
    """What the author put in a collection, so as to find it again after restoring."""
    found: set[Node] = set()
    for key, collection in meta.collection_def.items() if meta else ():
        tensors = collection.node_list.value
        # Libraries collect every layer, under keys such as 'outputs' and 'layer_tensor/output'.
        is_the_authors = len(tensors) <= 2 and "/" not in key
        if is_the_authors and re.search(names.RESULT, key) and not re.search(names.LOSS, key):
            found.update(value.node for value in find_values(graph, tensors))
    return found


def _grouped(groups: dict[str, list[Node]], most: int) -> str:
    return "; ".join(
        f"{listing((node.name for node in nodes), most)} ({why})" for why, nodes in groups.items()
    )


def _without_heads(roles: Roles) -> Predictions:
    flow = roles.flow
    if not (flow.gradients or roles.trained):
        return results_of(flow.graph)
    answers = [node for node in flow.order if node.op in PROBABILITIES or names.is_result(node)]
    judged = [n.input() for n in flow.order if n in roles.judges]
    judged += [value for node in flow.order if is_error(node) for value in node.inputs]
    nodes = dict.fromkeys([*answers, *(walk.origin(value, RENAMINGS).node for value in judged)])
    candidates = [node for node in nodes if flow.of(node) & flow.variables and node.inputs]
    candidates = candidates or [node for node in loose_ends(flow.graph) if node in flow.position]
    chosen = tensors_of(candidates[:_MOST_RUNNERS_UP])
    if roles.computed or not candidates:
        return Predictions(chosen, doubt="all that it computes from its weights needs a label")
    products = flow.in_order(n for n in flow.before(candidates[:1]) if n.op in PRODUCTS)
    cuts = tuple(node.input().name for node in products[:1])
    return Predictions(
        chosen, doubt="no input reaches its weights, as if its data were built in", cuts=cuts
    )
