"""Tensor lists and arrays that are set at known positions, as they are once a loop is unrolled.

Each reader takes the items themselves, and pruning then removes the list.
"""

from __future__ import annotations

from typing import NamedTuple

from graphcheck.analysis.facts import Facts
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Value
from graphcheck.passes.lower.lists import ListEditor
from graphcheck.passes.work import Work
from graphcheck.schema.dtypes import INT32

# The position of the list among the inputs. An array is followed by its flow.
_WRITERS = {"TensorListSetItem": 0, "TensorListPushBack": 0, "TensorArrayWriteV3": 3}
_READERS = {"TensorListGetItem": 0, "TensorArrayReadV3": 2}
_STACKERS = {"TensorListStack": 0, "TensorArrayGatherV3": 2}
_COUNTERS = {"TensorListLength": 0, "TensorArraySizeV3": 1}
_USERS = {**_WRITERS, **_READERS, **_STACKERS, **_COUNTERS, "TensorArrayScatterV3": 3}


class _Items(NamedTuple):
    size: int | None
    written: dict[int, Value]
    rows: Value | None = None  # a tensor that holds all of them


def resolve_lists(work: Work) -> None:
    facts, main = work.facts, work.graph.main
    lists: dict[Value, _Items] = {}
    sizes: dict[Value, int] = {}

    def number(value: Value) -> int | None:
        value = walk.origin(value, traits.COPIES)
        known = facts.ints(value)
        return sizes.get(value, known[0] if known and len(known) == 1 else None)

    for node in walk.in_order(main.nodes):
        op = node.op
        if op == "TensorListFromTensor":
            lists[node.out] = _Items(_row_count(facts, node.input()), {}, node.input())
        elif op in ("TensorListReserve", "EmptyTensorList"):
            lists[node.out] = _Items(number(node.input(1)) if "Reserve" in op else 0, {})
        elif op == "TensorArrayV3":
            lists[node.output(1)] = _Items(number(node.input()), {})
        if op not in _USERS:
            continue
        items = lists.get(walk.origin(node.input(_USERS[op]), traits.COPIES))
        if items is None:
            continue
        if op == "TensorArrayScatterV3":
            rows = node.input(2)
            if not items.written and counts_up(facts, node.input(1)):
                lists[node.out] = _Items(_row_count(facts, rows), {}, rows)
        elif op in _WRITERS:
            is_pushed = op == "TensorListPushBack"
            index = items.size if is_pushed else number(node.input(1))
            if index is not None and items.size is not None and items.rows is None:
                written = {**items.written, index: node.input(1 if is_pushed else 2)}
                lists[node.out] = _Items(max(items.size, index + 1), written)
        elif op in _READERS:
            _read(ListEditor(node), items, number(node.input(1)))
        elif op in _COUNTERS and items.size is not None:
            sizes[node.out] = items.size
            editor = ListEditor(node)
            editor.replace("Identity", editor.const("size", items.size, INT32), T=INT32)
        elif op == "TensorListStack":
            _stack(ListEditor(node), items, items.size)
        elif op in _STACKERS and counts_up(facts, indices := node.input(1)):
            stored = facts.constant(indices) if indices.op != "Range" else None
            _stack(
                ListEditor(node), items, len(stored) if stored else number(indices.node.input(1))
            )
    work.prune()


def _row_count(facts: Facts, rows: Value) -> int | None:
    return (facts.shape(rows) or [None])[0]


def counts_up(facts: Facts, indices: Value) -> bool:
    """Whether they are 0, 1, 2 and so on."""
    if indices.op == "Range":
        return [facts.ints(value) for value in indices.node.inputs[::2]] == [(0,), (1,)]
    stored = facts.constant(indices)
    return stored is not None and stored == tuple(range(len(stored)))


def _read(editor: ListEditor, items: _Items, index: int | None) -> None:
    if items.rows:
        operands = items.rows, editor.node.input(1), editor.const("axis", 0, INT32)
        editor.replace("GatherV2", *operands, Tparams=items.rows.dtype, Tindices=INT32, Taxis=INT32)
    elif index is not None and index in items.written:
        editor.replace("Identity", items.written[index], T=items.written[index].dtype)


def _stack(editor: ListEditor, items: _Items, count: int | None) -> None:
    if items.rows and count == items.size:
        editor.replace("Identity", items.rows, T=items.rows.dtype)
    elif count and items.written:
        first = next(iter(items.written.values()))
        unset = editor.add("unset", "ZerosLike", first, T=first.dtype)
        rows = (items.written.get(index, unset) for index in range(count))
        editor.replace("Pack", *rows, T=first.dtype, N=count)
