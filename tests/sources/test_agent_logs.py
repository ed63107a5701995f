"""The logs of agent programs and of Langfuse. Those under `logs/` were written by the programs themselves."""

import json
import tracemalloc

import pytest

from contextloop._events.validation import Validator
from contextloop._sources.agents import langfuse
from contextloop._sources.files import read_file
from contextloop._sources.tally import BAD_TIME, COPIED, NEVER_RAN, NO_RESULT, STILL_RUNNING
from tests.sources import agent_samples, samples
from tests.sources.agent_samples import TASK, TIME, observation, observations, outcomes, payloads, recorded

# Each call of a recorded log: its tool, and True or else its exit code or None.
BUILT = [("exec_command", "1"), ("apply_patch", None), ("apply_patch", True), ("exec_command", True)]
POLLED = ("exec_command", "3")
SHELL = "run_shell_command"
RECORDED = {
    "codex.jsonl": [*BUILT, POLLED, ("mcp__ci__status", None), ("no_such_tool", None)],
    # This release logs no sign of an MCP tool's failure, and Harbor drops the sign that later ones log.
    "codex_0_118.jsonl": [*BUILT, POLLED, ("mcp__ci__status", True), ("no_such_tool", None)],
    "atif_codex.json": [*BUILT, POLLED, ("status", True), ("no_such_tool", None)],
    "codex_code_mode.jsonl": [BUILT[0], *BUILT[2:], ("mcp__ci__status", None), ("exec", None)],
    "codex_exec.jsonl": [BUILT[0], *BUILT[2:], POLLED, ("mcp__ci__status", None)],
    "gemini_cli.jsonl": [
        *[(SHELL, "1"), ("read_file", None), ("write_file", True), (SHELL, True)],
        *[("mcp_ci_status", None), ("no_such_tool", None)],
    ],
    "atif_gemini_cli.json": [(SHELL, "1"), ("write_file", True), (SHELL, True)],
    "openhands_sdk.jsonl": [
        *[("terminal", "1"), ("file_editor", None), ("file_editor", True), ("terminal", True)],
        *[("terminal", "3"), ("no_such_tool", None)],
    ],
}


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_log_gives_its_goal_and_each_calls_outcome(events_in, name):
    events = events_in(*recorded(name))
    calls = payloads(events, "tool_call")
    assert [(call.tool, call.ok or call.code) for call in calls] == RECORDED[name]
    assert "cat: config.txt: No such file or directory" in calls[0].error.splitlines()[0]
    assert sum(call.arguments == calls[0].arguments for call in calls) == 2
    assert events[0].payload.goal == (None if name == "codex_exec.jsonl" else "Make the build pass")
    assert len({event.id for event in events}) == len(events)


def test_logs_that_are_joined_in_one_file_give_what_each_gives_alone(events_in):
    logs = [*map(recorded, ("codex.jsonl", "gemini_cli.jsonl", "openhands_sdk.jsonl", "codex_0_118.jsonl"))]
    logs += [samples.CLAUDE_LOG, samples.RESPONSES, agent_samples.OPENHANDS, [agent_samples.ATIF]]
    apart = [event for log in logs for event in events_in(*log)]
    joined = events_in(*(line for log in logs for line in log))
    assert sorted(map(repr, joined)) == sorted(map(repr, apart))


