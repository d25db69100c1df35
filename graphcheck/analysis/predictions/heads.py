"""Following each last layer to the value that the loss reads."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from graphcheck.analysis.predictions import names
from graphcheck.analysis.predictions.roles import Roles
from graphcheck.analysis.predictions.steps import Steps
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.tensors import const_values
from graphcheck.ir.traits import DECISIONS, LOGARITHMS, RENAMINGS, SCALINGS

_PENALTIES = traits.ops("L2Loss Square Abs")
_GUARDS = traits.ADDS | traits.ops("Sub Maximum Minimum ClipByValue Cast")


class Head(NamedTuple):
    """One thing that a network computes."""

    node: Node
    layers: frozenset[Node]  # the last ones
    trunk: frozenset[Node]  # all that they compute passes through these


def find_heads(steps: Steps) -> list[Head]:
    heads: dict[Node, Head] = {}
    for start, layers in _last_layers(steps.roles):
        if (trunk := _trunk(steps, start)) and not _is_only_stored(node := trunk[-1]):
            known = heads.get(node, Head(node, frozenset(), frozenset()))
            heads[node] = Head(node, known.layers | layers, known.trunk.union(trunk))
    return [heads[node] for node in steps.flow.in_order(heads)]


def _last_layers(roles: Roles) -> Iterator[tuple[Node, set[Node]]]:
    """Each layer that no other follows, or the way out of the loop that holds it."""
    flow, layers = roles.flow, roles.layers.keys()
    # What the loss reads stays a last layer, whatever else is built on it.
    hidden = flow.before(value.node for layer in layers & roles.trained for value in layer.inputs)
    hidden |= flow.before(value.node for layer in layers for value in layer.inputs) - roles.trained
    for layer in layers:
        if layer.op in traits.LOOPS:
            yield from ((node, {layer}) for node in _ways_out(roles, flow.readers(layer), hidden))
        elif layer not in hidden:
            yield layer, {layer}
        else:  # a value head may be built on a policy's logits
            offered = (node for node in flow.readers(layer) if roles.is_a_distribution(node))
            yield from ((node, {layer}) for node in offered if node not in hidden)
    for loop in flow.graph.main.having({"LoopCond"}):
        exits = {
            user
            for switch in loop.consumers
            for user in switch.consumers
            if user.op in traits.EXITS
        }
        if ways := _ways_out(roles, exits, hidden):
            body = walk.downstream(loop.consumers, lambda node: node.op not in traits.EXITS)
            yield from ((node, layers & body) for node in ways if not body.isdisjoint(layers))


def _ways_out(roles: Roles, exits: Iterable[Node], hidden: Container[Node]) -> list[Node]:
    """Those of a loop's results that are read, unless a later layer reads any."""
    exits = roles.model.intersection(exits)
    if any(node in hidden for node in exits):
        return []
    return roles.flow.in_order(exits & roles.trained or filter(roles.flow.readers, exits))


def _trunk(steps: Steps, start: Node) -> list[Node]:
    """From `start` to the last node that all of its value passes before a loss takes it."""
    trunk: list[Node] = []
    unsure: list[Node] = []  # past an op that losses are made of
    reader: Node | None = None
    for node, between, users in _passes(steps, start):
        suspects = [step for step in (*between, node) if steps.may_be_a_loss(step)]
        # A normalisation sums too, but then goes back to the value that it measured.
        rejoins = bool(trunk) and node not in suspects and _returns_to(trunk[-1], node, between)
        if unsure or (suspects and node is not start and not rejoins):
            unsure.append(node)
            has_logarithm = any(step.op in LOGARITHMS for step in unsure)
            if node.op == "Softmax" or (not has_logarithm and _is_read_as_it_is(steps, node)):
                trunk, unsure = trunk + unsure, []
        else:
            trunk.append(node)
        reader = next(iter(unsure or users), None)
    trunk = list(filter(steps.is_fetchable, trunk))
    while len(trunk) > 1 and reader and _only_prepares(steps, trunk[-1], reader, start):
        trunk.pop()
    return trunk


