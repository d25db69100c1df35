from __future__ import annotations

from collections.abc import Iterator

from graphcheck.checks.objection import Objection
from graphcheck.checks.rule import Rule
from graphcheck.checks.subject import Subject, same_for_all_targets
from graphcheck.checks.wording import REEXPORT
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.schema import dtypes

_HARD_WIRED = {
    "dropout": "Dropout is always on, so the outputs are random.",
    "batch-norm": "Batch norm is in training mode, so a result depends on the rest of its batch.",
}


@same_for_all_targets
def check(subject: Subject) -> Iterator[Objection]:
    if not _may_train(subject):
        return
    from graphcheck.analysis.training import find_training

    graph = subject.graph
    outputs = subject.output_values or [node.out for node in walk.unconsumed(graph.main)]
    training = find_training(graph, outputs)
    for sign in training.hard_wired:
        fix = f"If it is meant for inference, run {REEXPORT} with --inference."
        yield Objection("warning", "run", _HARD_WIRED[sign.kind], fix, [sign.node])
    for flag in training.flags:
        node = flag.node
        default = node.op == "PlaceholderWithDefault" and subject.facts.constant(node.input())
        if not default or default[0] != flag.value:
            message = f"This input is a {flag.kind}: inference has to feed it {flag.value}."
            fix = f"{REEXPORT} fixes it to that value."
            yield Objection("warning", "run", message, fix, [node])


def _may_train(subject: Subject) -> bool:
    """A quick look, which spares most inference graphs the full analysis."""
    needed = subject.needed_by_outputs
    sites = [
        site
        for sites in subject.sites.values()
        for site in sites
        if site.place.runs and (site.in_function or not needed.isdisjoint(site.nodes))
    ]
    if any(_is_telltale(site.nodes[0]) for site in sites):
        return True
    reductions = [n for site in sites if site.kind.op in traits.AVERAGING for n in site.nodes]
    if not reductions:
        return False
    from graphcheck.analysis.signs import may_be_a_statistic

    return any(map(may_be_a_statistic, reductions))


def _is_telltale(node: Node) -> bool:
    if node.op in traits.FUSED_BATCH_NORMS:
        return node.attr("is_training").b
    if node.op in traits.PLACEHOLDERS or node.op in traits.VARIABLES:
        return node.attr("dtype").type == dtypes.BOOL
    return "Random" in node.op


RULE = Rule(
    "training-mode",
    "freezing",
    "The graph behaves as in training, or needs a flag fed so as not to.",
    """Dropout that stays on gives random results, and batch norm in training mode gives results
that change with the batch. Nothing fails, so this is a warning. Where an input switches the mode,
the finding gives the value for inference, and `graphcheck reexport` fixes it. Where the mode is
hard-wired, `graphcheck reexport --inference` converts it.""",
    check,
)
