"""The real Claude Code, which its SDK bundles, talking to a scripted model on loopback."""

import asyncio
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

SUB_TASK = "Look around the shop"
"""The prompt by which the scripted model knows a sub-agent."""


def _stream(block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": os.urandom(8).hex(), "type": "message", "role": "assistant", "model": "scripted"}
    events = {
        "message_start": {"message": {**message, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop_reason}, "usage": usage},
        "message_stop": {},
    }
    return "".join(f"event: {k}\ndata: {json.dumps({'type': k, **v})}\n\n" for k, v in events.items())


def _answer(step, turn):
    if step is None:
        return _stream({"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}, "end_turn")
    name, arguments = (
        ("Bash", {"command": step, "description": f"Try {turn}"}) if isinstance(step, str) else step
    )
    block = {"type": "tool_use", "id": f"toolu_{os.urandom(8).hex()}", "name": name, "input": {}}
    return _stream(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")


@contextmanager
def _model(steps, sub_steps, requests, think):
    """Takes each step in turn, then says that it is done."""
    steps, sub_steps = iter(steps), iter(sub_steps)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            think()
            step = None
            if request.get("tools") and SUB_TASK in json.dumps(request["messages"][0]):
                step = next(sub_steps, None)
            elif request.get("tools"):
                requests.append(json.dumps(request["messages"]))
                step = next(steps, None)
            body = _answer(step, len(requests))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_claude(directory, steps, think=lambda: None, *, prompts=("go",), sub_steps=(), turns=1, **options):
    """The session's subject, and the messages of each request. It inherits no variable, and so no login.

    A step is a shell command, a tool's name with its arguments, or None to end the turn. `think` is called
    before each answer, in place of the seconds that a real model takes. Each prompt gets `turns` turns.
    """
    sdk = pytest.importorskip("claude_agent_sdk", reason="needs claude-agent-sdk, which bundles Claude Code")
    home, project, requests = directory / "home", directory / "shop", []
    home.mkdir(exist_ok=True)
    project.mkdir(exist_ok=True)

    async def converse():
        defaults = {"cwd": project, "tools": ["Bash"], "allowed_tools": ["Bash"]}
        async with sdk.ClaudeSDKClient(sdk.ClaudeAgentOptions(**defaults | options)) as claude:
            for prompt in prompts:
                await claude.query(prompt)
                for _ in range(turns):
                    result = [message async for message in claude.receive_response()][-1]
        return result

    with _model(steps, sub_steps, requests, think) as url:
        environment = {
            "PATH": os.defpath,
            "HOME": str(home),
            "TMPDIR": str(directory),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
        }
        with mock.patch.dict(os.environ, environment, clear=True):
            result = asyncio.run(converse())
    assert result.result == "done"
    return f"run/{result.session_id}", requests