def _returns_to(measured: Node, node: Node, between: list[Node]) -> bool:
    """Whether `node` reads `measured` again: as it is, or scaled in several steps."""
    if any(step.op in LOGARITHMS for step in between):
        return measured in node.producers
    steps = {step for step in (*between, node) if step.op in SCALINGS}
    scaled = walk.closure([node], lambda n: n.producers if n in steps else ())
    return measured in node.producers or measured in scaled


def _passes(steps: Steps, start: Node) -> Iterator[tuple[Node, list[Node], list[Node]]]:
    """Each node that every path passes, with those since the last such node, and its readers."""
    flow, trained = steps.flow, steps.roles.trained
    pending, seen = [flow.position[start]], {start}
    between: list[Node] = []

    def is_past_the_model(node: Node) -> bool:
        if steps.is_first_row(node):
            return True
        if start in trained:  # fixed filters measure a result, as in a perceptual loss
            return node.op == "Conv2D"
        if node.op in traits.ADDS and any(map(_is_noise, node.inputs)):  # a policy explores
            return True
        return node.op in DECISIONS or (node.op == "Softmax" and not steps.weighs(node))

    while pending:
        node = flow.order[heappop(pending)]
        users = [user for user in flow.readers(node) if start not in trained or user in trained]
        users = [user for user in users if user.op not in _PENALTIES] or users
        if pending:
            between.append(node)
        else:
            yield node, between, users
            between = []
        if not users and node.op not in traits.EXITS and steps.is_fetchable(node):
            return
        for user in users:
            if steps.is_barred(user) or is_past_the_model(user):
                return
            if user not in seen:
                seen.add(user)
                heappush(pending, flow.position[user])


def _is_noise(value: Value) -> bool:
    return walk.origin(value, traits.ADDS | SCALINGS).op == "RandomStandardNormal"


def _is_read_as_it_is(steps: Steps, node: Node) -> bool:
    roles = steps.roles
    if roles.is_compared(node) or any(user.op == "ArgMax" for user in node.consumers):
        return True
    if node in roles.trained:  # a generator may take what it made from its input
        return node.op == "Sub" and not roles.critics.isdisjoint(node.consumers)
    return steps.is_named(node) or not roles.trained


def _only_prepares(steps: Steps, node: Node, reader: Node, layer: Node) -> bool:
    """Whether it only guards, flattens or disturbs a result for `reader`."""
    roles = steps.roles
    if steps.is_named(node) or node in roles.layers:
        return False
    if reader in roles.critics:
        own, makers, critics = (names.scopes_of(n)[:1] for n in (node, layer, reader))
        return (own != makers and (own == critics or node.op in RENAMINGS)) or "drop" in node.name
    if node.op == "Reshape":
        is_flat = const_values(node.input(1).node.proto) == [-1] and not roles.is_compared(node)
        is_for_its_op = node.input(1).op != "Const" and (
            reader in roles.judges or reader.op == "Softmax"
        )
        is_shared = any(u not in roles.trained and u is not reader for u in steps.onward(node))
        return (is_flat or is_for_its_op or reader.op.startswith("Gather")) and not is_shared
    if roles.is_compared(node):
        return False
    if reader.op == "Conv2D":
        return node.op in ("Sub", "ConcatV2")
    if node.op not in _GUARDS or sum(map(steps.flow.is_data, node.inputs)) != 1:
        return False
    guards = walk.closure([node], lambda n: n.consumers if n.op in _GUARDS else ())
    is_a_probability = walk.origin(node.out, _GUARDS).op in ("Softmax", "Sigmoid")
    return is_a_probability or any(user.op in LOGARITHMS for user in guards)


def _is_only_stored(node: Node) -> bool:
    """As the next value of a moving average is."""
    return bool(users := node.consumers) and all(user.op in traits.ASSIGNMENTS for user in users)
