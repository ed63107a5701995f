import json

import msgspec
import pytest

from contextloop._errors import InvalidEvent
from contextloop._events.types import ToolCall
from contextloop._sources.claude_code import SessionLog, from_hook, parse_hook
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
    [("asistant", "did you mean 'assistant'"), ("Tools", "did you mean 'tool'"), (None, "is required")],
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


def test_a_claude_code_log_gives_the_calls_that_ran(events_in):
    started, asked, failed, read = events_in(*samples.CLAUDE_LOG)
    assert (started.type, started.subject, started.scope) == ("run_started", "run/s1", "shop")
    assert json.loads(asked.payload.data) == {"text": "Mend the tests"}
    assert failed.payload == ToolCall(
        "Bash", False, '{"command":"pytest"}', "pytest: command not found", "127", duration_ms=2000
    )
    assert failed.timestamp - started.timestamp == 12_000_000
    assert (read.payload.ok, read.payload.read_only) == (True, True)


@pytest.mark.parametrize(
    ("message", "field"),
    [
        (None, "message.content"),
        ({"text": "Go on"}, "message.content"),
        ({"content": [{"text": "Go on"}]}, "message.content[0].type"),
        ({"content": [{"type": "tool_result", "id": "toolu_1"}]}, "message.content[0].tool_use_id"),
    ],
)
def test_a_known_kind_of_log_line_in_an_unknown_shape_is_named(message, field):
    with pytest.raises(InvalidEvent, match="is required") as caught:
        SessionLog().read({"type": "user", "sessionId": "s1", "message": message})
    assert caught.value.field == field


def test_headless_output_is_read_as_a_log(events_in):
    lines = [
        {"session_id": "s1", **{k: line[k] for k in ("type", "message")}} for line in samples.CLAUDE_LOG[4:6]
    ]
    events = events_in(*lines, {"type": "result", "session_id": "s1", "is_error": True})
    assert [event.type for event in events] == ["run_started", "tool_call", "run_ended"]
    assert events[-1].payload.ok is False


def hook(**changes):
    return parse_hook(json.dumps({**samples.HOOK, **changes}).encode())


def test_a_hook_gives_the_same_event_as_the_log(events_in):
    logged = events_in(*samples.CLAUDE_LOG)[2]
    assert from_hook(hook()) == [msgspec.structs.replace(logged, timestamp=None)]


@pytest.mark.parametrize(
    ("changes", "types"),
    [
        ({"hook_event_name": "SessionStart"}, ["run_started"]),
        ({"hook_event_name": "SessionEnd"}, ["run_ended"]),
        ({"hook_event_name": "UserPromptSubmit", "prompt": "Go on"}, ["user_message_sent"]),
        ({"hook_event_name": "PreToolUse"}, []),
        ({"hook_event_name": "Stop"}, []),
        ({"is_interrupt": True}, []),
    ],
)
def test_other_hooks(changes, types):
    assert [event.type for event in from_hook(hook(**changes))] == types


def test_an_mcp_tool_depends_on_its_server_and_keeps_its_arguments():
    done = hook(hook_event_name="PostToolUse", tool_name="mcp__ci__run", tool_response={"stdout": "fine"})
    call = from_hook(done)[0].payload
    assert (call.ok, call.result, call.dependency) == (True, "fine", "ci")
    assert json.loads(call.arguments) == samples.PYTEST


def test_the_scope_is_the_project_on_windows_too():
    log = r"C:\Users\ann\.claude\projects\C--work-my-shop\s1.jsonl"
    assert hook(cwd=r"C:\work\my_shop\src", transcript_path=log).scope == "my_shop"
    assert hook(cwd="/home/ann/elsewhere").scope == "elsewhere"
    assert hook(transcript_path=None).scope == "tests"


def test_a_sub_agent_is_a_run_of_its_own_in_hooks_and_logs(events_in):
    events = events_in(*({**line, "agentId": "a7", "isSidechain": True} for line in samples.CLAUDE_LOG[4:6]))
    assert {event.subject for event in events} == {hook(agent_id="a7").subject} == {"run/s1/a7"}
