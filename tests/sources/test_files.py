import gzip
import io
import json
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextloop._events.validation import Validator
from contextloop._sources import documents
from contextloop._sources.extent import Extent
from contextloop._sources.files import Problem, read_file

EVENTS = [{"type": "note", "subject": f"doc/{n}", "payload": {"text": "café ] } \n"}} for n in range(3)]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
JSONL = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The subject of each event, and the line and field of each problem."""
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        read.items = list(read_file("in"))
        return [(item.line, item.field) if isinstance(item, Problem) else item.subject for item in read.items]

    return read


FORMS = {
    "lines": JSONL,
    "no last newline": JSONL.strip(),
    "blank lines": "\n  \n" + JSONL.replace("}\n{", "}\n\n{"),
    "crlf": JSONL.replace("\n", "\r\n"),
    "bom": "\ufeff" + JSONL,
    "joined files with boms": "".join(f"\ufeff{line}\n" for line in LINES),
    "utf-16": JSONL.encode("utf-16"),
    "utf-16 with no bom": JSONL.encode("utf-16-be"),
    "array": json.dumps(EVENTS),
    "indented array": json.dumps(EVENTS, indent=2),
    "indented objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "an array a line": "".join(f"[{line}]\n" for line in LINES),
    "gzip": gzip.compress(JSONL.encode()),
    "joined gzips": b"".join(gzip.compress(f"{line}\n".encode()) for line in LINES),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_events(read, form):
    assert read(FORMS[form]) == ["doc/0", "doc/1", "doc/2"]
    assert json.loads(read.items[2].payload.data) == EVENTS[2]["payload"]


@pytest.mark.parametrize(
    ("bad", "field", "reason"),
    [
        ('{"type": "tool_call", "subject": "a", "payload": {"tool": "x"}}', "payload.ok", "is required"),
        ('{"type": "note"}', "subject", "is required"),
        ('{"type": "note", "subject": "_a"}', "subject", "heartbeats"),
        ('{"name": "Ann"}', "type", "(fields: name)"),
        ("42", "", "expected an object"),
        ("[INFO] starting", "", "not JSON"),
        ("# a comment", "", "found '# a comment'"),
        ('{"type": "note", "payload":', "", "not JSON"),
        ('{"type": "note", "subject": "cut sho', "", "not JSON"),
        ('{"a":' * 5000, "", "nested too deeply"),
        ('{"a": ' + "1" * 5000 + "}", "", "too long a number"),
        ('{"type": "note", "subject": "caf\udce9"}', "", "not UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named_and_costs_no_other(read, bad, field, reason):
    text = "\n".join([LINES[0], "", bad, bad, *LINES[1:]])
    assert read(text.encode(errors="surrogateescape")) == ["doc/0", (3, field), (4, field), "doc/1", "doc/2"]
    assert str(read.items[1]).startswith("in:3: ")
    assert reason in read.items[1].reason


def test_items_of_an_indented_array_have_their_own_lines(read):
    assert read(json.dumps([EVENTS[0], {"type": "note"}, EVENTS[2]], indent=2)) == [
        "doc/0",
        (9, "subject"),
        "doc/2",
    ]


def test_a_syntax_error_costs_one_item_of_an_indented_array(read):
    assert read(json.dumps(EVENTS, indent=2).replace('"doc/1"', "doc/1")) == ["doc/0", (11, ""), "doc/2"]
    assert "lines 9 to 15 are skipped" in read.items[1].reason


@pytest.mark.parametrize(
    ("content", "reason"),
    [(json.dumps(EVENTS)[:-1], "never closed"), (gzip.compress((JSONL * 9).encode())[:-8], "cut short")],
    ids=["array", "gzip"],
)
def test_a_file_that_is_cut_short_says_so_after_what_it_holds(read, content, reason):
    assert read(content)[:3] == ["doc/0", "doc/1", "doc/2"]
    assert reason in read.items[-1].reason


def test_a_value_past_the_limit_is_skipped(read, monkeypatch):
    monkeypatch.setattr(documents, "VALUE_CHARS", 100_000)
    assert read(json.dumps({"text": "x" * 500_000}) + "\n" + LINES[0]) == [(1, ""), "doc/0"]


TRICKY = {
    "type": "note",
    "subject": "big",
    "payload": [{"text": 'a\\" ] } \\', "n": [[n]]} for n in range(400)],
}
LAYOUTS = {
    "lines": lambda values: "\n".join(map(json.dumps, values)),
    "one line": json.dumps,
    "indented": lambda values: json.dumps(values, indent=1),
    "no indent": lambda values: json.dumps(values, indent=0),
}


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 61)
    monkeypatch.setattr(documents, "_LONG_CHARS", 500)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("limit", ["VALUE_CHARS", "VALUE_PARTS"])
def test_an_oversize_value_costs_only_itself_and_one_line(read, monkeypatch, small_windows, layout, limit):
    text = LAYOUTS[layout]([EVENTS[0], TRICKY, EVENTS[1], {"type": "note"}])
    whole = read(text)
    assert whole[:3] == ["doc/0", "big", "doc/1"]
    monkeypatch.setattr(documents, limit, 1000)
    assert read(text)[2:] == whole[2:]
    assert "over 1,000" in read.items[1].reason


def test_a_long_line_that_is_cut_short_costs_no_other(read, small_windows):
    assert read(f"{json.dumps(TRICKY)[:-99]}\n{LINES[0]}") == [(1, ""), "doc/0"]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_export_is_read_an_item_at_a_time(read, monkeypatch, small_windows, indent):
    export = {"info": {"data": []}, "data": EVENTS * 99, "meta": {"pages": ["]"]}}
    monkeypatch.setattr(documents, "VALUE_CHARS", 1000)
    assert read(f"{json.dumps(export, indent=indent)}\n{JSONL}") == ["doc/0", "doc/1", "doc/2"] * 100


def test_other_files_are_named(read, tmp_path):
    assert read(b"PK\x03\x04" + bytes(99)) == [(0, "")]
    assert "zip" in read.items[0].reason
    assert [str(item) for item in read_file("absent")] == [
        "absent: cannot be read: No such file or directory"
    ]
    assert "directory" in next(read_file(str(tmp_path))).reason
    assert read(b"") == []


def test_standard_input_may_be_gzipped_and_is_counted_as_stored(monkeypatch):
    data, counts = gzip.compress((JSONL + "oops\n").encode()), []
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    *events, problem = read_file("-", counts.append)
    assert (len(events), problem[:2], sum(counts)) == (3, ("<stdin>", 4), len(data))


def test_events_come_redacted(tmp_path):
    (tmp_path / "in").write_text('{"type": "note", "subject": "a", "payload": "ticket ACME-17"}')
    (event,) = read_file(str(tmp_path / "in"), validator=Validator([r"ACME-\d+"]))
    assert "ticket" in event.payload.data
    assert "ACME" not in event.payload.data


@pytest.mark.parametrize("separator", [",", ",\n"])
def test_memory_does_not_grow_with_an_array(tmp_path, separator):
    item = json.dumps({"type": "forget", "subject": "a", "padding": "x" * 4000})
    (tmp_path / "in").write_text(f"[{separator.join([item] * 2000)}]")
    validator = Validator()
    tracemalloc.start()
    count = sum(
        not isinstance(event, Problem) for event in read_file(str(tmp_path / "in"), validator=validator)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < 1_500_000


OBJECTS = st.dictionaries(
    st.text(max_size=3),
    st.recursive(st.none() | st.booleans() | st.floats(-1e9, 1e9) | st.text(), st.lists, max_leaves=4),
    max_size=3,
)


@settings(derandomize=True, deadline=None)
@given(OBJECTS | st.text(), st.integers(1, 9))
def test_a_values_end_is_found_wherever_its_text_is_cut(value, size):
    own = json.dumps(value)
    text, extent = own + ', "]}" ]', Extent()
    for at in range(0, len(text), size):
        if not extent.has_ended:
            extent.take(text[at : at + size])
    assert (extent.has_ended, extent.chars) == (True, len(own))


@settings(derandomize=True, deadline=None)
@given(st.lists(OBJECTS, max_size=4), st.sampled_from([None, 0, 2]), st.integers(1, 40))
def test_where_a_read_ends_changes_nothing(values, indent, chunk):
    text = json.dumps(values, indent=indent)
    whole = list(documents.documents(io.StringIO(text)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_CHUNK", chunk)
        assert list(documents.documents(io.StringIO(text))) == whole
    assert [item.value for item in whole[:-1]] == values
