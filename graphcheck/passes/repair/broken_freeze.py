"""A constant where a variable was, still fed to inputs that take a reference or a handle."""

from __future__ import annotations

from graphcheck.ir import traits, walk
from graphcheck.ir.build import small_tensor
from graphcheck.ir.graph import Node
from graphcheck.passes.editing import Beside, const_attrs, recast
from graphcheck.passes.lower.passes import lower_everything
from graphcheck.passes.work import Work
from graphcheck.schema import dtypes


def repair_freeze(work: Work) -> None:
    found = _frozen_variables(work)
    if any(work.graph.callees(user) for users in found.values() for user in users):
        lower_everything(work)
        found = _frozen_variables(work)
    if not found:
        return
    roots = work.named or work.graph.main.nodes
    needed, used = walk.needed(roots), walk.upstream(roots)
    repairs = [
        (user, frozen.attr("dtype").type, _obstacle(frozen, user, used))
        for frozen, users in found.items()
        for user in users
    ]
    for user, dtype, obstacle in repairs:
        if obstacle and (user in needed or user.op not in traits.ASSIGNMENTS):
            work.block(user.op, obstacle, [user])
        else:
            work.record("broken-freeze", _repair(user, dtype), [user])


def _frozen_variables(work: Work) -> dict[Node, list[Node]]:
    """Constants, each with the nodes that take it for a variable."""

    def wanting(source: Node) -> list[Node]:
        uses = (use for value in source.outputs for use in value.uses)
        wanted = ((node, (node.input_types or [])[at : at + 1]) for node, at in uses)
        return [n for n, t in wanted if t and (t[0] == dtypes.RESOURCE or dtypes.is_ref(t[0]))]

    def onward(user: Node) -> list[Node]:
        return wanting(user) if user.op in traits.CARRIERS or user.op in traits.ASSIGNMENTS else []

    return {
        node: list(walk.closure(users, onward))
        for node in work.graph.main.having({"Const"})
        if node.attr("dtype").type not in (dtypes.INVALID, dtypes.RESOURCE)
        and (users := wanting(node))
    }


def _obstacle(frozen: Node, user: Node, used: set[Node]) -> str | None:
    if user.op in traits.CARRIERS or user.op in traits.VARIABLE_READS:
        return None
    cure = "export again from the checkpoint or the SavedModel"
    if user.op not in traits.ASSIGNMENTS:
        return f"it needs a variable that was frozen into a constant: {cure}"
    if user not in used and (frozen not in used or _is_for_training(frozen, user, used)):
        return None
    return f"it updates a variable that the outputs read, and that was frozen: {cure}"


def _is_for_training(frozen: Node, write: Node, used: set[Node]) -> bool:
    """Whether the write is in a branch, and is a moving average or is read only in the other."""
    taken = walk.origin(write.input(), traits.COPIES)
    if taken.op not in traits.SWITCHES or taken.node.input(1).op == "LoopCond":
        return False
    if write.op.startswith("AssignSub"):  # variable -= (variable - value) * rate
        step = walk.origin(write.input(1)).node
        for term in step.inputs if step.op == "Mul" else ():
            minuend = walk.origin(term.node.input(), traits.VALUE_OF_VARIABLE)
            if term.op == "Sub" and minuend.node is frozen:
                return True
    flag = walk.origin(taken.node.input(1))
    copies = walk.downstream([frozen], lambda n: n.op in traits.VALUE_OF_VARIABLE - traits.SWITCHES)
    readers = {node for copy in copies for node in copy.consumers if node in used} - copies
    return all(
        node.op in traits.SWITCHES
        and walk.origin(node.input(1)) is flag
        and used.isdisjoint(node.output(taken.index).consumers)
        for node in readers
    )


def _repair(node: Node, dtype: int) -> str:
    """Returns what was done, as a sentence."""
    if node.op in traits.CARRIERS:
        attrs = {key: value for key, value in node.attrs.items() if key != "T"}
        node.become(node.op.removeprefix("Ref"), node.inputs, T=dtype, **attrs)
        node.forget_outputs()
        return "Nodes that passed on a frozen variable now pass on its value."
    if node.op in traits.ASSIGNMENTS:
        node.wait_for(*(value.node for value in node.inputs[1:]))
        recast(node, "Identity", node.inputs[:1], T=dtype)
        return "Updates of frozen variables, which inference does not read, were removed."
    read_value(node, dtype)
    return "Nodes that read a frozen variable now read its constant."


def read_value(node: Node, dtype: int) -> None:
    """Make one of `traits.VARIABLE_READS` take a variable's value in place of its handle."""
    op, inputs, beside = node.op, node.inputs, Beside(node)
    if op in ("ReadVariableOp", "DisableCopyOnRead"):
        node.become("Identity", inputs, T=dtype)
        if op == "DisableCopyOnRead":
            node.forget_outputs()
    elif op == "VariableShape":
        node.become("Shape", inputs, T=dtype, out_type=node.attrs.get("out_type"))
    elif op == "ResourceGatherNd":
        node.become("GatherNd", inputs, Tparams=dtype, Tindices=node.attr("Tindices"))
    elif op == "ResourceGather" and (batch := node.attr("batch_dims").i):
        axis = beside.const("axis", batch, dtypes.INT32, inputs[0].node)
        types = {"Tparams": dtype, "Tindices": node.attr("Tindices"), "Taxis": dtypes.INT32}
        node.become("GatherV2", [*inputs, axis], batch_dims=batch, **types)
    elif op == "ResourceGather":
        node.become("Gather", inputs, Tparams=dtype, Tindices=node.attr("Tindices"))
    else:
        node.wait_for(beside.copy("variable", inputs[0], dtype).node)
        node.become("Const", **const_attrs(small_tensor(True, dtypes.BOOL)))
