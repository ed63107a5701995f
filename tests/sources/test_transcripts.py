import pytest

from contextloop._errors import InvalidEvent
from contextloop._events.types import ToolCall
from contextloop._sources.outcome import tool_call
from contextloop._sources.transcripts import from_transcript
from tests.sources import samples

RUN = ["run_started", "user_message_sent", "tool_call", "tool_call", "agent_message_sent", "run_ended"]


@pytest.mark.parametrize("messages", [samples.CHAT, samples.RESPONSES, samples.ANTHROPIC])
@pytest.mark.parametrize(
    "as_lines",
    [lambda m: m, lambda m: [m], lambda m: [[m]], lambda m: [{"messages": m}], lambda m: [[{"input": m}]]],
    ids=["a message a line", "array", "array of arrays", "object", "array of objects"],
)
def test_each_api_and_layout_gives_the_same_run(events_in, messages, as_lines):
    events = events_in(*as_lines(messages))
    assert [event.type for event in events] == RUN
    assert [event.payload for event in events[2:4]] == [
        ToolCall("get_order", False, '{"id":7}', error="Error: no order 7"),
        ToolCall("get_order", True, '{"id":1}', result="shipped"),
    ]
    assert len({event.subject for event in events}) == 1
    assert len({event.id for event in events}) == len(events)
    assert events_in(*as_lines(messages)) == events


def test_each_transcript_is_its_own_run(events_in):
    events = events_in(samples.CHAT, samples.ANTHROPIC, {"messages": samples.CHAT, "trial": 2})
    assert len({event.subject for event in events}) == 3


def test_a_named_transcript_that_has_grown_keeps_the_ids_that_it_had():
    fields = {"session_id": "s1", "intent": "track", "scope": "eu", "success": True}
    *early, _ = from_transcript({**fields, "messages": samples.CHAT[:4]})
    late = from_transcript({**fields, "messages": samples.CHAT})
    assert late[: len(early)] == early
    assert (late[0].subject, late[0].scope, late[0].payload.intent) == ("run/s1", "eu", "track")
    assert late[-1].payload.ok is True


def test_the_oldest_function_calls_and_unparsed_arguments_are_read():
    asked = {"role": "assistant", "function_call": {"name": "f", "arguments": "{oops"}}
    _, event, _ = from_transcript([asked, {"role": "function", "name": "f", "content": "7"}])
    assert event.payload == ToolCall("f", True, '{"input":"{oops"}', result="7")


def test_a_bad_message_is_named():
    with pytest.raises(InvalidEvent) as caught:
        from_transcript([samples.CHAT[1], {"role": "assistant", "tool_calls": [{"function": {}}]}])
    assert caught.value.field == "messages[1].tool_calls[0].function.name"


@pytest.mark.parametrize(
    ("role", "reason"),
    [
        ("asistant", "did you mean 'assistant'"),
        ("Tools", "did you mean 'tool'"),
        ("user.", "did you mean 'user'"),
        (None, "is required"),
    ],
)
def test_a_misspelled_or_missing_role_is_named(role, reason):
    with pytest.raises(InvalidEvent, match=reason) as caught:
        from_transcript([samples.CHAT[1], {"role": role, "content": "Done"}])
    assert caught.value.field == "messages[1].role"


@pytest.mark.parametrize("role", ["system", "developer", "critic", "subtask_creator", "user_2"])
def test_a_message_of_another_role_is_passed_over(role):
    events = from_transcript([*samples.CHAT, {"role": role, "content": "Be brief"}])
    assert [event.type for event in events] == RUN


@pytest.mark.parametrize(
    ("output", "error", "code"),
    [
        ("Error executing tool f: boom", "Error executing tool f: boom", None),
        ("requests.HTTPError: 503", "requests.HTTPError: 503", None),
        ("<tool_use_error>No such file</tool_use_error>", "No such file", None),
        ("Exit code 2\nls: no", "ls: no", "2"),
        ('{"error": "no order"}', "no order", None),
        ("{'success': False, 'message': 'no order'}", "no order", None),
        ('{"isError": true, "content": [{"type": "text", "text": "no order"}]}', "no order", None),
        ('{"output": "no", "metadata": {"exit_code": 1}}', "no", "1"),
    ],
)
def test_a_plain_failure_is_seen_with_no_flag(output, error, code):
    call = tool_call("f", {}, output)
    assert (call.ok, call.error, call.code) == (False, error, code)
    assert tool_call("f", {}, output, failed=False).ok


@pytest.mark.parametrize(
    "output",
    [
        "Errors: 0",
        "Error handling in Go: a guide",
        "found 3 lines with Error: in them",
        "Exit code: 0\nfine",
        '{"error": null, "rows": []}',
        '{"payment": 7, "status": "failed"}',
        '{"exit_code": 0, "error": "a warning"}',
        "",
    ],
)
def test_a_mention_of_an_error_is_no_failure(output):
    assert tool_call("f", {}, output).ok
