"""Which nodes of a training graph are the model, and which are its labels, loss and critics."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import or_

from graphcheck.analysis.predictions import names
from graphcheck.analysis.predictions.ends import is_best_path
from graphcheck.analysis.predictions.flow import Flow
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.traits import CTC_DECODERS, DIFFERENCES, METRICS, PRODUCTS, RENAMINGS, TOTALS

_JUDGES = traits.NamedLike(r".*CrossEntropy.*|CTCLoss.*|.*CandidateSampler")
_LABEL_NAME = r"(?i)(^|[/_])(labels?|y_?true|ground_?truth)(_\d+)?$"
_CRITIC_NAME = r"(?i)discrim|critic|(^|/)(d|dis|disc)[_/]"
_AVERAGE = r"(.*)/ExponentialMovingAverage(_\d+)?$"
# These have variables, but are no layers: a CRF's transitions, and the sampled losses.
_NO_LAYER = r"(?i)transition[^/]*$"
_SAMPLED_LOSS = r"nce_loss|sampled_softmax_loss"
_SUMS = traits.ADDS | traits.ops("AddN Sub BiasAdd")
_MIXERS = traits.ADDS | traits.ops("MatMul SparseTensorDenseMatMul BatchMatMul BatchMatMulV2")
_FINISHES = traits.ops("AddN Tanh Sigmoid")  # authors leave these in the scope of the loss
_SIZES = traits.ops("Square Abs Pow L2Loss")


class Roles:
    """`model` holds what is computed from inputs and weights, needs no label and is no critic."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        main = flow.graph.main
        self.judges = set(main.having(_JUDGES))
        self.learned = self._learned(main.having(traits.VARIABLE_WRITES))
        stored = self._stored_in()
        self.layers = {
            node: own
            for node in flow.order
            if (own := self._own_variables(node)) and not own & stored.get(node, 0)
        }
        self.computed = flow.after(self.layers)
        self._pairs = list(self._comparisons())
        self.trained = walk.upstream(self._losses())  # what the losses are computed from
        self.critics, conditions = self._critics()
        labels = self._labels() & ~conditions
        labelled = {node for node in self.computed if flow.of(node) & labels}
        self.model = self.computed - labelled - self.critics - flow.after(self.judges)
        self.layers = {node: own for node, own in self.layers.items() if node in self.model}

    @cached_property
    def copied(self) -> int:
        """The variables that are set from others, as those of a target network are."""
        flow, copied = self.flow, 0
        for update in flow.graph.main.having(traits.ASSIGNMENTS):
            target, value = walk.variable_behind(update.input()), update.input(1)
            sources = flow.of(value) & self.learned if value.node in flow.weights else 0
            if target and sources & ~flow.of(target):
                copied |= flow.of(target)
        return copied

    def variables_of(self, layers: Iterable[Node]) -> int:
        return reduce(or_, map(self.layers.__getitem__, layers), 0)

    def is_loss(self, node: Node) -> bool:
        """By its name, or that of a scope which does not also hold the layers."""
        if not re.search(names.LOSS, node.name):
            return False
        if names.is_result(node) and node.op != "Reshape":
            return False
        if node.op in _FINISHES and node in self._judged:
            return False
        own = [scope for scope in names.scopes_of(node) if scope not in self._layer_scopes]
        return any(re.search(names.LOSS, path.rpartition("/")[2]) for path in (*own, node.name))

    def is_compared(self, node: Node) -> bool:
        """Whether it is held, as it is, against something that the model did not compute."""
        for user in self.flow.readers(node):
            others = [value for value in user.inputs if value.node is not node]
            readers = user.consumers if user.op == "Reshape" else [user]
            if any(r in self.judges and r.input().node in (node, user) for r in readers):
                return True
            if user.op in DIFFERENCES and any(map(self.is_given, others)):
                return True
            # The cross entropy of a sigmoid is no op: it starts with `x >= 0` and `x * label`.
            if user.op == "GreaterEqual" and "logistic_loss" in user.name:
                return True
        return False

    def is_a_distribution(self, node: Node) -> bool:
        """Whether it is a softmax that a loss reads."""
        return node.op == "Softmax" and node in self.trained and node in self.model

    def is_given(self, value: Value) -> bool:
        return self.flow.is_data(value) and value.node not in self.computed

    @cached_property
    def _layer_scopes(self) -> set[str]:
        return {scope for node in self.layers for scope in names.scopes_of(node)}

    @cached_property
    def _judged(self) -> set[Node]:
        """The values that are held against data, and all that they are computed from."""
        return self.flow.before(made.node for _, made, _ in self._pairs)

    def _losses(self) -> list[Node]:
        flow = self.flow
        by_name = flow.graph.main.by_name
        differentiated = [by_name[name] for name in flow.differentiated if name in by_name]
        # Every result of a loop gets a gradient, if only one of zeros.
        differentiated = [node for node in differentiated if node.op not in traits.CARRIERS]
        return differentiated or [*self.judges, *(n for n, _, _ in self._pairs if is_error(n))]

    def _learned(self, updates: list[Node]) -> int:
        """The variables that an optimizer changes; all of them, if there is none."""
        flow, by_name = self.flow, self.flow.graph.main.by_name
        steps = [n for n in updates if n.op in traits.OPTIMIZER_STEPS or n in flow.gradients]
        targets = flow.of_all(filter(None, (walk.variable_behind(n.input()) for n in steps)))
        applied = flow.of_all(node for node in flow.order if flow.is_data(node))
        learned = targets if targets & applied else flow.variables
        for variable in flow.members(flow.variables):
            if re.search(_NO_LAYER, variable.node.name):
                learned &= ~flow.of(variable)
            elif (match := re.fullmatch(_AVERAGE, variable.node.name)) and match[1] in by_name:
                learned |= flow.of(variable) if flow.of(by_name[match[1]]) & targets else 0
        return learned

    def _stored_in(self) -> dict[Node, int]:
        """The nodes that only compute new values for variables, as a hand-written update does."""
        flow, stored = self.flow, {}
        for update in flow.graph.main.having(traits.ASSIGNMENTS):
            if flow.is_data(update.input(1)) and (target := walk.variable_behind(update.input())):
                stored[update] = flow.of(target)
        for node in reversed(flow.order) if stored else ():
            if node.consumers and all(user in stored for user in node.consumers):
                stored[node] = reduce(or_, map(stored.__getitem__, node.consumers))
        return stored

    def _own_variables(self, node: Node) -> int:
        """Those that it applies to data."""
        flow = self.flow
        if not flow.is_data(node) or is_error(node) or re.search(_SAMPLED_LOSS, node.name):
            return 0
        return flow.of_all(v for v in flow.operands(node) if v.node in flow.weights) & self.learned

    def _critics(self) -> tuple[set[Node], int]:
        """The networks that only score what another makes, as in a GAN; and what that one reads."""
        flow = self.flow
        scoring = dict(self._scoring_layers())
        later = flow.after(user for node in scoring for user in flow.readers(node))
        making: set[Node] = set()
        critics = makers = 0
        for first in scoring.keys() - later:
            before = flow.before(value.node for value in first.inputs)
            # Such as a normalisation that comes before the critic's first kernel.
            shared = flow.of(first) & self.learned & ~scoring[first]
            entries = [
                n for n in before if self.layers.get(n, 0) & shared and flow.of(n) & scoring[first]
            ]
            making |= before - flow.after(entries)
            critics |= self.variables_of([first, *entries])
            makers |= scoring[first]
        # In semi-supervised training the critic is also the classifier that is wanted.
        classes = [n for n in self.computed if n.op == "ArgMax" and not flow.of(n) & makers]
        nodes = flow.after(node for node, own in self.layers.items() if own & critics)
        made = flow.of_all(node for node in making if self.layers.get(node, 0) & makers)
        return nodes - making - flow.before(classes), made

    def _scoring_layers(self) -> Iterator[tuple[Node, int]]:
        """Each kernel's uses on data that other variables made, if it is also used without them."""
        flow = self.flow
        uses: dict[int, dict[Node, int]] = {}
        for node, own in self.layers.items():
            if node.op in PRODUCTS and node in self.trained:
                behind = flow.of_all(filter(flow.is_data, node.inputs)) & self.learned
                uses.setdefault(own, {})[node] = behind
        for own, behinds in uses.items():
            least = min(behinds.values(), key=int.bit_count)
            if self._are_critic_variables(own):
                least = sum(filter(self._are_critic_variables, map(flow.of, flow.members(least))))
            for node, behind in behinds.items():
                if behind & ~least and not (least & ~behind or own & behind):
                    yield node, behind & ~least

    def _are_critic_variables(self, variables: int) -> bool:
        return all(re.search(_CRITIC_NAME, v.node.name) for v in self.flow.members(variables))

    def _labels(self) -> int:
        """The inputs that only judging the model needs."""
        flow = self.flow
        # A label may meet a bias, as in `y - x * w - b`, but never a kernel.
        kernels = [node for node in self.layers if node.op not in _SUMS] or list(self.layers)
        late = flow.inputs & ~flow.of_all(n for n in kernels if n not in self.critics)
        pairs = [(made, given) for _, made, given in self._pairs]
        scores = [n for n in self.computed if n.op in TOTALS and re.search(names.LOSS, n.name)]
        judged = flow.of_all([*self.trained, *scores, *(v for pair in pairs for v in pair)])
        held = 0
        for made, given in pairs:
            if made.node not in self.critics and not flow.of(made) & flow.of(given):
                held |= flow.of(given) & flow.inputs
        named = flow.of_all(v for v in flow.members(late) if re.search(_LABEL_NAME, v.node.name))
        needed = self._needed_late(pairs, late)
        return held | (named & (judged | ~needed)) | (late & judged & ~needed)

    def _comparisons(self) -> Iterator[tuple[Node, Value, Value]]:
        """Each node of a loss or a metric that holds a computed value against data, with both."""
        for node in self.computed:
            if is_error(node) or node in self.judges or node.op in METRICS:
                made = [value for value in node.inputs if value.node in self.computed]
                given = [value for value in node.inputs[:3] if self.is_given(value)]
                yield from ((node, one, other) for one in made[:1] for other in given)

    def _needed_late(self, pairs: list[tuple[Value, Value]], late: int) -> int:
        """The inputs that no layer reads and an answer needs: masks, lengths and residuals."""
        flow = self.flow
        needed = flow.of_all(node for node in self.computed if _is_an_answer(node))
        for made, _ in pairs:
            if (total := walk.origin(made, RENAMINGS).node).op in _MIXERS:
                needed |= flow.of_all(value for value in total.inputs if self.is_given(value))
        return needed & late


def _is_an_answer(node: Node) -> bool:
    if node.op in ("Softmax", "Multinomial") or node.op in CTC_DECODERS or is_best_path(node):
        return True
    return not node.consumers and node.op not in TOTALS | METRICS and names.is_result(node)


def is_error(node: Node) -> bool:
    """Whether it is a difference of which only the size counts."""
    if node.op != "Sub":
        return node.op == "SquaredDifference"
    return any(user.op in _SIZES for user in node.consumers)
