import json

import pytest
from mcp.types import CallToolResult, TextContent

from contextloop._sources.outcome import tool_call


def outcome(output):
    call = tool_call("f", {}, output)
    return call.ok, call.error, call.code


SHELLS = {
    "codex": "Chunk ID: aa\nWall time: 0.1 seconds\nProcess exited with code {code}\n"
    "Original token count: 3\nOutput:\n{output}",
    "older codex": "Exit code: {code}\nWall time: 0 seconds\nOutput:\n{output}",
    "gemini": "Output: {output}\nExit Code: {code}\nProcess Group PGID: 41",
    "older gemini": "Command: make\nDirectory: (root)\nStdout: (empty)\nStderr: {output}\nError: (none)\n"
    "Exit Code: {code}\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 41",
    "openhands": "{output}\n[The command completed with exit code {code}.]\n"
    "[Current working directory: /srv]\n[Command finished with exit code {code}]",
    "tagged": "<returncode>{code}</returncode>\n{output}",
    "closing sentence": "{output}\n\nCommand exited with code {code}\n",
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "wrap", [str, lambda text: {"output": text}, lambda text: text.replace("\n", "\r\n")]
)
def test_a_stated_exit_code_decides(shell, wrap):
    assert outcome(wrap(SHELLS[shell].format(code=2, output="no rule"))) == (False, "no rule", "2")
    assert outcome(wrap(SHELLS[shell].format(code=0, output="Error: one\nExit code: 1")))[0]


def mcp(text, failed):
    return CallToolResult(content=[TextContent(type="text", text=text)], is_error=failed)


@pytest.mark.parametrize(
    "log",
    [
        lambda result: result,
        str,
        repr,
        lambda result: result.model_dump(),
        lambda result: str(result.model_dump(by_alias=True)),
        lambda result: json.dumps(result.model_dump_json(by_alias=True)),
        lambda result: {"jsonrpc": "2.0", "id": 1, "result": result.model_dump(by_alias=True)},
        lambda result: {"Ok": result.model_dump(by_alias=True)},
        lambda result: result.model_dump_json(by_alias=True)[:-1],
        lambda result: (
            f"{{ content: [ {{ type: 'text', text: {result.content[0].text!r} }} ], "
            f"isError: {str(result.is_error).lower()} }}"
        ),
    ],
)
def test_an_mcp_failure_is_seen_however_it_was_logged(log):
    assert outcome(log(mcp("It isn't there\nLook again", True))) == (
        False,
        "It isn't there\nLook again",
        None,
    )
    assert outcome(log(mcp("Set isError=True, or 'isError': true, on failure", False)))[0]


@pytest.mark.parametrize(
    "output",
    [
        "Error fetching the invoice: no such id",
        "Error handling request: closed",
        "Error 404: no such page",
        "ERROR 1064 (42000): bad syntax",
        "Error from server (NotFound): no such pod",
        "MCP error -32602: bad arguments",
        "**Error:** closed",
        "Failed to open the cart",
        "Tool execution failed: closed",
        {"error": True, "message": "closed"},
        {"errors": [{"message": "closed"}], "data": None},
        {"result": "Error: closed"},
        {"type": "text", "text": "Error: closed"},
        {"content": [{"type": "text", "text": "Error: closed"}], "isError": False},
        '[{"type": "text", "text": "Error: closed"}]',
    ],
)
def test_an_error_that_is_returned_is_a_failure(output):
    assert not outcome(output)[0]
    assert tool_call("f", {}, output, failed=False).ok


@pytest.mark.parametrize(
    "output",
    [
        "Error reporting is on",
        "Error Handling Guide",
        "Error 404 pages, and how to design them",
        "Failed to connect at 09:00\nConnected at 09:01",
        "Job: 7\nExit code: 1",
        "The log says that the Process exited with code 1",
        "Chunk ID: aa\nWall time: 9 seconds\nProcess running with session ID 4\nOutput:\nExit code: 1",
        {"errors": [], "data": None},
        {"errors": ["line 3"], "file": "a.py"},
        {"path": "log.txt", "content": "Error: closed"},
        {"id": 7, "result": "Error: closed"},
        '"quoted" and more',
    ],
)
def test_a_result_that_speaks_of_errors_is_no_failure(output):
    assert outcome(output)[0]
