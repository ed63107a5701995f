import io
import json
import random
import tracemalloc
from typing import Annotated, Literal

import avro.io
import avro.schema
import fastavro
import msgspec
import pytest
from hypothesis import given, settings

from contextloop._record import Immutable, Record, Time
from contextloop._wire import codec, varint
from contextloop._wire.catalog import USES
from contextloop._wire.codec import BadRecord
from contextloop._wire.resolution import resolver
from contextloop._wire.schema import definition, schema_of
from contextloop._wire.varint import long
from tests.support.strategies import seeded
from tests.wire.records import as_avro, records, sample


class Leaf(Immutable):
    name: str
    at: Time = Time(0)


class Nothing(Record):
    pass


class Named(Immutable, kw_only=True):
    flag: bool = False
    data: bytes


class Everything(Record):
    text: str
    number: int
    real: float
    choice: Literal["a", "b"]
    either: Leaf | Nothing | Named | None
    leaves: list[Leaf]
    nested: dict[str, list[dict[str, int | None]]]
    maybe: Time | None = None
    usually: str | None = "there"
    leaf: Nothing | Leaf = msgspec.field(default_factory=lambda: Leaf("default"))


class Text(Record):
    text: str


class Numbers(Record):
    numbers: list[int]


CLASSES = [Everything, *dict.fromkeys(cls for cls, _ in USES)]
each_class = pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)


@each_class
def test_agrees_with_apache_avro_and_fastavro(cls):
    plain = definition(cls, logical_types=False)
    apache = avro.io.DatumReader(avro.schema.parse(json.dumps(plain)))
    fast = fastavro.parse_schema(plain)
    resolve = resolver(cls, schema_of(cls))

    @settings(seeded, max_examples=25)
    @given(records(cls))
    def check(record):
        ours = codec.encode(record)
        theirs = io.BytesIO()
        fastavro.schemaless_writer(theirs, fast, as_avro(record, name_branches=True))
        assert ours == theirs.getvalue()
        assert apache.read(avro.io.BinaryDecoder(io.BytesIO(ours))) == as_avro(record)
        assert codec.decode(cls, ours) == record
        assert resolve(ours, 0) == record

    check()


@pytest.mark.parametrize("bit", range(64))
def test_numbers_at_every_width_match_apache_avro(bit):
    near = [(1 << bit) - 1, 1 << bit, random.Random(bit).getrandbits(bit + 1)]
    for number in [n for n in near + [-n for n in near] if -(1 << 63) <= n < 1 << 63]:
        expected = io.BytesIO()
        avro.io.BinaryEncoder(expected).write_long(number)
        assert long(number) == expected.getvalue()
        for read in varint.read_long, varint.read_time:
            assert read(b"x" + long(number) + bytes(9), 1) == (number, 1 + len(long(number)))


@each_class
def test_damaged_bytes_give_a_record_or_bad_record_and_nothing_else(cls):
    rng = random.Random(7)
    resolve = resolver(cls, schema_of(cls))
    refused = 0
    for attempt in range(1500):
        if attempt % 100 == 0:
            whole = codec.encode(sample(cls, attempt))
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randint(0, 3)] = rng.choice(
                [rng.randbytes(2), b"\xff" * 9, long(1 << 62), b""]
            )
        try:
            record = codec.decode(cls, bytes(data)) if attempt % 5 else resolve(bytes(data), 0)
        except BadRecord:
            refused += 1
        else:
            assert type(codec.decode(cls, codec.encode(record))) is cls
    assert refused > 500


@each_class
def test_every_truncation_is_refused(cls):
    whole = codec.encode(sample(cls))
    for length in range(len(whole)):
        with pytest.raises(BadRecord):
            codec.decode(cls, whole[:length])


@pytest.mark.parametrize(
    ("cls", "data", "cause"),
    [
        (Text, long(1 << 40) + b"abc", "length of 1099511627776"),
        (Text, long(-3) + b"abc", "length of -3"),
        (Text, b"\x04\xff\xfe", "not UTF-8"),
        (Text, b"\x02ab", "1 bytes are left over"),
        (Text, b"\xff" * 100_000, "longer than 64 bits"),
        (Numbers, long(1 << 60) + bytes(10), "count of"),
        (Named, b"\x02\x00", "not a boolean"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hostile_bytes_are_named_and_allocate_nothing_large(cls, data, cause):
    tracemalloc.start()
    with pytest.raises(BadRecord, match=cause):
        codec.decode(cls, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("length", [0, 63, 64, 127, 128, 511, 512, 8191, 8192, 20_000])
def test_text_of_every_width_of_length_comes_back(length):
    data = codec.encode(Text("x" * length))
    assert data == long(length) + b"x" * length
    assert codec.decode(Text, data) == Text("x" * length)


def test_reads_arrays_written_in_sized_blocks():
    data = long(-2) + long(2) + long(1) + long(2) + long(1) + long(3) + long(0)
    assert codec.decode(Numbers, data) == Numbers([1, 2, 3])


def test_a_sealed_record_keeps_its_encoding_and_a_replacement_does_not():
    leaf = Leaf("first")
    encoded = codec.encode(leaf)
    assert leaf._encoding == encoded == codec.decode(Leaf, b"pad" + encoded, 3)._encoding
    assert codec.decode(Leaf, codec.encode(msgspec.structs.replace(leaf, name="second"))).name == "second"


def test_a_lone_surrogate_cannot_stop_an_encoder():
    assert codec.decode(Text, codec.encode(Text("a\ud800b"))) == Text("a?b")


@pytest.mark.parametrize("record", [Numbers([1 << 63]), Numbers([1.5]), Text(None), Text(7)])
def test_a_value_of_the_wrong_type_is_a_value_error(record):
    with pytest.raises(ValueError, match="cannot encode"):
        codec.encode(record)


def test_a_union_starts_with_the_branch_of_its_default_or_else_null():
    fields = {field["name"]: field for field in definition(Everything)["fields"]}
    assert fields["either"]["type"][0] == "null"
    assert fields["maybe"]["type"] == ["null", {"type": "long", "logicalType": "timestamp-micros"}]
    assert (fields["usually"]["type"], fields["usually"]["default"]) == (["string", "null"], "there")
    assert fields["leaf"]["type"][0] == "contextloop.Leaf"
    assert fields["leaf"]["default"] == {"name": "default", "at": 0}


@pytest.mark.parametrize("hint", [set[str], int | str, dict[int, str], list[Nothing]])
def test_a_field_that_avro_cannot_hold_is_named(hint):
    cls = msgspec.defstruct("Odd", [("part", Annotated[hint, "doc"])], bases=(Record,))
    with pytest.raises(TypeError, match=r"Odd\.part"):
        definition(cls)
