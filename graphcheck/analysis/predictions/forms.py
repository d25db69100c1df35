"""The forms in which a graph offers a head: logits, probabilities, a decision, a named result."""

from __future__ import annotations

from collections.abc import Iterable

from graphcheck.analysis.predictions import names
from graphcheck.analysis.predictions.ends import is_best_path
from graphcheck.analysis.predictions.heads import Head
from graphcheck.analysis.predictions.steps import Steps
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node

_MOST_FORMS = 4
_ENDS_OF_LOOPS = traits.EXITS | traits.LOOPS


def forms_of(steps: Steps, head: Head) -> list[Node]:
    """The likeliest first."""
    flow, trained = steps.flow, steps.roles.trained
    later = flow.in_order(walk.closure(head.trunk, steps.onward))
    named = [node for node in later if steps.is_named(node) and _stands_out(steps, node, head)]
    # What comes before a named end, such as a detector's raw scores, is only a step towards it.
    if not trained and any(not node.consumers and not _is_typical(node) for node in named):
        return named
    decisions = [node for node in later if node.op in traits.DECISIONS]

    def is_plain(node: Node) -> bool:
        return not (trained and (node.op in traits.PRODUCTS or steps.may_be_a_loss(node)))

    plain = walk.closure([*head.trunk, *decisions], lambda n: filter(is_plain, steps.onward(n)))
    typical = [
        node
        for node in later
        if node.op in traits.PROBABILITIES and node in plain and not steps.weighs(node)
        if node not in trained or node in head.trunk
    ]
    typical += [node for node in decisions if node.input().op not in _ENDS_OF_LOOPS]
    typical += [_out_of_its_branch(node) for node in later if is_best_path(node)]
    typical = list(filter(steps.is_fetchable, typical))
    ends = [node for node in later if node in plain and _is_last(steps, node)]
    if trained:
        # Beside a named result or a decision, what else is left unread is mostly dead code.
        is_enough = named or any(node.op not in traits.PROBABILITIES for node in typical)
        after = flow.after([head.node]) if ends and not is_enough else set()
        ends = [node for node in ends if node in after or node.op == "SparseToDense"]
    ends = [node for node in ends if not _is_drawn(node, head)]
    logits = {
        n
        for node in typical
        for n in (node.input().node, walk.origin(node.input(), traits.RENAMINGS).node)
    }
    is_wanted = head.node in trained or head.node in logits or not (named or ends)
    forms = [*named, *[head.node] * is_wanted, *(_reshaped(steps, n) for n in typical), *ends]
    # A sample would make the export random, and so beyond verifying.
    forms = [n for n in forms if n in named or n in head.trunk or not _is_drawn(n, head)]
    return _distinct(forms)[: max(_MOST_FORMS, len(named) + 1)]


def strays(steps: Steps, heads: Iterable[Head]) -> list[Node]:
    """Named results that branch off before a last layer, as an embedding does."""
    roles, flow = steps.roles, steps.flow
    known = flow.before(head.node for head in heads)

    def belongs(node: Node) -> bool:
        branch = walk.upstream([node], known)
        if any(n in roles.layers or steps.is_first_row(n) for n in branch - known):
            return False
        computed = branch & roles.computed
        return bool(computed) and computed <= roles.model and _is_a_batch(steps, node)

    ends = (node for node in flow.order if node in steps.collected or not node.consumers)
    return [node for node in ends if steps.is_named(node) and belongs(node)]


def _stands_out(steps: Steps, node: Node, head: Head) -> bool:
    """Whether a named node is more than a step on the way, or towards the loss."""
    if node in head.trunk or node in steps.collected:
        return True
    is_typical = _is_typical(node)
    if node in steps.roles.trained:
        return is_typical and steps.is_fetchable(node)
    is_step = any(user.op == "Softmax" or user.op in traits.ENTERS for user in node.consumers)
    return (is_typical or not is_step) and _is_a_batch(steps, node)


def _is_drawn(node: Node, head: Head) -> bool:
    return any(other.op in traits.DRAWS for other in walk.upstream([node], head.trunk))


def _is_typical(node: Node) -> bool:
    return walk.origin(node.out, traits.RENAMINGS).op in traits.ANSWERS


def _is_a_batch(steps: Steps, node: Node) -> bool:
    return steps.is_fetchable(node) and not (steps.roles.trained and steps.is_one_number(node))


def _is_last(steps: Steps, node: Node) -> bool:
    is_leftover = walk.origin(node.out, ["Identity"]).op in _ENDS_OF_LOOPS | traits.SCAFFOLDING
    only_steers = bool(node.consumers) and all(
        user.op in traits.SWITCHES for user in node.consumers
    )
    if is_leftover or only_steers or node in steps.roles.trained or steps.onward(node):
        return False
    is_only_logged = bool(node.consumers) and steps.flow.position.keys().isdisjoint(node.consumers)
    return not is_only_logged and _is_a_batch(steps, node)


def _reshaped(steps: Steps, node: Node) -> Node:
    """Past the reshaping that `tf.nn.softmax` puts round its op."""
    users = steps.onward(node)
    is_wrapped = node.input().op == "Reshape" and [user.op for user in users] == ["Reshape"]
    return users[0] if is_wrapped else node


def _out_of_its_branch(node: Node) -> Node:
    return next((user for user in node.consumers if user.op in traits.MERGES), node)


def _distinct(nodes: Iterable[Node]) -> list[Node]:
    """Of those that hold the same values, the first that the author named, or else the first."""
    kept: dict[object, Node] = {}
    for node in nodes:
        source = walk.origin(node.out, traits.COPIES)
        operand = source.node.input()
        key: object = (source.op, operand) if source.op in traits.PROBABILITIES else source
        if source.op == "ArgMax":  # the likeliest class is the same before a softmax and after
            key = source.op, walk.origin(operand, traits.PROBABILITIES | traits.COPIES)
        if key not in kept or names.is_given(node) > names.is_given(kept[key]):
            kept[key] = node
    return list(kept.values())
