"""Fuzz graphcheck's own parsers: `python -m tools.fuzz_formats scanner --seconds 600`.

Each case comes from its number alone, so `--first N --cases 1` repeats a failure.
"""

import argparse
import contextlib
import itertools
import sys
import time
import traceback
from random import Random

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from graphcheck.errors import InputError
from graphcheck.formats import checkpoint_index, text_lines, wire
from graphcheck.formats.parsed import messages_in
from graphcheck.formats.scanner import SKIP_FROM_BYTES, MarkedError, Scanner
from graphcheck.formats.text_parser import parse_text
from graphcheck.formats.wire import DamagedError, Source
from graphcheck.schema import TensorProto
from tests.formats import samples

MARKER = wire.varint(18999 << 3)
BINARY_TOKENS = (
    *(b"\x00", b"\x7f", b"\x80", b"\xff" * 4, b"\xff" * 9 + b"\x01", b"\x80" * 10),
    *(b"\x0a\x00", b"\x22\x01a", b"\x0b\x0c", b"\xa3\x06\x08\x01\xa4\x06", b"\x0c"),
    *(MARKER + b"\x05", MARKER[:-1] + b"\x89\x00\x05"),
)
TEXT_TOKENS = (b"{", b"}", b'"', b"\\", b"\n", b"#", b"-", b"\\x", b"\\777", b" ", b"\xff", b"'")
INTEGERS = ("half_val", "int_val", "int64_val", "uint32_val", "uint64_val", "bool_val")
FLOATS = ("float_val", "double_val", "scomplex_val", "dcomplex_val")
SLOWEST_CASE_SECONDS = 5


def mutated(data, random, tokens=BINARY_TOKENS):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        at = random.randint(0, len(data))
        if random.random() < 0.5:  # headers are at the start
            at %= 24
        how = random.randrange(6)
        if how == 0:
            data[at : at + 1] = random.randbytes(1)
        elif how == 1:
            data[at : at + 1] = bytes(byte ^ 1 << random.randrange(8) for byte in data[at : at + 1])
        elif how == 2:
            data[at:at] = random.choice(tokens)
        elif how == 3:
            data += random.choice(tokens)
        elif how == 4:
            del data[at : at + random.choice([1, 4, len(data)])]
        else:
            data[at:at] = data[random.randint(0, len(data)) :][: random.choice([2, 30])]
    return bytes(data)


def mutated_within(data, descriptor, random):
    """Damage one inner message and keep the lengths around it right, so that parsers reach it."""
    fields = list(wire.leading_fields(Source.of(data), 0, len(data)))
    inner = [
        (position, descriptor.fields_by_number[field.number].message_type)
        for position, field in enumerate(fields)
        if descriptor.fields_by_number[field.number].message_type
    ]
    if not inner or random.random() < 0.12:
        return mutated(data, random)
    sizes = [fields[position].end - fields[position].start + 50 for position, _ in inner]
    position, inner_type = random.choices(inner, sizes)[0]
    field, start = fields[position], fields[position - 1].end if position else 0
    payload = mutated_within(data[field.start : field.end], inner_type, random)
    return data[:start] + wire.length_delimited(field.number, payload) + data[field.end :]


def tensors_in(message):
    return [inner for inner in messages_in(message) if isinstance(inner, TensorProto)]


def outline(message):
    """What must be the same whether or not the weights were stepped over."""
    for tensor in tensors_in(message):
        if len(tensor.tensor_content) >= SKIP_FROM_BYTES:
            tensor.graphcheck_skipped_bytes = len(tensor.tensor_content)
            tensor.tensor_content = b""
        for values in filter(None, (getattr(tensor, name) for name in INTEGERS + FLOATS)):
            del values[1:]
            tensor.graphcheck_skipped_bytes = 0
    return message.SerializeToString(deterministic=True)


def drop_unknown_fields(message):
    """Whether there were any. A map entry that has one is itself unknown, tensor and all."""
    size = message.ByteSize()
    message.DiscardUnknownFields()
    return message.ByteSize() < size


