import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcheck.checks.messages import scanner, templates
from graphcheck.checks.messages.sighting import CONTEXT
from graphcheck.commands.explain.command import explain
from graphcheck.errors import InputError
from graphcheck.report.explain import explanation_lines
from graphcheck.report.terminal import plain
from tests.commands.explain.samples import RECOGNISED, WHERE_ATTR

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
texts = st.sampled_from([text for _, _, text in RECOGNISED])
pieces = st.builds(
    lambda text, a, b: text[a : a + b], texts, st.integers(0, 99), st.integers(0, 400)
)
PROGRESS = "step 120, loss 0.25\n"


@seeded
@given(st.lists(pieces.map(str.encode) | st.binary(max_size=8), max_size=8).map(b"".join))
def test_any_bytes_give_a_printable_result_or_a_clear_refusal(log):
    try:
        explanation = explain(text=log)
    except InputError as error:
        assert error.hint
        return
    assert json.loads(json.dumps(explanation.to_json()))["recognised"] == explanation.recognised
    assert "\x1b" not in plain(explanation_lines(explanation))


@seeded
@given(st.integers(1, len(WHERE_ATTR) - 1))
def test_a_line_may_break_anywhere(position):
    (found,) = explain(text=f"{WHERE_ATTR[:position]}\n{WHERE_ATTR[position:]}").diagnoses
    assert (found.cause, found.op, found.attr, found.needs) == ("unknown-attr", "Where", "T", "1.5")


def test_a_wrap_may_have_been_collapsed_to_a_space():
    (found,) = explain(text=WHERE_ATTR.replace("mentions", "ment ions")).diagnoses
    assert (found.cause, found.op, found.attr) == ("unknown-attr", "Where", "T")


@settings(seeded, max_examples=25)
@given(
    st.integers(-len(WHERE_ATTR), 50) | st.integers(-CONTEXT, 0), st.sampled_from([PROGRESS, "\n"])
)
@pytest.mark.slow
def test_an_error_is_whole_wherever_the_blocks_are_cut(offset, filler):
    cut = 9 * CONTEXT
    before = (filler * cut)[: cut + offset - 1] + "\n"
    log = before + WHERE_ATTR + filler * (2 * CONTEXT // len(filler))
    with patch.object(scanner, "WINDOW", cut):
        found = scanner.scan([log[:cut], log[cut:]])
    expected = scanner.scan([WHERE_ATTR])
    assert ({*found.clues}, +found.noise) == ({*expected.clues}, +expected.noise)


def test_the_work_on_a_long_log_is_done_in_windows_of_bounded_size(monkeypatch):
    sizes, clean = [], scanner.cleaned
    monkeypatch.setattr(scanner, "cleaned", lambda text: sizes.append(len(text)) or clean(text))
    log = PROGRESS * 250_000 + WHERE_ATTR
    assert explain(text=log).diagnoses[0].cause == "unknown-attr"
    assert max(sizes) < 2 * scanner.WINDOW
    assert sum(sizes) < 1.5 * len(log)


@seeded
@given(
    st.text("ab", max_size=20), st.text("ab", min_size=4, max_size=24), st.text("ab", max_size=9)
)
def test_an_anchor_is_found_at_any_offset(before, anchor, after):
    absent = f"{anchor[:-1]}c".encode()
    found = templates.anchors_in(before + anchor + after, [anchor.encode(), absent])
    assert found == {anchor.encode()}
