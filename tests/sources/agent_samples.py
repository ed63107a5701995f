"""One small run in each format that has no recorded log, and ways to look at what a reader made of it."""

import json
from pathlib import Path

LOGS = Path(__file__).parent / "logs"
TASK = "Where is my order?"
TIME = "2026-05-01T09:00:00.000Z"


def recorded(name):
    return [json.loads(line) for line in (LOGS / name).read_text().splitlines()]


def payloads(events, kind):
    return [event.payload for event in events if event.type == kind]


def outcomes(events):
    """Each call's tool, and its error or else True."""
    return [(call.tool, call.ok or (call.error or "").strip()) for call in payloads(events, "tool_call")]


BEDROCK = {
    "toolConfig": {"tools": [{"toolSpec": {"name": "get_order"}}, {"cachePoint": {"type": "default"}}]},
    "messages": [
        {"role": "user", "content": [{"text": TASK}]},
        {
            "role": "assistant",
            "content": [
                {"toolUse": {"toolUseId": f"c{n}", "name": "get_order", "input": {"id": n}}} for n in (7, 1)
            ],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": "c7", "content": [{"text": "no order 7"}], "status": "error"}},
                {"toolResult": {"toolUseId": "c1", "content": [{"json": "shipped"}]}},
            ],
        },
    ],
}

GEMINI_API = {
    "tools": [{"functionDeclarations": [{"name": "get_order"}]}],
    "contents": [
        {"role": "user", "parts": [{"text": TASK}]},
        {
            "role": "model",
            "parts": [{"functionCall": {"name": "get_order", "args": {"id": n}}} for n in (7, 1)],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "get_order", "response": {"error": "no order 7"}}},
                {"function_response": {"name": "get_order", "response": {"result": "shipped"}}, "text": None},
            ],
        },
    ],
}

ATIF = {
    "schema_version": "ATIF-v1.7",
    "session_id": "s1",
    "agent": {"name": "clerk", "tool_definitions": [{"type": "function", "function": {"name": "get_order"}}]},
    "extra": {"reward": 1.0},
    "steps": [
        {"source": "user", "message": [{"type": "text", "text": TASK}], "timestamp": TIME},
        {
            "source": "agent",
            "message": "",
            "tool_calls": [
                {"tool_call_id": f"c{n}", "function_name": "get_order", "arguments": {"id": n}}
                for n in (7, 1)
            ],
            "observation": {
                "results": [
                    {"source_call_id": "c7", "content": "no order 7", "extra": {"is_error": True}},
                    {"content": "shipped"},
                ]
            },
        },
    ],
}


def observation(id_, kind, trace="t1", **fields):
    return {"id": id_, "traceId": trace, "type": kind, "startTime": TIME, "endTime": TIME, **fields}


def observations(trace="t1"):
    tool = {"trace": trace, "name": "get_order", "parentObservationId": "o0"}
    return [
        observation("o0", "AGENT", trace, input=json.dumps({"args": [TASK], "kwargs": {}})),
        observation("o1", "TOOL", **tool, input='{"id": 7}', level="ERROR", statusMessage="no order 7"),
        observation("o2", "TOOL", **tool, input={"args": [], "kwargs": {"id": 1}}, output="shipped"),
    ]


LANGFUSE = {"trace": {"id": "t1", "timestamp": TIME, "userId": "ann"}, "observations": observations()}


def openhands_events(*steps):
    """Each step is an action, its arguments, and the kind, text and extras of its observation."""
    events = [{"source": "user", "action": "message", "args": {"content": TASK}}]
    for action, arguments, kind, content, extras in steps:
        events += [
            {"source": "agent", "action": action, "args": {**arguments, "thought": "Let me see"}},
            {
                "source": "agent",
                "cause": len(events),
                "observation": kind,
                "content": content,
                "extras": extras,
            },
        ]
    return [
        {"id": n, "timestamp": f"2026-05-01T09:00:{n:02}.000000", **each} for n, each in enumerate(events)
    ]


OPENHANDS = openhands_events(
    ("get_order", {"id": 7}, "error", "no order 7", {}), ("get_order", {"id": 1}, "mcp", "shipped", {})
)
for action in OPENHANDS[1::2]:
    action["tool_call_metadata"] = {"function_name": "get_order"}

SWE_AGENT = {
    "trajectory": [
        {"action": "open cart.py\n", "observation": "[File: cart.py]\r\n1:Traceback", "execution_time": 0.5},
        {
            "action": "edit 1:1\nif\nend_of_edit",
            "observation": "Your proposed edit has introduced new errors",
        },
        {"action": "pyton a.py", "observation": "bash: pyton: command not found", "thought": "Run it"},
    ],
    "history": [
        {"role": "user", "content": "\nISSUE:\nAn example\nINSTRUCTIONS:\n", "is_demo": True},
        {"role": "user", "content": f"Here is the issue:\nISSUE:\n{TASK}\n\nINSTRUCTIONS:\nSolve it."},
    ],
    "info": {"exit_status": "exit_cost"},
}

MINI_SWE_AGENT = {
    "trajectory_format": "mini-swe-agent-1.1",
    "info": {"exit_status": "Submitted"},
    "messages": [
        {"role": "user", "content": f"<pr_description>{TASK}</pr_description>"},
        {"role": "assistant", "content": "```bash\nls a\n```"},
        {"role": "user", "content": "<returncode>2</returncode>\n<output>\nls: no a\n</output>"},
        {"role": "assistant", "content": None, "extra": {"actions": [{"command": "ls"}]}},
        {"role": "tool", "content": "{}", "extra": {"returncode": 0, "raw_output": "b"}},
    ],
}
