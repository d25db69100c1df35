"""Queues and iterators: what they supply, and what is known of it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from graphcheck import limits
from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Node, Value
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import const_values, shape_of, small_values
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.schema import dtypes
from graphcheck.text import listing

_BATCHING = traits.NamedLike(r"QueueDequeue(Many|UpTo)(V2)?|\w*(?<!Un)BatchDataset(V2)?")
_PREPROCESSING = traits.NamedLike(r"\w*(Map|ParseExample)\w*Dataset\w*")
_DEFAULTS = ("PlaceholderWithDefault", "Identity")
_COMBINING = traits.ADDS | traits.SELECTS | traits.ops("Sub Mul RealDiv Concat ConcatV2 Pack")
# The scope of a feature column, whose name is its feature's with an ending for each transformation.
_COLUMN = (
    r".*\b(?:input_layer|linear_model|dense_features|transform_features|transform)(?:_\d+)?"
    r"/([^/]+?)(?:_(?:shared_embedding|embedding|indicator|bucketized))*/"
)


def supplied(work: Freezing, fed: set[Value]) -> list[Value]:
    """The outputs of queues and iterators that are needed, or the placeholders they default."""
    main = work.graph.main
    reads = {value for node in main.having(traits.PIPELINE_READS) for value in node.outputs}
    defaulted = main.having({"PlaceholderWithDefault"})
    reads.update(node.out for node in defaulted if walk.origin(node.input()) in reads)
    needed = walk.needed(work.outputs, fed | reads)
    used = {*work.outputs, *(value for node in needed for value in node.inputs)}
    piped = sorted(used & reads - fed, key=lambda value: (value.node.name, value.index))
    # Where a pipeline hands on file names, the cut is where the files reach the network.
    from_pipeline = walk.downstream(value.node for value in piped) & needed
    if loads := [node for node in from_pipeline if node.op == "ReadFile"]:
        network = walk.downstream(main.having(traits.VARIABLES)) & needed
        loaded = walk.downstream(loads, lambda node: node.op != "Shape") - network
        ends = {value for node in network for value in node.inputs if value.node in loaded}
        if walk.needed(work.outputs, fed | ends).isdisjoint(value.node for value in piped):
            return sorted(ends, key=lambda value: value.name)
    return piped


def warn_of_preprocessing(work: Freezing, tensors: list[str]) -> None:
    """If the pipeline behind `tensors` does more than hand on what it is given."""
    steps = []
    for read in _reads(work, tensors):
        if read.op not in traits.PIPELINE_READS:
            steps.append("reading and decoding files")
        elif read.op in traits.QUEUE_READS:
            sources = (walk.origin(value).op for value in _enqueued(read))
            steps += [op for op in sources if op not in traits.PLACEHOLDERS | {"Const"}]
        else:
            steps += sorted(op for op in _datasets(work) if op in _PREPROCESSING)
    if steps:
        work.warn(
            f"The input pipeline's preprocessing ({listing(dict.fromkeys(steps), 3)}) is not in "
            f"the result. Feed {listing(tensors)} with data that is already preprocessed."
        )


def free_batch_size(work: Freezing) -> None:
    """Let inputs that were training batches take any size, unless the graph has that size in it."""
    named = {*work.ends.declared, *work.ends.requested}
    piped = {name: tensor for name, tensor in work.cut_from.items() if tensor not in named}
    shapes = {v.node: shape_of(v.node.attr("shape").shape) for v in find_values(work.graph, piped)}
    sizes = {shape[0] for shape in shapes.values() if shape}
    if len(sizes) != 1 or not (size := sizes.pop()):
        return
    if not all(_is_batched(work, read) for read in _reads(work, piped.values())):
        return
    needed = walk.needed(work.outputs)
    if any(work.graph.callees(node) or _may_depend_on(node, size) for node in needed):
        return
    for node, shape in shapes.items():
        node.set_attrs(shape=shape_attr(shape and (None, *shape[1:])))
    for node in needed:
        node.set_attrs(_output_shapes=None)


def feature_of(work: Freezing, tensor: str) -> str | None:
    """The name that an iterator's output has in the Examples, or in the feature columns."""
    (value,) = find_values(work.source, [tensor])
    if value.op not in traits.ITERATOR_READS:
        return None
    if key := _parsed_key(work, value):
        return key
    columns = (re.match(_COLUMN, user.name) for user in value.consumers)
    names = {match[1] for match in columns if match and "_X_" not in match[1]}
    return names.pop() if len(names) == 1 else None


