"""Giving loops a form that the converter takes, if the one that they have will not do."""

from __future__ import annotations

from graphcheck.checks.convertible import list_objections
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.convert.plain import remove_assertions
from graphcheck.passes.convert.raising import arrays_to_lists, raise_loops
from graphcheck.passes.editing import Beside
from graphcheck.passes.lower.known_lists import resolve_lists
from graphcheck.passes.lower.loop_parts import Copier, Loop, outer_loops
from graphcheck.passes.lower.unrolling import unroll_loops
from graphcheck.passes.work import Work
from graphcheck.versions import TFLITE


def fit_loops(work: Work) -> None:
    if _is_objected_to(work):
        unroll(work)
    if work.graph.main.having(traits.ENTERS) and (_is_objected_to(work) or _changes_shapes(work)):
        arrays_to_lists(work)
        raise_loops(work)
        remove_assertions(work)
    if work.targets[0].family == TFLITE:
        for loop in list(outer_loops(work.graph.main)):
            _size_items(work, loop)


def unroll(work: Work) -> bool:
    """Returns whether there was a loop of known length."""
    unrolled: list[Node] = []
    # The length of a loop may show only once the list that another one filled is gone.
    while loops := unroll_loops(work, unrolled):
        unrolled += loops
        remove_assertions(work)
        resolve_lists(work)
    work.record("unroll-loops", "Loops of known length were unrolled.", unrolled)
    return bool(unrolled)


def _is_objected_to(work: Work) -> bool:
    lists = (n for n in work.graph.all_nodes() if n.op.startswith(("TensorList", "TensorArray")))
    return any(map(work.rejects, lists)) or any(list_objections(work.subject(), work.targets[0]))


def _changes_shapes(work: Work) -> bool:
    """TFLite takes a variable of Enter and Exit to keep its first shape, unlike a While's."""
    shape = work.facts.shape
    return work.targets[0].family == TFLITE and any(
        shape(variable.start) != shape(variable.inside[0])
        for loop in outer_loops(work.graph.main)
        for variable in loop.variables
    )


def _size_items(work: Work, loop: Loop) -> None:
    """TFLite makes a whole list before its loop, so it needs the sizes of the first item there."""
    for variable in loop.variables:
        reserve, write = walk.origin(variable.start).node, walk.origin(variable.update).node
        is_filled = (reserve.op, write.op) == ("TensorListReserve", "TensorListSetItem")
        if not is_filled or -1 not in (work.facts.ints(reserve.input()) or ()):
            continue
        if first := _like_first(loop, walk.origin(write.input(2), traits.COPIES), variable.start):
            dtype, index = reserve.attr("element_dtype"), reserve.attr("shape_type")
            reserve.set_input(
                0, Beside(reserve).add("sizes", "Shape", first, T=dtype, out_type=index)
            )
            message = "Lists take the sizes of their items from the first iteration."
            work.record("tensor-lists", message, [reserve])


def _like_first(loop: Loop, item: Value, items: Value) -> Value | None:
    """The first state, where the item is a state, as in an RNN. Else the item is computed twice."""
    for variable in loop.variables:
        if walk.origin(variable.update, traits.COPIES) is item:
            return variable.start
    starts = [variable.start for variable in loop.variables]
    first = Copier(loop, [item]).paste(loop.node.scope, f"{loop.node.name}/first/", starts)[item]
    return None if walk.origin(items).node in walk.needed([first]) else first
