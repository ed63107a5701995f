import contextlib
import copy
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.json_form import decode_event, format_event, parse_event
from contextloop._events.types import Event, Signal
from contextloop._events.validation import Validator
from contextloop._wire import codec
from tests.support.strategies import events, json_values, seeded

VALIDATOR = Validator()
CALL = {"tool": "t", "ok": True}


def validate(type="tool_call", payload=CALL, subject="run/1", **envelope):
    return VALIDATOR.validate(parse_event({"type": type, "subject": subject, "payload": payload, **envelope}))


def test_only_type_and_subject_are_required():
    assert parse_event({"type": "ping", "subject": "a"}) == Event("ping", "a", Signal("null"))


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-07-01T14:32:00Z",
        "2026-07-01t14:32:00z",
        "2026-07-01 16:32:00+02:00",
        "2026-07-01 14:32:00 UTC",
        "2026-07-01T14:32:00.000000000Z",
        "20260701T143200Z",
        "Wed, 01 Jul 2026 14:32:00 GMT",
        "1782916320",
        1782916320,
        1782916320_000,
        1782916320_000_000_000,
        datetime(2026, 7, 1, 14, 32, tzinfo=UTC),
    ],
)
def test_spellings_of_a_time_agree(spelling):
    assert validate(timestamp=spelling).timestamp == 1782916320_000_000


def test_letter_case_and_a_bom_change_nothing():
    clean = {"type": "tool_call", "subject": "run/1", "payload": {**CALL, "duration_ms": 5}}
    typed = {
        "Type": "Tool_Call",
        "SUBJECT": "run/1",
        "Payload": {"Tool": "t", "OK": "true", "durationMs": "5"},
    }
    assert decode_event(b"\xef\xbb\xbf" + json.dumps(typed).encode() + b"\r\n") == parse_event(clean)


def test_a_strange_field_is_ignored():
    assert validate(trace_id="7") == validate()


@pytest.mark.parametrize(
    ("form", "field", "says"),
    [
        ({"subject": None}, "subject", "required"),
        ({"subject": "_x"}, "subject", "heartbeats"),
        ({"subject": "a\0b"}, "subject", "control character"),
        ({"subject": "a" * 257}, "subject", "1 to 256"),
        ({"about": [f"s/{n}" for n in range(17)]}, "about", "limit is 16"),
        ({"onwer": "user/a"}, "onwer", "did you mean `owner`"),
        ({"timestamp": "2026-07-01 14:32"}, "timestamp", "no time zone"),
        ({"timestamp": "01/07/2026"}, "timestamp", "write it as"),
        ({"payload": {"ok": True}}, "payload.tool", "required"),
        ({"payload": {"tool": "t", "ok": "maybe"}}, "payload.ok", "bool"),
        ({"payload": {**CALL, "duration_ms": -1}}, "payload.duration_ms", "expected 0"),
        ({"payload": {**CALL, "error_kind": "odd"}}, "payload.error_kind", "odd"),
        ({"payload": []}, "payload", "expected an object"),
        ({"type": "fact", "payload": {"name": "a"}}, "payload.value", "required"),
        ({"type": "fact", "payload": {"name": "a", "value": 1, "ttl": 5}}, "payload.ttl", "ttl_seconds"),
        ({"type": "incident", "payload": {"id": "1"}}, "payload.kind", "required"),
        ({"type": "playbook", "payload": {"when": {}, "advice": "x"}}, "payload.when", "one of"),
        ({"type": "run_checkpoint", "payload": {"step": 1, "state": "x" * 2**18}}, "payload.state", "limit"),
    ],
)
def test_a_bad_event_names_its_field(form, field, says):
    with pytest.raises(InvalidEvent, match=says) as refusal:
        validate(**form)
    assert refusal.value.field == field


def test_an_avro_event_whose_type_and_payload_disagree_is_refused():
    with pytest.raises(InvalidEvent, match="takes a Fact"):
        VALIDATOR.validate(Event("fact", "a", Signal()))


@pytest.mark.parametrize("data", [b"", b"\xff", b"[" * 100_000, b" " * (limits.EVENT_BYTES + 1)], ids=len)
def test_what_is_not_json_is_refused(data):
    with pytest.raises(InvalidEvent):
        decode_event(data)


def test_long_text_is_cut_keeping_both_ends():
    error = validate(
        payload={"tool": "t", "ok": False, "error": "start " + "x " * 450_000 + "end"}
    ).payload.error
    assert error.startswith("start ") and error.endswith(" end") and len(error) <= limits.ERROR_CHARS


def test_long_arguments_keep_their_shape_and_their_difference():
    first, second = (
        validate(payload={**CALL, "arguments": {"path": "p", "body": "a " * 9000 + middle + " z" * 9000}})
        for middle in "12"
    )
    assert json.loads(first.payload.arguments)["path"] == "p"
    assert first.payload.arguments != second.payload.arguments
    assert len(first.payload.arguments) <= limits.JSON_CHARS


def test_any_python_value_can_be_an_argument():
    loop = []
    loop.append(loop)
    arguments = {(1, 2): "\ud800", "loop": loop, "object": ValueError("boom")}
    stored = json.loads(validate(payload={**CALL, "arguments": arguments}).payload.arguments)
    assert stored == {"(1, 2)": "?", "loop": ["…[too deep]"], "object": "boom"}


def test_deep_nesting_is_capped_visibly():
    data = validate("ping", json.loads("[" * 200 + "]" * 200)).payload.data
    assert data == "[" * limits.JSON_DEPTH + '"…[too deep]"' + "]" * limits.JSON_DEPTH


@pytest.mark.parametrize(
    "form",
    [
        {"payload": {**CALL, "arguments": {"password": "hunter22"}}},
        {"payload": {**CALL, "result": "postgres://app:hunter22@db/x"}},
        {"payload": {**CALL, "error": "postgres://app:hunter22@db/x"}},
        {"type": "fact", "payload": {"name": "password", "value": "hunter22"}},
        {"type": "user_message_sent", "payload": {"text": "use password=hunter22"}},
        {"labels": {"password": "hunter22"}},
    ],
)
def test_secrets_are_redacted_in_every_part(form):
    assert b"hunter22" not in codec.encode(validate(**form))


@seeded
@given(events)
def test_validation_is_idempotent_and_both_forms_round_trip(form):
    event = VALIDATOR.validate(parse_event(form))
    assert VALIDATOR.validate(copy.deepcopy(event)) == event
    assert VALIDATOR.validate(decode_event(json.dumps(format_event(event)))) == event
    assert codec.decode(Event, codec.encode(event)) == event


@seeded
@given(events, st.data())
def test_a_damaged_event_is_refused_or_can_be_stored(form, data):
    target = form["payload"] if isinstance(form["payload"], dict) and data.draw(st.booleans()) else form
    key = data.draw(st.sampled_from([*target, "id"]))
    target[key] = data.draw(json_values | st.sampled_from(["\ud800", 2**80, float("nan"), ["\ud800"]]))
    with contextlib.suppress(InvalidEvent):
        event = VALIDATOR.validate(parse_event(form))
        assert codec.decode(Event, codec.encode(event)) == event
