"""Admission and `read_call` remember what they have met, which must never change an answer."""

from contextloop._events.admission import Admission
from contextloop._events.json_form import parse_event
from contextloop._events.limits import RESULT_CHARS
from contextloop._events.types import ToolCall
from contextloop._memory.call import read_call


def admitted(admission, **payload):
    event = {"type": "tool_call", "subject": "run/1", "payload": {"tool": "t", "ok": True, **payload}}
    return admission.admit(parse_event(event)).payload


def test_a_secret_goes_each_time_that_it_comes():
    admission = Admission()
    for _ in range(3):
        call = admitted(admission, tool=" t ", arguments={"password": "hunter2"}, result="token=abc123xyz")
        assert (call.tool, call.arguments, call.result) == (
            "t",
            '{"password":"[REDACTED]"}',
            "token=[REDACTED]",
        )


def test_one_text_is_cut_to_the_limit_of_each_field():
    admission, text = Admission(), "word " * 80
    assert admitted(admission, ok=False, error=text).error == text
    assert len(admitted(admission, result=text).result) <= RESULT_CHARS < len(text)


def test_one_clients_clean_text_still_meets_anothers_patterns():
    assert admitted(Admission(), result="case C-1234").result == "case C-1234"
    assert admitted(Admission([r"C-\d+"]), result="case C-1234").result == "case [REDACTED]"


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
