"""Random messages and hand-built checkpoint tables, for the tests and the fuzzer."""

from graphcheck.formats.checksum import masked_crc32c
from graphcheck.formats.wire import varint
from graphcheck.schema import (
    BundleEntryProto,
    BundleHeaderProto,
    GraphDef,
    MetaGraphDef,
    SavedModel,
    SavedTensorSlices,
    dtypes,
)

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 12\n" % (b"0" * 64)


def small_graph(content=bytes(range(8))):
    graph = GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = dtypes.FLOAT32
    weights = graph.node.add(name="w", op="Const")
    weights.attr["dtype"].type = dtypes.FLOAT32
    tensor = weights.attr["value"].tensor
    tensor.dtype, tensor.tensor_content = dtypes.FLOAT32, content
    tensor.tensor_shape.dim.add(size=len(content) // 4)
    graph.node.add(name="out", op="Add", input=["x", "w"]).attr["T"].type = dtypes.FLOAT32
    graph.versions.producer = 24
    return graph


def meta_graph(graph=None, tags=("serve",)):
    meta = MetaGraphDef(graph_def=graph or small_graph())
    meta.meta_info_def.tags.extend(tags)
    return meta


def saved_model(*metas):
    return SavedModel(saved_model_schema_version=1, meta_graphs=metas or [meta_graph()])


def random_message(random):
    """A GraphDef, MetaGraph or SavedModel with tensors of all sizes in every place they can be."""
    graph = GraphDef()
    _add_nodes(graph.node, random)
    for number in range(random.randrange(3)):
        function = graph.library.function.add()
        function.signature.name = f"function_{number}"
        _add_nodes(function.node_def, random)
    graph.versions.producer = random.randrange(2000)
    return random.choice([graph, graph, meta_graph(graph), saved_model(meta_graph(graph))])


def _add_nodes(nodes, random):
    for number in range(random.randint(1, 4)):
        node = nodes.add(name=f"n{number}" + "é" * random.choice([0, 0, 70]), op="Const")
        node.input.extend(["a:1", "^b"][: random.randrange(3)])
        node.attr["s"].s = random.randbytes(random.choice([0, 3, 3, 200, 5000]))
        node.attr["f"].f = random.choice([0.0, -1.5, 1e-7, float("inf")])
        node.attr["list"].list.i.extend(range(-1, random.randrange(3)))
        value = node.attr["value"]
        if random.random() < 0.2:
            value = value.func.attr["inner"]
        _fill(value.list.tensor.add() if random.random() < 0.2 else value.tensor, random)


def _fill(tensor, random):
    size = random.choice([0, 4, 4, 128, 4092, 4096, 4100, 17000])
    tensor.dtype = dtypes.FLOAT32
    tensor.tensor_shape.dim.add(size=size // 4)
    field = random.choice(["tensor_content"] * 4 + ["float_val", "double_val", "int64_val"])
    if field == "tensor_content":
        tensor.tensor_content = random.randbytes(size)
    else:
        getattr(tensor, field).extend([random.randrange(-3, 300)] * (size // 4))


def v2_entries(random):
    entries = {b"": BundleHeaderProto(num_shards=2).SerializeToString()}
    for number in range(random.randint(1, 12)):
        entry = BundleEntryProto(dtype=dtypes.FLOAT32, shard_id=number % 2, size=24, offset=number)
        entry.shape.dim.add(size=6)
        if random.random() < 0.2:
            entry.slices.add().extent.add(start=0, length=3)
        entries[f"layer_{number}/kernel".encode()] = entry.SerializeToString()
    return sorted(entries.items())


def v1_entries(random):
    header = SavedTensorSlices()
    for number in range(random.randint(1, 12)):
        header.meta.tensor.add(name=f"layer_{number}", type=dtypes.FLOAT32).shape.dim.add(size=6)
    return [(b"", header.SerializeToString()), (b"\0layer", random.randbytes(40))]


def table(entries, *, snappy=False, per_block=4, damage=lambda block: block):
    """A table with right checksums, whatever `damage` does to its stored blocks."""
    file = bytearray()

    def add_block(block_entries, packed):
        block = _block(block_entries)
        stored = damage(compress(block) if packed else block) + bytes([packed])
        handle = varint(len(file)) + varint(len(stored) - 1)
        file.extend(stored + masked_crc32c(stored).to_bytes(4, "little"))
        return handle

    groups = [entries[start : start + per_block] for start in range(0, len(entries), per_block)]
    index = [(group[-1][0], add_block(group, snappy)) for group in groups]
    handles = add_block([], False) + add_block(index, snappy)
    return bytes(file) + handles.ljust(40, b"\0") + TABLE_MAGIC


def _block(entries):
    block, previous = bytearray(), b""
    for key, value in entries:
        shared = next(n for n in range(len(key), -1, -1) if previous.startswith(key[:n]))
        block += varint(shared) + varint(len(key) - shared) + varint(len(value))
        block += key[shared:] + value
        previous = key
    return bytes(block) + bytes(4) + (1).to_bytes(4, "little")


def compress(data):
    """Snappy, greedily, with every kind of element."""
    packed, seen, literal_start, position = bytearray(varint(len(data))), {}, 0, 0

    def flush_literal():
        for start in range(literal_start, position, 2**16):
            literal = data[start : min(start + 2**16, position)]
            last = len(literal) - 1
            packed.extend(bytes([last << 2]) if last < 60 else b"\xf4" + last.to_bytes(2, "little"))
            packed.extend(literal)

    while position < len(data):
        word = data[position : position + 4]
        earlier, seen[word] = seen.get(word), position
        if earlier is None:
            position += 1
            continue
        flush_literal()
        length, offset = 4, position - earlier
        while length < min(64, len(data) - position):
            if data[earlier + length] != data[position + length]:
                break
            length += 1
        if length < 12 and offset < 2048:
            packed.extend([1 | (length - 4) << 2 | offset >> 8 << 5, offset & 0xFF])
        else:
            kind, width = (2, 2) if offset < 2**16 and length % 2 else (3, 4)
            packed.extend(bytes([kind | (length - 1) << 2]) + offset.to_bytes(width, "little"))
        literal_start = position = position + length
    flush_literal()
    return bytes(packed)
