"""Reading a record with the parts of another gives what reading it afresh gives."""

import pytest
from hypothesis import given, settings
from msgspec.structs import replace

from contextloop._memory.semantic.records import Sample, Semantic, ToolStats
from contextloop._wire import codec
from contextloop._wire.rereading import decode_again
from tests.wire.records import records


def tool(samples):
    return codec.encode(Semantic("tool/get", 0, 9, 5, None, 5, "", ToolStats("get", samples=samples)))


@settings(max_examples=30, derandomize=True)
@given(records(Semantic), records(Semantic))
def test_any_record_after_any_other(first, second):
    known = {}
    for record in (first, second, second):
        found, known = decode_again(Semantic, codec.encode(record), 0, known)
        assert found == record


def test_only_a_part_with_all_the_same_bytes_is_reused():
    samples = [Sample(2**50 + number, b"12345678", "class", None, 1.0) for number in range(3)]
    before, known = decode_again(Semantic, tool(samples), 0, {})
    changed = [samples[1], replace(samples[2], duration_ms=2.0)]
    after, _ = decode_again(Semantic, tool(changed), 0, known)
    assert after.stats.samples == changed
    assert after.stats.samples[0] is before.stats.samples[1]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data + b"\0"])
def test_damage_is_refused(damage):
    with pytest.raises(codec.BadRecord, match="not a valid Avro Semantic"):
        decode_again(Semantic, damage(tool([])), 0, {})
