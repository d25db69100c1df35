"""Keeping lookup tables working: what fills them goes into the graph, behind one init op."""

from __future__ import annotations

import os
from collections import defaultdict

from graphcheck import limits
from graphcheck.errors import RefusedError
from graphcheck.formats.signatures import init_ops
from graphcheck.ir import traits, walk
from graphcheck.ir.build import const_node, small_tensor
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import const_values
from graphcheck.passes.editing import Beside, recast
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.vocabulary import read_vocabulary
from graphcheck.schema import NodeDef, dtypes

INIT_OP = "init_all_tables"
_NOT_AT_HAND = traits.PIPELINE_READS | {"Placeholder", "RestoreV2"}


def is_mutable_table(node: Node | NodeDef) -> bool:
    return node.op.startswith("Mutable") and "Table" in node.op


def embed_tables(work: Freezing) -> None:
    graph, meta = work.graph, work.model.meta
    needed = walk.needed(work.outputs)
    declared = walk.needed(find_values(graph, init_ops(meta)))
    restoring = walk.needed(find_values(graph, [meta.saver_def.restore_op_name] if meta else []))
    groups = _resources(graph.main.nodes)
    fed = walk.downstream(graph.main.having(_NOT_AT_HAND)) if groups else set()
    fillers: dict[Node, None] = {}
    pending, seen = [node for node in groups if node in needed], set(needed)
    for resource in pending:
        users = _effects_on(groups[resource], needed)
        groups[resource].clear()  # its twins have nothing to add
        found = [user for user in users if user in declared or user in restoring]
        found = found or [n for n in users if n.op in traits.TABLE_FILLERS and n not in fed][:1]
        if resource.op in traits.FIXED_TABLES:
            # Twins bring an initializer each, and old releases fail on the second.
            again = {*[user for user in found if user.op in traits.TABLE_FILLERS][1:]}
            found = [user for user in found if user not in again]
        for node in found:
            if node in restoring:
                _embed_restored(work, node)
            else:
                node.wait_for(*filter(restoring.__contains__, found))
                work.source_init.append(node.name)
                more = walk.upstream([node], seen) - seen  # one table may fill another
                pending += sorted(more & groups.keys(), key=lambda other: other.name)
                seen |= more
        fillers.update(dict.fromkeys(found))
    for node in graph.main.having(traits.VOCABULARY_READS | {"ReadFile"}):
        if node in seen:
            _embed_file(work, node)
    if fillers:
        init = graph.main.by_name.get(INIT_OP)
        if init is None or init.op != "NoOp" or init in needed:
            init = graph.main.add(INIT_OP, "NoOp")
        init.set_inputs(controls=fillers)
        work.init = [init]
        work.record("tables", f"Lookup tables are filled by running {init.name}.", fillers)


def _resources(nodes: list[Node]) -> dict[Node, list[Node]]:
    """Each table or the like, with all the nodes that share its name and so its contents."""
    ops = {node.op: node.definition for node in {node.op: node for node in nodes}.values()}
    sharing = {op for op, d in ops.items() if d and any(a.name == "shared_name" for a in d.attr)}
    groups: dict[object, list[Node]] = defaultdict(list)
    found = {}
    for node in nodes:
        if (node.op in sharing or "shared_name" in node.attrs) and node.op not in traits.VARIABLES:
            found[node] = groups[node.op, node.attr("shared_name").s or node]
            found[node].append(node)
    return found


def _effects_on(twins: list[Node], needed: set[Node]) -> list[Node]:
    """What is run only for its effect: a lookup that an initializer needs comes along with it."""
    handles = walk.downstream(twins, lambda user: user.op == "Identity")
    users = {user for node in handles for user in node.consumers} - handles - needed
    return sorted((user for user in users if not user.consumers), key=lambda user: user.name)


def _embed_restored(work: Freezing, filler: Node) -> None:
    """Give a step of the saver's restore constants in place of what it reads."""
    inputs = [walk.origin(value, {"Identity"}) for value in filler.inputs]
    for position, value in enumerate(inputs):
        if value.op == "RestoreV2":
            keys = const_values(value.node.input(1).node.proto, limits.NODES) or []
            key = keys[value.index].decode() if value.index < len(keys) else ""
            tensor = work.weights.tensor(filler.name, key, value.dtype or 0, None)
            inputs[position] = Beside(filler).tensor("saved", tensor)
    filler.set_inputs(inputs, ())


def _embed_file(work: Freezing, node: Node) -> None:
    start, written = _path_of(work, node.input(node.op != "ReadFile"))
    if written is None and node.op == "ReadFile":
        return
    if written is None:
        raise RefusedError(
            f"{node.name} reads a vocabulary whose path is only known when it runs ({start.name}).",
            f"Give the path with --set {start.node.name}=PATH.",
        ).at([node])
    data = work.assets.read(start.name, written)
    if node.op == "ReadFile":
        node.set_proto(const_node("", small_tensor(data, dtypes.STRING)))
        node.set_inputs(())
    else:
        table = walk.origin(node.input()).node
        keys, values = (table.attr(key).type for key in ("key_dtype", "value_dtype"))
        columns = read_vocabulary(data, str(work.assets.used[start.name]), node, keys, values)
        constants = map(Beside(node).tensor, ("keys", "values"), columns)
        op = node.op.replace("FromTextFile", "")
        recast(node, op, [node.input(), *constants], Tkey=keys, Tval=values)
    work.record("assets", "Files that the model reads went into the graph.", [node])


def _path_of(work: Freezing, value: Value) -> tuple[Value, str | None]:
    """Where a path starts, which may be a variable's initial value, and the path if it is fixed."""
    variable = walk.variable_behind(value)
    start = walk.origin(work.initial[variable][1] if variable in work.initial else value)
    if start.name in work.assets.declared:
        return start, work.assets.declared[start.name]
    (text,) = const_values(start.node.proto, 1) or [None]
    return start, os.fsdecode(text) if isinstance(text, bytes) and b"\0" not in text else None
