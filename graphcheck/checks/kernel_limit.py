from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

from graphcheck.checks.awaited_transposes import awaited_transpose_objections
from graphcheck.checks.kernel_drift import as_written, drift_objections
from graphcheck.checks.limits import LIMITS, Limit
from graphcheck.checks.node_order import order_objections
from graphcheck.checks.objection import Objection
from graphcheck.checks.operands import Operands
from graphcheck.checks.rule import Fault, Rule
from graphcheck.checks.short_constants import short_constant_objections
from graphcheck.checks.strictness import Weight
from graphcheck.checks.subject import Subject
from graphcheck.checks.wording import use_one_of
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.kinds import Kind
from graphcheck.results.inspection import Severity
from graphcheck.schema import dtypes
from graphcheck.targets.facts import attrs_of, releases_where
from graphcheck.targets.target import BY_PROCESSOR, Target

_CAST_YARDSTICKS = (dtypes.FLOAT32, dtypes.INT32)
_SEEN_THROUGH = traits.COPIES | {"Squeeze"}  # by Grappler, when it fuses


def check(subject: Subject, target: Target) -> Iterator[Objection]:
    settled: set[tuple[Node, str]] = set()  # a later limit on that subject would only repeat it
    for limit, is_certain, nodes in subject.remembered(_met, lambda: _met(subject)):
        op = target.op(nodes[0].op)
        if op is None or not limit.holds_in(target, subject.device):
            continue
        # A model that was made with the limit in place is taken to keep within it.
        is_doubt = limit.doubt_warns and not is_certain
        if is_doubt and False in as_written(subject.graph.producer, limit.probe):
            continue
        if settled and all((node, limit.subject) in settled for node in nodes):
            continue
        if not limit.attr or limit.attr in attrs_of(op.definition):
            result = target.probes[limit.probe]
            if is_certain and result is False:
                settled.update((node, limit.subject) for node in nodes)
            how = is_certain and result is not None, result == BY_PROCESSOR
            yield subject.remembered((id(nodes), how), partial(_objection, limit, nodes, *how))
    yield from drift_objections(subject, target)
    yield from order_objections(subject, target)
    yield from short_constant_objections(subject, target)
    yield from awaited_transpose_objections(subject, target)


def _met(subject: Subject) -> list[tuple[Limit, bool, list[Node]]]:
    """Each limit that some nodes meet, certainly or possibly, with those nodes."""
    found: dict[tuple[Limit, bool, str], list[Node]] = {}
    for op in sorted(LIMITS.keys() & subject.sites.keys()):
        for site, limit in product(subject.sites[op], LIMITS[op]):
            if site.place.runs or (limit.at_import and not site.in_function):
                for node, is_certain in _meeting(subject, limit, site.nodes):
                    met = limit
                    if limit.compiled_probe and _is_compiled(subject, node):
                        met = limit._replace(probe=limit.compiled_probe)
                    found.setdefault((met, is_certain, op), []).append(node)
    return [(limit, is_certain, nodes) for (limit, is_certain, _), nodes in found.items()]


def _meeting(subject: Subject, limit: Limit, nodes: list[Node]) -> Iterator[tuple[Node, bool]]:
    for node in nodes:
        asked = Operands(node, subject)
        answer = limit.meets(asked)
        if answer is not False:
            yield node, bool(answer) or _is_read_by(node, limit.certain_before)
        elif not asked.looked:
            return  # the attrs decided, and these nodes share them


def _is_read_by(node: Node, ops: frozenset[str]) -> bool:
    readers = walk.downstream([node], lambda other: other.op in _SEEN_THROUGH) if ops else ()
    return any(reader.op in ops for source in readers for reader in source.consumers)


def _objection(limit: Limit, nodes: list[Node], is_certain: bool, by_processor: bool) -> Objection:
    op, what = nodes[0].op, limit.what
    if by_processor:
        how, setting = ("with", 1) if limit.onednn_lifts_it else ("without", 0)
        message = f"{op} takes {what} on a CPU only {how} oneDNN, which is on by processor."
        fix = f"Set TF_ENABLE_ONEDNN_OPTS={setting}."
    else:
        having = releases_where(lambda release: release.does(limit.probe))
        message = f"{op}'s {'importer' if limit.at_import else 'CPU kernel'} cannot do {what}."
        on_gpu = "Run it on a GPU, and check that with --device gpu."
        fix = use_one_of(having, on_gpu if limit.gpu_has_it else "No release can; use another op.")
    severity: Severity = "warning" if by_processor else "error"
    if not is_certain:
        severity = "warning" if limit.doubt_warns else "note"
        message += " The graph does not show whether these nodes ask for that."
    return Objection(
        severity,
        "import" if limit.at_import else "run",
        message,
        fix,
        nodes,
        op,
        limit.attr,
        subject=limit.subject if is_certain or not limit.doubt_warns else None,
    )


def _is_compiled(subject: Subject, node: Node) -> bool:
    callers = subject.callers.get(node.scope, ())
    return bool(callers) and all(caller.attr("_XlaMustCompile").b for caller in callers)


def cast_faults(kind: Kind, target: Target) -> Iterator[Fault]:
    """Cast registers one kernel, which refuses some pairs."""
    if kind.op != "Cast" or not kind.attrs.keys() >= {"SrcT", "DstT"}:
        return
    pair = kind.attrs["SrcT"].type, kind.attrs["DstT"].type
    source, destination = map(dtypes.name, pair)

    def casts(release: Target) -> bool:
        return {*pair} <= {*release.probes["dtypes"]} and not _refuses_cast(release, *pair)

    def words() -> tuple[str, str]:
        otherwise = "No release can; use an op made for that conversion."
        fix = use_one_of(releases_where(casts), otherwise)
        return f"Cast cannot turn {source} into {destination}.", fix

    if _refuses_cast(target, *pair):
        clause = f"cannot cast {source} to {destination}"
        yield Fault("kernel", clause, Weight("error", "run").if_run, words)


def _refuses_cast(target: Target, source: int, destination: int) -> bool:
    """Each dtype was tried with two yardsticks; one that fails with int32 pairs with few others."""
    refused = target.probes.get("refused_casts") or ()
    if source == destination or source in _CAST_YARDSTICKS or destination in _CAST_YARDSTICKS:
        return [source, destination] in refused
    return all([source, other] in refused for other in _CAST_YARDSTICKS) or all(
        [other, destination] in refused for other in _CAST_YARDSTICKS
    )


RULE = Rule(
    "kernel-limit",
    "execution",
    "The kernel exists, but cannot do what the node asks of it, or computes another result.",
    """Some limits appear in no registry, so the catalog records them by running small graphs in
each release: channels-first layouts, dilations, explicit padding and grouped convolution on a CPU,
Softmax on ranks other than 2, operands that an op's first kernels mishandle (such as a negative
axis in Roll), the pairs that Cast refuses, and constants stored without values. They matter only
for nodes that the outputs need.

A limit that oneDNN lifts is a warning, as TensorFlow turns oneDNN on by processor. Groups and ranks
are found only where the shapes follow from the graph; `--confirm` finds the rest.

A kernel that is known to compute other results in the target than in the release that wrote the
graph is a warning too: non-max suppression, CTC beam search, SAME padding with a stride beyond the
window, an unsorted TopK, the poles of Digamma, and some casts and quantizations. The writer is told
by the file's GraphDef version. If it has none, the target is compared with the newest release.""",
    check,
)
