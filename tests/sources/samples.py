"""One small input for each source."""

from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is my order?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "get_order", "arguments": '{"id": 7}'}},
            {"id": "b", "type": "function", "function": {"name": "get_order", "arguments": '{"id": 1}'}},
        ],
    },
    {"role": "tool", "tool_call_id": "a", "content": "Error: no order 7"},
    {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "shipped"}]},
    {"role": "assistant", "content": "It has shipped."},
]

RESPONSES = [
    {"role": "user", "content": [{"type": "input_text", "text": "Where is my order?"}]},
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "mcp_list_tools", "id": "ml_1", "tools": []},
    {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "get_order", "arguments": '{"id": 7}'},
    {"type": "function_call_output", "call_id": "a", "output": "Error: no order 7"},
    {"type": "mcp_call", "name": "get_order", "arguments": '{"id": 1}', "output": "shipped", "error": None},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It has shipped."}]},
]

ANTHROPIC = [
    {"role": "user", "content": "Where is my order?"},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Look it up."},
            {"type": "tool_use", "id": "a", "name": "get_order", "input": {"id": 7}},
            {"type": "tool_use", "id": "b", "name": "get_order", "input": {"id": 1}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": "Error: no order 7", "is_error": True},
            {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": "shipped"}]},
        ],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "It has shipped."}]},
]


def log_line(role, content, second, **more):
    stamp = f"2026-07-01T14:32:{second:02}.000Z"
    line = {
        "type": role,
        "sessionId": "s1",
        "uuid": f"u{second}",
        "cwd": "/home/ann/shop",
        "timestamp": stamp,
    }
    return {**line, "message": {"role": role, "content": content}, **more}


def exchange(id_, tool, arguments, output, second, **flags):
    return [
        log_line("assistant", [{"type": "tool_use", "id": id_, "name": tool, "input": arguments}], second),
        log_line(
            "user", [{"type": "tool_result", "tool_use_id": id_, "content": output, **flags}], second + 2
        ),
    ]


PYTEST = {"command": "pytest", "description": "Run the tests"}
CLAUDE_LOG = [
    {"type": "summary", "summary": "Mend the tests", "leafUuid": "u0"},
    {"type": "file-history-snapshot", "messageId": "m", "snapshot": {}, "isSnapshotUpdate": False},
    log_line("user", "Caveat: local commands follow", 0, isMeta=True),
    log_line("user", "Mend the tests", 1),
    *exchange("toolu_1", "Bash", PYTEST, "Exit code 127\npytest: command not found", 10, is_error=True),
    {"type": "a-kind-from-a-later-release"},
    *exchange(
        "toolu_2", "Bash", {"command": "rm -r ."}, "The user doesn't want to proceed.", 20, is_error=True
    ),
    *exchange("toolu_3", "Read", {"file_path": "log"}, "Error: this is only the file's text", 30),
]

HOOK = {
    "hook_event_name": "PostToolUseFailure",
    "session_id": "s1",
    "cwd": "/home/ann/shop/tests",
    "transcript_path": "/home/ann/.claude/projects/-home-ann-shop/s1.jsonl",
    "tool_name": "Bash",
    "tool_input": PYTEST,
    "tool_use_id": "toolu_1",
    "error": "Exit code 127\npytest: command not found",
    "duration_ms": 2000,
}


def otlp_span(number, **attributes):
    pairs = [{"key": name, "value": {"stringValue": value}} for name, value in attributes.items()]
    return {"traceId": "a" * 32, "spanId": f"{number:016x}", "name": "step", "attributes": pairs}


def otlp_tool_span(tool):
    return otlp_span(1, **{"openinference.span.kind": "TOOL", "tool.name": tool, "session.id": tool})


def otlp_request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


ALERT = {
    "status": "firing",
    "labels": {"alertname": "HighCpu", "instance": "i-0abc", "service": "checkout", "class": "m5.large"},
    "annotations": {"summary": "cpu at 95%"},
    "startsAt": "2026-07-01T14:20:00.123456789Z",
    "endsAt": "0001-01-01T00:00:00Z",
}
NOTIFICATION = {"version": "4", "receiver": "contextloop", "status": "firing", "alerts": [ALERT]}

CLOUDEVENT = {
    "specversion": "1.0",
    "id": "1",
    "source": "/pricing",
    "type": "contextloop.fact",
    "subject": "doc/pricing plans",
    "time": "2026-07-01T14:32:00Z",
    "about": "doc/a, doc/b",
    "data": {"name": "pro", "value": 49},
}

CDEVENT = {
    "context": {"id": "1", "source": "/cd", "type": "dev.cdevents.service.deployed.0.2.0"},
    "subject": {
        "id": "checkout",
        "content": {"environment": {"id": "prod"}, "artifactId": "pkg:oci/c@v2?a=b"},
    },
}

REPOSITORY = {"name": "checkout", "full_name": "acme/checkout", "pushed_at": 1782916320}
GITHUB = {
    "push": {
        "repository": REPOSITORY,
        "ref": "refs/heads/fix/pool",
        "before": "a" * 40,
        "after": "b" * 40,
        "head_commit": {"message": "Widen the pool + more\n\nIt ran dry."},
    },
    "deployment_status": {
        "repository": REPOSITORY,
        "deployment": {"id": 1, "sha": "b" * 40, "ref": "main", "environment": "eu-west-1"},
        "deployment_status": {"id": 2, "state": "failure", "created_at": "2026-07-01T14:32:00Z"},
    },
    "release": {"repository": REPOSITORY, "action": "published", "release": {"id": 3, "tag_name": "v2"}},
}