def scanner_case(random):
    """The scanner accepts what protobuf's parser accepts, and reads the same from it."""
    message = samples.random_message(random)
    kind, data = type(message), message.SerializeToString(deterministic=True)
    if random.random() < 0.95:
        data = mutated_within(data, kind.DESCRIPTOR, random)
    expected = actual = None
    with contextlib.suppress(DecodeError):
        expected = kind.FromString(data)
    scanner = Scanner(Source.of(data))
    try:
        actual = kind.FromString(scanner.without_weights(kind.DESCRIPTOR))
    except MarkedError:
        assert MARKER[:-1] in data
        return "marked"
    except (DamagedError, DecodeError):
        assert expected is None, "the scanner refused what protobuf reads"
        return "refused"
    if expected is None:
        unread = [tensor for tensor in tensors_in(actual) if tensor.graphcheck_skipped_bytes]
        integers = any(getattr(tensor, name) for tensor in unread for name in INTEGERS)
        assert integers or (scanner.skipped_bytes and drop_unknown_fields(actual)), "too lenient"
        return "damage within skipped integers"
    assert not any(t.graphcheck_skipped_bytes for t in tensors_in(expected)), "a smuggled marker"
    if outline(actual) != outline(expected):
        assert drop_unknown_fields(actual) and drop_unknown_fields(expected), "the messages differ"
        assert outline(actual) == outline(expected), "the messages differ"
    return "equal"


def index_case(random):
    """A damaged checkpoint index is read or refused with a message, and nothing else."""
    is_v1 = random.random() < 0.3
    entries = (samples.v1_entries if is_v1 else samples.v2_entries)(random)
    where = random.choice(["value", "key", "block", "block", "file"])
    position = random.randrange(len(entries))
    key, value = entries[position]
    entries[position] = (
        mutated(key, random) if where == "key" else key,
        mutated(value, random) if where == "value" else value,
    )

    def damage(block):
        return mutated(block, random) if where == "block" and random.random() < 0.4 else block

    data = samples.table(entries, snappy=random.random() < 0.5, damage=damage)
    if where == "file":
        data = mutated(data[::-1], random)[::-1] if random.random() < 0.5 else mutated(data, random)
    try:
        if is_v1:
            tensors = checkpoint_index.parse_v1(Source.of(data), "index")
        else:
            tensors = checkpoint_index.parse_v2(Source.of(data), "index")[0]
    except InputError:
        return "refused"
    assert all(min((*tensor.shape, tensor.size_bytes)) >= 0 for tensor in tensors.values())
    return "read"


def text_case(random):
    """The short cut for text gives what protobuf's text parser gives, or steps aside."""
    message = samples.random_message(random)
    for inner in messages_in(message):
        if isinstance(inner, TensorProto):
            inner.tensor_content = inner.tensor_content[:40]
            del inner.float_val[3:], inner.double_val[3:], inner.int64_val[3:]
        elif hasattr(inner, "placeholder") and inner.s:
            inner.s = inner.s[:40]
    kind, lines = type(message), text_format.MessageToString(message).encode().split(b"\n")
    position = random.randrange(len(lines))
    changed = mutated(lines[position], random, TEXT_TOKENS)
    lines[position : position + 1] = random.choice(
        [[changed], [changed], [], [lines[position]] * 2, [random.choice(lines), lines[position]]]
    )
    data = b"\n".join(lines)
    with contextlib.suppress(InputError):
        parse_text(Source.of(data), kind, "text", weights=True)
    text = data.decode(errors="replace")
    short_cut = text_lines.to_wire(text, kind.DESCRIPTOR)
    if short_cut is None:
        return "stepped aside"
    actual, expected = kind.FromString(short_cut), text_format.Parse(text, kind())
    assert actual.SerializeToString(deterministic=True) == expected.SerializeToString(
        deterministic=True
    )
    return "equal"


CASES = {"scanner": scanner_case, "index": index_case, "text": text_case}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=CASES)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--cases", type=int)
    options = parser.parse_args()
    outcomes, deadline = {}, time.monotonic() + options.seconds
    for number in itertools.islice(itertools.count(options.first), options.cases):
        started = time.process_time()
        try:
            outcome = CASES[options.parser](Random(number))
            assert time.process_time() - started < SLOWEST_CASE_SECONDS, "too slow"
        except Exception:
            outcome = "FAILED"
            print(f"case {number}: {traceback.format_exc(limit=-1)}", flush=True)
        outcomes[outcome] = outcomes.get(outcome, 0) + 1
        if time.monotonic() > deadline:
            break
    print(f"{sum(outcomes.values()):,} cases in {time.process_time():.0f} CPU-seconds: {outcomes}")
    return "FAILED" in outcomes


if __name__ == "__main__":
    sys.exit(main())