@pytest.mark.parametrize("name", ["codex.jsonl", "gemini_cli.jsonl", "openhands_sdk.jsonl"])
def test_a_log_that_has_grown_keeps_the_ids_that_it_had(events_in, name):
    lines = recorded(name)
    *early, _ = events_in(*lines[: len(lines) // 2])
    assert payloads(early, "tool_call")
    assert events_in(*lines)[: len(early)] == early


def test_memory_does_not_grow_with_the_number_of_sessions(tmp_path):
    log = (agent_samples.LOGS / "codex_0_118.jsonl").read_text().replace("It passes.", "fine " * 4000)
    session = recorded("codex_0_118.jsonl")[0]["payload"]["id"]
    (tmp_path / "in").write_text("".join(log.replace(session, f"s{n}") for n in range(40)))
    validator = Validator()
    tracemalloc.start()
    subjects = {event.subject for event in read_file(str(tmp_path / "in"), validator=validator)}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(subjects), peak < 1_000_000) == (40, True)


def codex_line(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_turn(prompt, output, end="task_complete", turn_id="t", **ending):
    return [
        codex_line("event_msg", type="task_started", turn_id=turn_id),
        codex_line("event_msg", type="user_message", message=prompt),
        codex_line("response_item", type="function_call", name="shell", call_id=prompt, arguments="{}"),
        codex_line("response_item", type="function_call_output", call_id=prompt, output=output),
        codex_line("event_msg", type=end, **ending),
    ]


def test_each_turn_of_codex_has_its_own_goal_and_outcome(events_in):
    steered = codex_turn("Add a discount", "Exit code: 0\nOutput:\n")
    steered.insert(3, codex_line("event_msg", type="user_message", message="Use cents for money"))
    events = events_in(
        codex_line("session_meta", id="s1", cwd="C:\\work\\shop"),
        *codex_turn("Mend the build", "Exit code: 1\nOutput:\nno"),
        *codex_turn("try again", "Exit code: 0\nOutput:\n"),
        *steered,
        *codex_turn("Push the branch", "exec command rejected by user"),
        *codex_turn("Tag the release", "fine", end="turn_aborted"),
        *codex_turn("Write the notes", "fine", error={"message": "quota"}),
    )
    goals = [run.goal for run in payloads(events, "run_started")]
    assert goals == [
        "Mend the build",
        None,
        "Add a discount",
        "Push the branch",
        "Tag the release",
        "Write the notes",
    ]
    assert [run.ok for run in payloads(events, "run_ended")] == [None, True, True, None, None, False]
    assert {(event.subject, event.scope) for event in events} == {("run/s1", "shop")}
    assert +events_in.tally.left_out == {NEVER_RAN: 1}


def test_a_fork_of_a_codex_session_leaves_out_its_parents_calls(events_in):
    before, forked, after = (f"01a2af5{n}-0000-7000-8000-000000000000" for n in range(3))
    events = events_in(
        codex_line("session_meta", id=forked, forked_from_id="parent"),
        codex_line("session_meta", id="parent"),
        *codex_turn("Mend the build", "Exit code: 1\nOutput:\nno", turn_id=before),
        *codex_turn("Add a discount", "fine", turn_id=after),
    )
    assert (events[0].payload.goal, outcomes(events)) == ("Add a discount", [("shell", True)])
    assert events_in.tally.left_out == {COPIED: 1}


def test_an_older_gemini_session_is_one_object(events_in):
    def shell(status, output):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"name": SHELL, "args": {"command": "make"}, "status": status, "result": result}

    def ran(code):
        return shell(
            "success", f"Command: make\nOutput: said\nError: (none)\nExit Code: {code}\nSignal: (none)"
        )

    said = [
        ("user", "<session_context>- **Workspace Directories:**\n  - /srv/shop\n</session_context>", None),
        ("user", "Mend the build", None),
        ("gemini", "", [ran(2), shell("cancelled", ""), shell("executing", ""), ran(0)]),
        ("gemini", "Done", None),
        ("user", "Add a discount", None),
        ("error", "Quota exceeded", None),
    ]
    messages = [
        {"id": str(n), "type": kind, "content": text, "toolCalls": calls}
        for n, (kind, text, calls) in enumerate(said)
    ]
    events = events_in({"sessionId": "s1", "projectHash": "ab", "messages": messages})
    assert (outcomes(events), events[0].scope) == ([(SHELL, "said"), (SHELL, True)], "shop")
    assert [run.goal for run in payloads(events, "run_started")] == ["Mend the build", "Add a discount"]
    assert [run.ok for run in payloads(events, "run_ended")] == [True, False]
    assert events_in.tally.left_out == {NEVER_RAN: 1, NO_RESULT: 1}


def snake_case(row):
    return {"".join(f"_{c.lower()}" if c.isupper() else c for c in name): held for name, held in row.items()}


@pytest.mark.parametrize(
    "lines",
    [
        [agent_samples.ATIF],
        [agent_samples.OPENHANDS],
        [{"history": agent_samples.OPENHANDS}],
        [agent_samples.LANGFUSE],
        [{"data": observations()}],
        [snake_case(row) for row in observations()],
    ],
    ids=["atif", "openhands", "openhands' evaluation", "langfuse", "langfuse's api", "langfuse's bucket"],
)
def test_a_whole_run_gives_its_goal_and_both_calls(events_in, lines):
    events = events_in(*lines)
    assert (events[0].payload.goal, events[-1].type) == (TASK, "run_ended")
    assert outcomes(events) == [("get_order", "no order 7"), ("get_order", True)]
    assert [call.arguments for call in payloads(events, "tool_call")] == ['{"id":7}', '{"id":1}']


def test_atif_gives_tools_an_outcome_and_a_run_for_each_sub_agent(events_in):
    events = events_in(
        {**agent_samples.ATIF, "subagent_trajectories": [{**agent_samples.ATIF, "trajectory_id": "b"}]}
    )
    assert (events[0].payload.tools, events[-1].payload.ok) == (["get_order"], True)
    assert len({event.subject for event in events}) == 2


def atif(agent, *steps):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": agent}, "steps": list(steps)}


def atif_step(calls, contents, message=""):
    return {
        "source": "agent",
        "message": message,
        "tool_calls": [
            {"tool_call_id": f"c{n}", "function_name": tool, "arguments": arguments}
            for n, (tool, arguments) in enumerate(calls)
        ],
        "observation": {"results": [{"content": content} for content in contents]},
    }


def test_atif_is_read_in_the_words_of_its_agent(events_in):
    failed = "\n\n[error] tool reported failure"
    said = [
        f"Exit code 2\nno a{failed}",
        f"The user rejected it{failed}",
        "Command running in background with ID: b",
    ]
    assert outcomes(events_in(atif("claude-code", atif_step([("Bash", {})] * 3, said)))) == [("Bash", "no a")]
    assert events_in.tally.left_out == {NEVER_RAN: 1, STILL_RUNNING: 1}
    written = atif_step([], ["<returncode>2</returncode>\n<output>\nno a</output>"], "```bash\nls a\n```")
    assert outcomes(events_in(atif("mini-swe-agent", written))) == [("bash", "no a")]
    typed = atif_step([("bash_command", {"keystrokes": keys}) for keys in ("cd a\n", "ls\n")], ["b"])
    (call,) = payloads(events_in(atif("terminus-2", typed)), "tool_call")
    assert json.loads(call.arguments) == {"keystrokes": "cd a\nls\n"}


def test_openhands_commands_and_cells_fail_and_its_harness_has_the_last_word(events_in):
    traceback = "-----\nKeyError      Traceback (most recent call last)\nKeyError: 'a'"
    history = agent_samples.openhands_events(
        ("run", {"command": "ls a"}, "run", "no a", {"metadata": {"exit_code": 2}}),
        ("run", {"command": "cat log"}, "run", "Error: old", {"exit_code": 0}),
        ("run_ipython", {"code": "{}['a']"}, "run_ipython", traceback, {}),
        ("run", {"command": "rm -r a"}, "user_rejected", "", {}),
        ("run", {"command": "serve"}, "run", "", {"metadata": {"exit_code": -1}}),
    )
    events = events_in({"history": history, "report": {"resolved": True}})
    assert outcomes(events) == [("run", "no a"), ("run", True), ("run_ipython", traceback)]
    assert events[-1].payload.ok is True
    assert events_in.tally.left_out == {NEVER_RAN: 1, STILL_RUNNING: 1}


@pytest.mark.parametrize("code", [2.0, "2"])
def test_a_log_that_went_through_a_table_keeps_its_exit_codes_and_counts_its_odd_times(events_in, code):
    history = agent_samples.openhands_events(("run", {"command": "ls a"}, "run", "no a", {"exit_code": code}))
    history[1] |= {"source": " Agent", "timestamp": "01/05/2026 09:00"}
    (call,) = payloads(events_in(history), "tool_call")
    assert (call.ok, call.code, events_in.tally.left_out) == (False, "2", {BAD_TIME: 1})


def test_swe_agents_observations_decide_and_a_run_that_submits_nothing_failed(events_in):
    events = events_in(agent_samples.SWE_AGENT)
    calls = payloads(events, "tool_call")
    assert [(call.tool, call.ok) for call in calls] == [("open", True), ("edit", False), ("bash", False)]
    assert (calls[0].duration_ms, calls[0].read_only) == (500, True)
    assert (events[0].payload.goal, events[-1].payload.ok) == (TASK, False)


def test_both_versions_of_mini_swe_agents_messages_are_read(events_in):
    events = events_in(agent_samples.MINI_SWE_AGENT)
    assert outcomes(events) == [("bash", "ls: no a"), ("bash", True)]
    assert (events[0].payload.goal, events[-1].payload.ok) == (TASK, None)


def test_a_langfuse_trace_with_no_tool_spans_gives_the_calls_in_its_last_request(events_in):
    request = {"messages": samples.CHAT, "tools": [{"function": {"name": "get_order"}}]}
    trace = {"id": "t1", "timestamp": TIME, "userId": "ann", "sessionId": "s1"}
    events = events_in({**trace, "observations": [observation("o1", "GENERATION", input=request)]})
    assert [call.ok for call in payloads(events, "tool_call")] == [False, True]
    assert (events[0].payload.goal, events[0].payload.tools) == (TASK, ["get_order"])
    assert {(event.subject, event.owner) for event in events} == {("run/s1", "user/ann")}


def test_a_langfuse_observation_of_an_unknown_type_is_counted(events_in):
    events = events_in(observation("o1", " tool ", name="f"), observation("o2", "TOOL_CALL", name="f"))
    assert outcomes(events) == [("f", True)]
    assert events_in.tally.left_out == {"Langfuse observations of an unknown type": 1}


def test_a_langfuse_table_holds_only_the_latest_traces(events_in, monkeypatch):
    monkeypatch.setattr(langfuse, "OPEN_TRACES", 2)
    mixed = [row for pair in zip(observations("a"), observations("b"), strict=True) for row in pair]
    events = events_in(*mixed, *observations("c"), {"type": "note", "subject": "last"})
    assert [event.subject for event in events] == ["run/a"] * 4 + ["last"] + ["run/b"] * 4 + ["run/c"] * 4