def _parsed_key(work: Freezing, value: Value) -> str | None:
    """Back from the one iterator through the functions that its datasets map."""
    makers = [node for node in value.node.input().consumers if node.op == "MakeIterator"]
    dataset, position = (makers[0].input().node if len(makers) == 1 else None), value.index
    for _ in work.source.main.nodes:
        if dataset is None or "Dataset" not in dataset.op or "Zip" in dataset.op:
            break
        if "ParseExample" in dataset.op:  # whose outputs are in the order of their keys
            kinds = ("dense_keys", "sparse_keys", "ragged_keys")
            keys = sorted(key for kind in kinds for key in dataset.attr(kind).list.s)
            return keys[position].decode(errors="replace") if position < len(keys) else None
        for function in work.source.callees(dataset) if "Map" in dataset.op else ():
            result = walk.origin(function.returns.input(position), {"Cast", *traits.COPIES})
            if result not in function.arguments:
                return _dense_key(result)
            position = function.arguments.index(result)
        dataset = dataset.input().node
    return None


def _dense_key(value: Value) -> str | None:
    node = value.node
    if node.op == "ParseSingleExample":
        keys, skipped = node.attr("dense_keys").list.s[:], 3 * node.attr("num_sparse").i
    elif node.op == "ParseExampleV2":
        keys, skipped = _texts(node.inputs[3:4]), 3 * node.attr("num_sparse").i
    elif node.op == "ParseExample":
        sparse = node.attr("Nsparse").i
        keys, skipped = _texts(node.inputs[2 + sparse :][: node.attr("Ndense").i]), 3 * sparse
    else:
        return None
    at = value.index - skipped
    return keys[at].decode(errors="replace") if 0 <= at < len(keys) else None


def _texts(values: Iterable[Value]) -> list[bytes]:
    stored = (const_values(value.node.proto, limits.NODES) or () for value in values)
    return [text for texts in stored for text in texts if isinstance(text, bytes)]


def _reads(work: Freezing, tensors: Iterable[str]) -> list[Node]:
    return list({walk.origin(v, _DEFAULTS).node: None for v in find_values(work.source, tensors)})


def _enqueued(read: Node) -> list[Value]:
    users = read.input().node.consumers
    return [value for user in users if "Enqueue" in user.op for value in user.inputs[1:]]


def _datasets(work: Freezing) -> set[str]:
    """All of them, as an iterator may be bound to any dataset when it runs."""
    return {node.op for node in work.source.all_nodes() if "Dataset" in node.op}


def _is_batched(work: Freezing, read: Node) -> bool:
    """Whether the first axis was made by batching, and so is not that of one example."""

    def sources(node: Node) -> list[Node]:
        return [v.node for v in (_enqueued(node) if node.op in traits.QUEUE_READS else node.inputs)]

    ops = {node.op for node in walk.closure([read], sources)}
    if not ops.isdisjoint(traits.ITERATOR_READS):
        ops |= _datasets(work)
    return any(op in _BATCHING for op in ops)


def _may_depend_on(node: Node, size: int) -> bool:
    """Whether a node holds the batch size or a multiple of it, as a shape or as a number."""
    if node.op == "Const":
        tensor = node.attr("value").tensor
        numbers = [dim.size for dim in tensor.tensor_shape.dim[:1]]
        if tensor.dtype in (dtypes.INT32, dtypes.INT64):
            numbers += small_values(tensor, 16) or ()
        return any(number > 0 and number % size == 0 for number in numbers)
    if node.op in _COMBINING:  # with a variable that has a row for each example
        variables = filter(None, map(walk.variable_behind, node.inputs))
        shapes = (shape_of(variable.attr("shape").shape) or () for variable in variables)
        return any(len(shape) > 1 and shape[0] == size for shape in shapes)
    return node.op in ("Unpack", "Split", "TensorArrayV3")
