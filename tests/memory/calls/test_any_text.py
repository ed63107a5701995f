"""No text breaks the analysis, or makes it slow."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextloop._memory.calls import cause_line, classify, error_kind, error_template, mask, shortened

FRAGMENTS = [
    *"'\"`\\\n\r ;|&<>(){}[]=:#/@.-«“",
    *("<<EOF", "SELECT ", "git ", "/*", "Error: ", '{"message": "', "\\ud800", "\x1b[", "<title>", "a1"),
    "Traceback (most recent call last):",
]


def analyse(text):
    for arguments in ({"command": text}, {"query": text}, {"command": [text]}):
        operation, read_only = classify("tool", arguments)
        assert len(operation) <= 64 and read_only in (True, False)
    for line in (shortened(cause_line(text)), mask(text), error_template(text, {"a": text[:9]})):
        assert len(line) <= 200
        assert len(line.splitlines()) <= 1
    cause_line(text).encode()
    assert error_kind(text, text) in ("unavailable", "throttled", "denied", "rejected")


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_gets_a_bounded_answer(text):
    analyse(text)


@pytest.mark.parametrize("unit", [*FRAGMENTS, "a", "a.", "\na", "' '"])
def test_a_megabyte_of_hostile_text_gets_a_bounded_answer(unit):
    analyse(unit * (1_000_000 // len(unit)))
