"""Validation and `read_call` remember what they have met, which must never change an answer."""

from contextloop._events.json_form import parse_event
from contextloop._events.limits import RESULT_CHARS
from contextloop._events.types import ToolCall
from contextloop._events.validation import Validator
from contextloop._memory.calls.call import read_call


def validated(validator, **payload):
    event = {"type": "tool_call", "subject": "run/1", "payload": {"tool": "t", "ok": True, **payload}}
    return validator.validate(parse_event(event)).payload


def test_a_secret_goes_each_time_that_it_comes():
    validator = Validator()
    for _ in range(3):
        call = validated(validator, tool=" t ", arguments={"password": "hunter2"}, result="token=abc123xyz")
        assert (call.tool, call.arguments, call.result) == (
            "t",
            '{"password":"[REDACTED]"}',
            "token=[REDACTED]",
        )


def test_one_text_is_cut_to_the_limit_of_each_field():
    validator, text = Validator(), "word " * 80
    assert validated(validator, ok=False, error=text).error == text
    assert len(validated(validator, result=text).result) <= RESULT_CHARS < len(text)


def test_one_clients_clean_text_still_meets_anothers_patterns():
    assert validated(Validator(), result="case C-1234").result == "case C-1234"
    assert validated(Validator([r"C-\d+"]), result="case C-1234").result == "case [REDACTED]"


def test_calls_that_differ_in_one_field_are_read_apart():
    def read(**fields):
        return read_call(ToolCall(**{"tool": "get_order", "ok": False, "error": "no", **fields}))

    assert read() is read()
    assert read().error.kind == "rejected"
    assert read(code="503").error.kind == "unavailable"
    assert read(error_kind="denied").error.kind == "denied"
    assert read(error="gone").error.line == read(error=None, result="gone").error.line == "gone"
    assert read(ok=True).error is read(blocked=True).error is None
    assert (read().read_only, read(read_only=False).read_only) == (True, False)
    assert read(arguments='{"id":1}').fingerprint != read().fingerprint
