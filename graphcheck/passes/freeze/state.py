"""Variables that inference itself updates: they become an input and an output."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise

from graphcheck.errors import RefusedError
from graphcheck.formats.signatures import init_ops
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Scope
from graphcheck.ir.read import find_values
from graphcheck.passes.editing import recast
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.saved import collected

_REBUILD = "Choose --outputs that do not update it, or pass the state in and out of the model."


def expose_state(work: Freezing) -> None:
    """Turn each write into the value that it writes, and feed later reads from there."""
    _take_initializers(work)
    needed, used = walk.needed(work.outputs), work.used()
    trainable = collected(work.model, "trainable_variables")
    writes = {}
    for variable, nodes in writes_by_variable(work.graph.main).items():
        if run := [node for node in nodes if node in needed]:
            writes[variable] = run
        elif variable in used and variable.name not in trainable:
            writes[variable] = [node for node in nodes if _carries_state(node, variable, used)][:1]
    for variable, nodes in writes.items():
        if variable not in used:
            for node in nodes:
                drop_write(node)
            message = "Updates of variables that no output reads were removed."
            work.record("unused-updates", message, nodes)
        elif nodes:
            name, last = f"{variable.name}/next", _thread(variable, nodes).out
            output = variable.scope.add(name, "Identity", [last], T=variable.attr("dtype"))
            work.state[variable] = output.out
            work.versions.update(dict.fromkeys(nodes, variable))
    work.outputs += work.state.values()
    message = "Variables that inference updates became an optional input and an output."
    work.record("state", message, work.state)


def writes_by_variable(scope: Scope) -> dict[Node, list[Node]]:
    writes, found = scope.having(traits.VARIABLE_WRITES), defaultdict(list)
    through = traits.FORWARDERS | {node.op for node in writes}
    for node in writes:
        if (variable := walk.origin(node.input(), through).node).op in traits.VARIABLES:
            found[variable].append(node)
    return found


def drop_write(node: Node) -> None:
    target = node.input()
    if "Resource" in node.op or node.op.endswith("VariableOp"):
        recast(node, "NoOp")
        node.wait_for(target.node)  # which keeps it in its loop or branch
    else:
        recast(node, "Identity", [target], T=node.attr("T"))


def _take_initializers(work: Freezing) -> None:
    """The assignment that a loader runs for each variable that is not left as it was restored."""
    model = work.model
    stored = model.checkpoint.tensors if model.checkpoint else {}
    local = collected(model, "local_variables")
    names = [item.initializer_name for name, item in local.items() if name not in stored]
    run = {value.node for value in find_values(work.graph, names)}
    run |= walk.needed(find_values(work.graph, init_ops(model.meta)))
    for node in work.graph.main.having(traits.OVERWRITES):
        if node in run and (variable := walk.variable_behind(node.input())):
            work.initial[variable] = node.name, node.input(1)
            drop_write(node)


def _carries_state(write: Node, variable: Node, used: set[Node]) -> bool:
    """Whether an assignment beside the outputs stores their recurrent state, as Keras' does."""
    value = walk.origin(write.input(1), {"Identity"}).node
    is_computed = value in used or value.op in traits.EXITS or value.op in traits.LOOPS
    if write.op not in traits.OVERWRITES or not is_computed or "BatchNorm" in value.op:
        return False
    if walk.origin(write.input(), {"Identity"}).node is not variable:
        return False
    sources, ops = walk.upstream([value]), traits.PLACEHOLDERS | traits.PIPELINE_READS
    inputs = {node for node in sources if node.op in ops}
    return variable in sources and bool(inputs) and inputs <= used


def _thread(variable: Node, writes: list[Node]) -> Node:
    """Rewire the uses of `variable`, each to the last write before it. Returns the last of all."""
    name, is_resource = variable.name, variable.op == "VarHandleOp"
    for node in writes:
        if node.op not in traits.ASSIGNMENTS:
            raise RefusedError(
                f"The outputs update the variable {name} with {node.op} ({node.name}), "
                "which a frozen graph cannot do.",
                _REBUILD,
            ).at([node])
        if walk.origin(node.input(), {"Identity", *traits.ASSIGNMENTS}).node is not variable:
            raise RefusedError(
                f"The variable {name} is updated inside a loop or a branch ({node.name}).", _REBUILD
            ).at([node])
    after = {node: walk.closure(_next(node), _next) for node in writes}
    writes = sorted(writes, key=lambda node: -len(after[node]))
    if any(later not in after[node] for node, later in pairwise(writes)):
        raise RefusedError(f"The updates of {name} run in no fixed order.", _REBUILD).at(writes)

    def version_at(node: Node) -> Node:
        return next((write for write in reversed(writes) if node in after[write]), variable)

    aliases = walk.downstream([variable], lambda node: is_resource and node.op == "Identity")
    for reader, position in [use for node in aliases for use in node.out.uses]:
        if reader in aliases:
            continue
        version = version_at(reader)
        if is_resource and reader.op in traits.FORWARDERS:
            handles = walk.downstream([reader], lambda node: node.op in traits.FORWARDERS)
            if any(version_at(user) is not version for n in handles for user in n.consumers):
                message = f"{name} is read in a loop while it is updated."
                raise RefusedError(message, _REBUILD).at([variable])
        reader.set_input(position, version.out)
    dtype = variable.attr("dtype")
    for node in writes:
        kind = node.op.removeprefix("Assign").removesuffix("VariableOp")
        before = [version_at(node).out] if kind else []
        if before and is_resource:
            read = node.scope.add(f"{node.name}/before", "ReadVariableOp", before, dtype=dtype)
            before = [read.out]
        recast(node, kind or "Identity", [*before, node.input(1)], T=dtype)
    return writes[-1]


def _next(node: Node) -> list[Node]:
    return node.consumers + node.followers
