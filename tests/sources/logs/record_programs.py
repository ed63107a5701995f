"""Records the logs of Codex CLI and Gemini CLI, against a scripted model on loopback.

    npm install --prefix /tmp/programs @openai/codex @google/gemini-cli
    npm install --prefix /tmp/older @openai/codex@0.118.0
    python tests/sources/logs/record_programs.py /tmp/programs/node_modules/.bin /tmp/older/node_modules/.bin

Each program runs in a scratch folder, with its telemetry and update checks off. The scratch folder's path
is replaced in the logs, and the program's long instructions to the model are cut.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
TASK = "Make the build pass"
LONGEST_TEXT = 400

MCP_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "ci", "version": "1"}},
            "tools/list": {"tools": [{"name": "status", "description": "The last build",
                                      "inputSchema": {"type": "object", "properties": {}},
                                      "annotations": {"readOnlyHint": True}}]},
            "tools/call": {"content": [{"type": "text", "text": "Repository not found"}], "isError": True},
        }.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""

CODEX_CONFIG = """
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
mcp_servers.ci = {{ command = "python3", args = ["{home}/mcp_server.py"] }}
[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
enable_request_compression = false
"""


def function(name, namespace=None, **arguments):
    item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return {**item, "namespace": namespace} if namespace else item


def patch(*lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return {"type": "custom_tool_call", "name": "apply_patch", "input": text}


def script(code):
    return {"type": "custom_tool_call", "name": "exec", "input": code}


CODEX_STEPS = [
    function("exec_command", cmd="sh build.sh"),
    patch("*** Update File: absent.txt", "@@", "-a", "+b"),
    patch("*** Add File: config.txt", "+fine"),
    function("exec_command", cmd="sh build.sh"),
    function("exec_command", cmd="sleep 1; echo 'tests failed'; exit 3", yield_time_ms=250),
    lambda body: function("write_stdin", session_id=running_session(body), yield_time_ms=5000),
    function("status", "mcp__ci"),
    function("no_such_tool"),
]
CODEX_STEPS_0_118 = [*CODEX_STEPS[:6], function("mcp__ci__status"), CODEX_STEPS[7]]
CODEX_CODE_STEPS = [
    script('text(await tools.exec_command({cmd: "sh build.sh"}))'),
    script('await tools.apply_patch("*** Begin Patch\\n*** Add File: config.txt\\n+fine\\n*** End Patch")'),
    script('text(await tools.exec_command({cmd: "sh build.sh"})); text(await tools.mcp__ci__status({}))'),
    script("nothing()"),
]
GEMINI_STEPS = [
    ("run_shell_command", {"command": "sh build.sh", "description": "Builds"}),
    ("read_file", {"file_path": "absent.txt"}),
    ("write_file", {"file_path": "config.txt", "content": "fine\n"}),
    ("run_shell_command", {"command": "sh build.sh", "description": "Builds again"}),
    ("run_shell_command", {"command": "sleep 1; exit 3", "is_background": True}),
    ("mcp_ci_status", {}),
    ("no_such_tool", {}),
]


def running_session(body):
    return int(re.findall(r"session ID (\d+)", json.dumps(body["input"]))[-1])


def codex_answer(number, step, body):
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "It passes."}],
    }
    item = {**(step(body) if callable(step) else step), "call_id": f"call_{number}"} if step else said
    return [
        {"type": "response.created", "response": {"id": f"response_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"response_{number}"}},
    ]


def gemini_answer(_number, step, _body):
    part = {"functionCall": {"name": step[0], "args": step[1]}} if step else {"text": "It passes."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


@contextmanager
def model(answer, steps):
    """Serves one step a request. As the programs' proxy too, it refuses whatever they ask of other hosts."""
    numbered = enumerate([*steps, *[None] * 9])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in answer(*next(numbered), body):
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "shop").mkdir()
        (home / "shop/build.sh").write_text("cat config.txt\n")
        (home / "mcp_server.py").write_text(MCP_SERVER)
        yield home


def run(command, home, url, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    return subprocess.run(
        command,
        cwd=home / "shop",
        env=environment | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        timeout=240,
        check=True,
    ).stdout


def shortened(value):
    if isinstance(value, dict):
        return {name: shortened(each) for name, each in value.items()}
    if isinstance(value, list):
        return [shortened(each) for each in value]
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{value[:40]} [cut] {value[-40:]}"
    return value


def keep(name, text, home):
    lines = text.replace(str(home), "/home/ann").splitlines()
    (HERE / name).write_text("".join(json.dumps(shortened(json.loads(line))) + "\n" for line in lines))


def record_codex(programs, name, model_name, steps):
    with scratch() as home, model(codex_answer, steps) as url:
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(model=model_name, url=url, home=home))
        (home / "shop/AGENTS.md").write_text("Be brief.\n")
        printed = run([programs / "codex", "exec", "--json", "--skip-git-repo-check", TASK], home, url)
        (log,) = home.glob(".codex/sessions/**/rollout-*")
        keep(f"{name}.jsonl", log.read_text(), home)
        if name == "codex":
            keep("codex_exec.jsonl", printed, home)


def record_gemini(programs):
    with scratch() as home, model(gemini_answer, GEMINI_STEPS) as url:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "tools": {"useRipgrep": False},
            "mcpServers": {"ci": {"command": "python3", "args": [f"{home}/mcp_server.py"]}},
        }
        (home / ".gemini").mkdir()
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        command = [programs / "gemini", "--yolo", "-m", "gemini-2.5-pro", "-p", TASK]
        run(command, home, url, GEMINI_API_KEY="none", GOOGLE_GEMINI_BASE_URL=url, HTTPS_PROXY="")
        (log,) = home.glob(".gemini/tmp/*/chats/session-*")
        keep("gemini_cli.jsonl", log.read_text(), home)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    record_codex(folder, "codex", "gpt-5.5", CODEX_STEPS)
    record_codex(folder, "codex_code_mode", "gpt-6-sol", CODEX_CODE_STEPS)
    record_codex(Path(sys.argv[2]), "codex_0_118", "gpt-5.4", CODEX_STEPS_0_118)
    record_gemini(folder)
