"""tf.contrib's cuDNN layers run only on a GPU, but their savers store portable weights too.

Each becomes a loop of plain ops over those weights. The opaque buffer is not read, as its layout
belongs to the cuDNN that wrote it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

from graphcheck.formats.saver import SavedVariable
from graphcheck.ir import walk
from graphcheck.ir.build import shape_attr, types_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.passes.editing import Beside, recast
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.schema import dtypes

_INT = dtypes.INT32
_GRU_PARTS = ("gates/", "candidate/input_projection/", "candidate/hidden_projection/")
# By `rnn_mode`: the name of the portable cell, and those of its dense parts.
_CELLS = {
    b"lstm": ("cudnn_compatible_lstm_cell", ("",)),
    b"gru": ("cudnn_compatible_gru_cell", _GRU_PARTS),
    b"rnn_tanh": ("basic_rnn_cell", ("",)),
    b"rnn_relu": ("basic_rnn_cell", ("",)),
}


def use_portable_weights(work: Freezing) -> None:
    main, edits = work.graph.main, work.graph.edits
    chosen = walk.needed(work.outputs) - walk.in_loops(main)
    for node in main.having(("CudnnRNN", "CudnnRNNV2")):
        has_dropout = node.attr("is_training").b and node.attr("dropout").f > 0
        is_wanted = node in chosen and not (has_dropout and work.reading.keep_training)
        if is_wanted and (layers := _stored_cells(work, node)):
            _Rewriter(work, node).replace(layers)
            message = "cuDNN layers became loops over the portable weights in the checkpoint."
            work.record("cudnn", message, [node])
            work.record(
                "dropout", "Dropout was removed.", [node] * (has_dropout and len(layers) > 1)
            )
    if work.graph.edits > edits:
        work.converted = work.graph.copy()


def _stored_cells(work: Freezing, node: Node) -> list[list[str]]:
    """For each layer, what the keys of its forward and any backward cell begin with."""
    buffer, checkpoint = walk.variable_behind(node.input(3)), work.model.checkpoint
    cell, parts = _CELLS.get(node.attr("rnn_mode").s, ("", ()))
    if not (buffer and checkpoint and cell) or node.attr("input_mode").s != b"linear_input":
        return []
    folder = "".join(buffer.name.rpartition("/")[:2])
    paths = ["rnn/multi_rnn_cell/cell_{}"]
    if node.attr("direction").s == b"bidirectional":
        paths = [f"stack_bidirectional_rnn/cell_{{}}/bidirectional_rnn/{d}" for d in ("fw", "bw")]

    def is_stored(cells: list[str]) -> bool:
        keys = (f"{c}{part}{end}" for c in cells for part in parts for end in ("kernel", "bias"))
        return all(key in checkpoint.tensors for key in keys)

    layers = ([f"{folder}{path.format(layer)}/{cell}/" for path in paths] for layer in count())
    found = list(takewhile(is_stored, layers))
    states = (work.facts.shape(node.input(1)) or (None,))[0]
    return found if states in (None, len(found) * len(paths)) else []


class _Rewriter:
    def __init__(self, work: Freezing, node: Node) -> None:
        self._work, self._node = work, node
        self._dtype, self._mode = node.attr("T").type, node.attr("rnn_mode").s
        self._frame = ""
        self._anchor = self._op("Identity", node.input()).node  # places constants in its branch

    def replace(self, layers: list[list[str]]) -> None:
        node, sequence = self._node, self._anchor.out
        initial = node.inputs[1:3] if self._mode == b"lstm" else node.inputs[1:2]
        finals: list[list[Value]] = []
        for cells in layers:
            results = []
            for is_backward, cell in enumerate(cells):
                state = [self._row(each, self._int(len(finals))) for each in initial]
                flip = self._reversed if is_backward else lambda value: value
                outputs, *state = self._loop(cell, flip(sequence), state)
                results.append(flip(outputs))
                finals.append(state)
            sequence = self._joined(results, axis=2)
        stacks = [
            self._op("Pack", *rows, N=len(rows), axis=0) for rows in zip(*finals, strict=True)
        ]
        values = [sequence, *stacks, node.input(2)][:3]
        for index, value in enumerate(values):
            node.output(index).replace_uses(value)
        recast(node, "IdentityN", values, T=types_attr([self._dtype] * 3))

    def _loop(self, cell: str, sequence: Value, state: list[Value]) -> list[Value]:
        """The outputs of all steps, then the last state."""
        self._frame = self._node.scope.free_name(f"{self._node.name}/loop")
        zero, one = self._int(0), self._int(1)
        steps = self._row(self._op("Shape", sequence), zero, _INT)
        array = self._op("TensorArrayV3", steps, T=None, dtype=self._dtype).node
        types = [_INT, dtypes.FLOAT32, *[self._dtype] * len(state)]
        starts = map(self._entered, [zero, array.output(1), *state], types, [False] * len(types))
        merges = [self._op("Merge", v, v, T=t, N=2) for v, t in zip(starts, types, strict=True)]
        goes_on = self._op("Less", merges[0], self._entered(steps, _INT), T=_INT)
        goes_on = self._op("LoopCond", goes_on, T=None)
        switches = [self._op("Switch", merge, goes_on, T=merge.dtype).node for merge in merges]
        step, flow, *state = (self._op("Identity", s.output(1), T=s.out.dtype) for s in switches)

        outside, self._anchor = self._anchor, step.node
        dense = self._dense_parts(cell, outside)
        state = self._step(dense, self._row(self._entered(sequence), step), state)
        handle = self._entered(array.out, dtypes.RESOURCE)
        flow = self._op("TensorArrayWriteV3", handle, step, state[0], flow)
        step = self._op("Add", step, self._entered(one, _INT), T=_INT)
        self._anchor = outside
        for merge, value in zip(merges, [step, flow, *state], strict=True):
            merge.node.set_input(1, self._op("NextIteration", value, T=merge.dtype))

        flow, *state = (self._op("Exit", s.out, T=s.out.dtype) for s in switches[1:])
        every = self._op("Range", zero, steps, one, T=None, Tidx=_INT)
        gather = self._op("TensorArrayGatherV3", array.out, every, flow, T=None, dtype=self._dtype)
        return [gather, *state]

    def _step(
        self, dense: list[Callable[[Value], Value]], x: Value, state: list[Value]
    ) -> list[Value]:
        op, h = self._op, state[0]
        total = dense[0](self._joined([x, h], axis=1))
        if self._mode == b"lstm":
            admit, new, forget, show = self._split(total, 4)
            kept = op("Mul", op("Sigmoid", forget), state[1])
            memory = op("Add", kept, op("Mul", op("Sigmoid", admit), op("Tanh", new)))
            return [op("Mul", op("Sigmoid", show), op("Tanh", memory)), memory]
        if self._mode == b"gru":
            reset, update = self._split(op("Sigmoid", total), 2)
            new = op("Tanh", op("Add", dense[1](x), op("Mul", reset, dense[2](h))))
            return [op("Add", new, op("Mul", update, op("Sub", h, new)))]
        return [op("Tanh" if self._mode == b"rnn_tanh" else "Relu", total)]

    def _dense_parts(self, cell: str, outside: Node) -> list[Callable[[Value], Value]]:
        def weight(key: str) -> Value:
            assert self._work.model.checkpoint
            shape = shape_attr(self._work.model.checkpoint.tensors[key].shape)
            variable = self._node.scope.add(key, "VariableV2", dtype=self._dtype, shape=shape)
            self._work.entries[variable.name] = SavedVariable(key, self._dtype)
            read = self._op("Identity", variable.out)
            read.node.wait_for(outside)
            return self._entered(read)

        def dense(part: str) -> Callable[[Value], Value]:
            kernel, bias = weight(f"{cell}{part}kernel"), weight(f"{cell}{part}bias")
            return lambda x: self._op("BiasAdd", self._op("MatMul", x, kernel), bias)

        return [dense(part) for part in _CELLS[self._mode][1]]

    def _op(self, op: str, *inputs: Value, **attrs: Any) -> Value:
        return Beside(self._node).add(op, op, *inputs, **{"T": self._dtype, **attrs})

    def _int(self, number: int | list[int]) -> Value:
        return Beside(self._node).const("Const", number, _INT, self._anchor)

    def _entered(self, value: Value, dtype: int | None = None, is_constant: bool = True) -> Value:
        frame = {"frame_name": self._frame, "is_constant": is_constant}
        return self._op("Enter", value, T=dtype or self._dtype, **frame)

    def _row(self, value: Value, index: Value, dtype: int | None = None) -> Value:
        return self._op("Gather", value, index, T=None, Tparams=dtype or self._dtype, Tindices=_INT)

    def _reversed(self, value: Value) -> Value:
        return self._op("ReverseV2", value, self._int([0]))

    def _joined(self, values: list[Value], axis: int) -> Value:
        if len(values) == 1:
            return values[0]
        return self._op("ConcatV2", *values, self._int(axis), N=len(values))

    def _split(self, value: Value, parts: int) -> list[Value]:
        node = self._op("Split", self._int(1), value, num_split=parts).node
        return [node.output(index) for index in range(parts)]
