"""Moving averages: of batch statistics, for inference, and of weights, for --ema."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from graphcheck.analysis.signs import is_batch_mean
from graphcheck.errors import RefusedError
from graphcheck.formats.checkpoint_values import filled_with
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.walk import origin, variable_behind
from graphcheck.passes.editing import recast
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.state import drop_write

_SUFFIX = "/ExponentialMovingAverage"
_DEBIASING = "/biased"
_VALUE_KEEPERS = traits.FORWARDERS | {"Cast"}
_UPDATES = traits.ops("Assign AssignSub", "", "VariableOp")


def moving_averages(graph: Graph) -> Iterator[tuple[Node, Value]]:
    """Each variable that is updated as a moving average, with the value that it follows."""
    for node in graph.main.having(_UPDATES):
        variable, update = variable_behind(node.input()), origin(node.input(1), _VALUE_KEEPERS).node
        if variable is None or variable.name.endswith(_DEBIASING):
            continue
        if "Sub" in node.op:
            followed = _step_towards(variable, update)
        elif update.op == "Sub" and variable_behind(update.input()) is variable:
            followed = _step_towards(variable, update.input(1).node)
        else:
            followed = _mixed_with(variable, update)
        if followed:
            yield variable, followed


def _step_towards(variable: Node, step: Node) -> Value | None:
    """`x`, of `(variable - x) * rate`."""
    for factor in step.inputs if step.op == "Mul" else ():
        if factor.op == "Sub" and variable_behind(factor.node.input()) is variable:
            return factor.node.input(1)
    return None


def _mixed_with(variable: Node, total: Node) -> Value | None:
    """`x`, of `variable * decay + x * (1 - decay)`."""
    terms = [value.node for value in total.inputs if value.op == "Mul"]
    for own, other in (terms, terms[::-1]) if total.op in traits.ADDS and len(terms) == 2 else ():
        if variable in map(variable_behind, own.inputs):
            return next((value for value in other.inputs if value.op not in ("Const", "Sub")), None)
    return None


def average_keys(graph: Graph, keys: dict[str, str], stored: Collection[str]) -> dict[str, str]:
    """For the variables in `keys`, the checkpoint keys of their moving averages."""
    averages = {key.removesuffix(_SUFFIX): key for key in stored if key.endswith(_SUFFIX)}
    for name, key in list(averages.items()):
        # An average made inside a variable scope has that scope before its variable's full name.
        while name not in stored and "/" in name:
            name = name.partition("/")[2]
        averages.setdefault(name, key)
    found = {variable: averages[key] for variable, key in keys.items() if key in averages}
    for average, followed in moving_averages(graph):
        variable = variable_behind(followed)
        if variable and variable.name in keys and variable != average and average.name in stored:
            found.setdefault(variable.name, average.name)
    return found


def moving_statistics(graph: Graph) -> list[str]:
    """The variables that training moves towards the means and variances of its batches."""
    steps = traits.STATISTIC_STEPS | traits.IFS | {"Mul"}

    def is_statistic(value: Value) -> bool:
        near = walk.closure([value.node], lambda node: node.producers if node.op in steps else ())
        return any(node.op == "Mean" or node.op in traits.FUSED_BATCH_NORMS for node in near)

    found = [variable for variable, followed in moving_averages(graph) if is_statistic(followed)]
    for node in graph.main.having(traits.FUSED_BATCH_NORMS):
        if node.attr("is_training").b:  # since 2.2 the op updates the averages itself
            found += filter(None, map(variable_behind, node.inputs[3:]))
    return list(dict.fromkeys(variable.name for variable in found))


def never_updated(work: Freezing, variables: Iterable[str]) -> list[str]:
    """Those that are all zeros or ones, as they start, unless their layer is untrained too."""
    keys = {name: work.entries[name].key for name in variables if name in work.entries}
    layers = {name: name.rpartition("/")[0] for name in keys}
    peers = {
        entry.key: layer
        for name, entry in (work.entries.items() if keys else ())
        for layer, _, last in [name.rpartition("/")]
        if last in ("gamma", "beta")
    }
    untouched = filled_with(work.model.checkpoint, [*keys.values(), *peers], (0, 1))
    fresh = {*peers.values()} - {layer for key, layer in peers.items() if key not in untouched}
    return [name for name, key in keys.items() if key in untouched and layers[name] not in fresh]


def use_moving_statistics(work: Freezing, norms: list[Node]) -> None:
    """Make batch normalisation use its moving averages, if all of `norms` have some."""
    main, used = work.graph.main, work.used()
    averages = {
        _statistic(followed, used): variable
        for variable, followed in moving_averages(work.graph)
        if variable_behind(followed) is None
    }
    fused = {n: _averages_of(n, averages) for n in norms if n.op in traits.FUSED_BATCH_NORMS}
    # A variance and the mean that goes with it: neither may still be in use at the end.
    steps = _VALUE_KEEPERS | {"Square", "SquaredDifference", "Sub"}
    starts = [node.input().node for node in norms if node not in fused]
    near = walk.closure(starts, lambda node: node.producers if node.op in steps else ())
    means = {user for node in near for user in (node, *node.consumers) if is_batch_mean(user)}
    statistics = {
        value.node: variable
        for value, variable in (averages.items() if means else ())
        if value.node in used and is_batch_mean(origin(value, traits.STATISTIC_STEPS).node)
    }
    left = walk.upstream((value.node for value in work.outputs), statistics) - statistics.keys()
    lacking = [node for node, variables in fused.items() if len(variables) < 2]
    if lacking := lacking + sorted(left & means, key=lambda node: node.name):
        if not work.reading.inference:
            return
        raise RefusedError(
            f"--inference cannot convert batch normalisation at {lacking[0].name}: it has no "
            "moving average.",
            "Export without --inference, or rebuild the model with training=False (--model-fn).",
        ).at(lacking)
    for node, variables in fused.items():
        for position, variable in enumerate(variables, 3):
            if variable_behind(node.input(position)) is None:
                node.set_input(position, _read(variable))
        node.set_attrs(is_training=False, exponential_avg_factor=None, _output_shapes=None)
    for node, variable in statistics.items():
        recast(node, "Identity", [_read(variable)], T=variable.attr("dtype"))
    read = {*statistics.values(), *(v for variables in fused.values() for v in variables)}
    needed = walk.needed(work.outputs)
    for node in main.having(traits.ASSIGNMENTS):
        if node in needed and variable_behind(node.input()) in read:
            drop_write(node)
    converted = [node for node in norms if node in fused or node in means]
    work.record("inference", "Batch normalisation now uses its moving averages.", converted)


def _statistic(value: Value, used: Collection[Node]) -> Value:
    """Back from what a moving average follows to the value that the prediction uses."""
    for _ in range(8):
        if value.node not in used and (value.op in _VALUE_KEEPERS or value.op == "Mul"):
            value = value.node.input()  # a Mul here is Bessel's correction
    return value


def _averages_of(norm: Node, averages: dict[Value, Node]) -> list[Node]:
    """Those that a fused op is given, else that follow its outputs, else beside its offset."""
    folder = (variable_behind(norm.input(2)) or norm).name.rpartition("/")[0]
    found = [
        variable_behind(norm.input(port + 2))
        or averages.get(norm.output(port))
        or norm.scope.by_name.get(f"{folder}/{statistic}")
        for port, statistic in ((1, "moving_mean"), (2, "moving_variance"))
    ]
    return [node for node in found if node and node.op in traits.VARIABLES and len(norm.inputs) > 4]


def _read(variable: Node) -> Value:
    op, key = ("ReadVariableOp", "dtype") if variable.op == "VarHandleOp" else ("Identity", "T")
    types = {key: variable.attr("dtype")}
    return variable.scope.add(f"{variable.name}/inference", op, [variable.out], **types).out
