"""The lines and payloads here have the shapes that Claude Code 2.1.50 and 2.1.358 write."""

import itertools
import json
import subprocess
from pathlib import PureWindowsPath

import msgspec
import pytest

from contextloop._advice.backtest import Backtest, timed
from contextloop._errors import InvalidEvent
from contextloop._events.types import ToolCall
from contextloop._sources.claude_code import SessionLog, from_hook, parse_hook, prompts
from contextloop._sources.claude_code.disk import repository_scope
from tests.sources import samples

_numbers = itertools.count()


def line(role, content, **more):
    return {**samples.log_line(role, content, 1, **more), "uuid": f"u{next(_numbers)}"}


def exchange(tool, arguments, output="", *, id_=None, failed=False, **more):
    id_ = id_ or f"toolu_{next(_numbers)}"
    result = {"type": "tool_result", "tool_use_id": id_, "content": output, "is_error": failed}
    use = {"type": "tool_use", "id": id_, "name": tool, "input": arguments}
    return [line("assistant", [use]), line("user", [result], **more)]


def bash(command, output="", **more):
    return exchange("Bash", {"command": command}, output, **more)


def story(events, subject="run/s1"):
    """The run's starts, calls and ends, in short."""
    told = {
        "run_started": lambda it: f"start {it.goal}",
        "tool_call": lambda it: f"{it.tool} {'ok' if it.ok else f'failed {it.code}'}",
        "run_ended": lambda it: f"end {it.ok}",
    }
    return [told[each.type](each.payload) for each in events if each.type in told and each.subject == subject]


def notification(status, summary):
    tags = {"task-id": "b1", "tool-use-id": "toolu_b", "status": status, "summary": summary}
    return (
        "<task-notification>\n"
        + "".join(f"<{k}>{v}</{k}>\n" for k, v in tags.items())
        + "</task-notification>"
    )


ASK, DONE = line("user", "Build the shop"), line("assistant", "Done.")
LAUNCH = bash(
    "sh build.sh", "Command running in background with ID: b1. Output is in b1.output", id_="toolu_b"
)
FAILED = notification("failed", 'Background command "sh build.sh" failed with exit code 3')


def test_a_log_gives_the_goal_and_the_calls_that_ran(events_in):
    started, turn, asked, failed, read, ended = events_in(*samples.CLAUDE_LOG)
    assert (started.payload.goal, started.subject, started.scope) == ("Mend the tests", "run/s1", "shop")
    assert (turn.type, json.loads(asked.payload.data)) == ("user_turn_started", {"text": "Mend the tests"})
    assert failed.payload == ToolCall(
        "Bash", False, '{"command":"pytest"}', "pytest: command not found", "127", duration_ms=2000
    )
    assert failed.timestamp - started.timestamp == 11_000_000
    assert (read.payload.ok, read.payload.read_only) == (True, True)
    assert (ended.type, ended.payload.ok) == ("run_ended", None)


def test_each_turn_ends_and_only_a_new_task_sets_a_goal(events_in):
    events = events_in(
        *(ASK, *bash("make", "Exit code 2\nno rule", failed=True), DONE),
        *(line("user", "that didn't work"), *bash("make all"), line("assistant", "Built.")),
        line("user", "<command-name>/model</command-name>\n<command-message>model</command-message>"),
        line(
            "user",
            "<command-message>ship</command-message>\n<command-name>/ship</command-name>\n<command-args>it</command-args>",
        ),
        *(*bash("git push"), line("user", "[Request interrupted by user]")),
        *(line("user", "Tag the release"), line("assistant", "API Error: 529", isApiErrorMessage=True)),
    )
    assert story(events) == [
        *("start Build the shop", "Bash failed 2", "end None"),
        *("start None", "Bash ok", "end True"),
        *("start /ship it", "Bash ok", "end None"),
        *("start Tag the release", "end None"),
    ]
    assert len({event.id for event in events}) == len(events)


def test_a_turn_that_was_cut_short_still_ends_well_once_its_log_has_grown(events_in):
    log = [ASK, *bash("make"), DONE]
    short, whole = events_in(*log[:-1]), events_in(*log)
    assert story(each for each in whole if each.id not in {event.id for event in short}) == ["end True"]


@pytest.mark.parametrize(
    "prompt", ["yes", "2", "OK, go ahead!", "No, use uv", "I renewed the key, try again", "继续"]
)
def test_a_prompt_that_agrees_or_corrects_is_no_new_task(prompt):
    assert prompts.goal_in(prompt, first=False) is None


@pytest.mark.parametrize(
    "prompt",
    ["commit", "/fix", "Yes, and now add a changelog", "No tests cover the cart; add some", "修复购物车"],
)
def test_any_other_prompt_is_one(prompt):
    assert prompts.goal_in(prompt, first=False) == prompt


def test_a_first_prompt_corrects_nothing_and_loses_what_the_editor_added():
    prompt = prompts.typed("<ide_opened_file>a.py</ide_opened_file>\r\nThe build broke and it still fails")
    assert prompts.goal_in(prompt, first=True) == "The build broke and it still fails"


@pytest.mark.parametrize(
    ("later", "outcome"),
    [
        ([DONE, line("user", FAILED)], ["Bash failed 3", "end None"]),
        (
            [
                {
                    "type": "attachment",
                    "sessionId": "s1",
                    "attachment": {"type": "queued_command", "prompt": FAILED},
                }
            ],
            ["Bash failed 3", "end None"],
        ),
        (
            [
                {
                    "type": "system",
                    "subtype": "task_notification",
                    "session_id": "s1",
                    "task_id": "b1",
                    "status": "completed",
                }
            ],
            ["Bash ok", "end True"],
        ),
        (
            [
                *exchange("TaskOutput", {}, "<task_id>b1</task_id>\n<status>running</status>"),
                *exchange(
                    "TaskOutput",
                    {},
                    "<task_id>b1</task_id>\n<status>failed</status>\n<exit_code>3</exit_code>",
                ),
                line("user", FAILED),
            ],
            ["TaskOutput ok", "TaskOutput ok", "Bash failed 3", "end None"],
        ),
        ([line("user", notification("killed", "was stopped"))], ["end True"]),
        ([], ["end None"]),
    ],
    ids=["next turn", "midway", "stream", "polled", "killed", "never"],
)
def test_a_background_command_has_no_outcome_until_it_comes(events_in, later, outcome):
    events = events_in(ASK, *LAUNCH, *later, line("assistant", "That is all."))
    assert story(events) == ["start Build the shop", *outcome]
    assert sum(event.type == "user_message_sent" for event in events) == 1


def test_a_command_that_only_prints_a_task_id_is_not_in_the_background(events_in):
    printed = bash("cat log", "Command running in background with ID: b1.", toolUseResult={"stdout": "..."})
    assert "Bash ok" in story(events_in(*printed))


@pytest.mark.parametrize(
    ("error", "marks"),
    [
        ("This command requires approval", {}),
        ("This Bash command contains multiple operations. The following parts require approval: rm a", {}),
        ("Claude requested permissions to write to /a, but you haven't granted it yet.", {}),
        ("Permission for this action was denied by the Claude Code auto mode classifier. Reason: x", {}),
        ("Permission to use Bash with command rm a\nrm b has been denied.", {}),
        ("<tool_use_error>Cancelled: parallel tool call errored</tool_use_error>", {}),
        ("Not on Fridays", {"toolDenialKind": "user-rejected"}),
        (
            "Not on Fridays",
            {"tool_result_meta": [{"id": "t", "permission_decision": {"decision": "reject"}}]},
        ),
    ],
)
def test_a_refused_call_never_ran(events_in, error, marks):
    refused = bash("rm a", error, id_="t", failed=True, **marks)
    failed = bash("cat a", f"Exit code 1\n{error}", failed=True)
    assert story(events_in(*refused, *failed)) == ["start None", "Bash failed 1", "end None"]


def backtest(events):
    test = Backtest()
    for time, event in sorted(timed(events), key=lambda each: each[0]):
        test.take(time, event)
    return test.report()


def test_a_backtest_promises_no_block_that_a_hook_could_not_make(events_in):
    missed = "<tool_use_error>File has not been read yet.</tool_use_error>"
    edits = [each for _ in range(3) for each in exchange("Edit", {"file_path": "a"}, missed, failed=True)]
    report = backtest(events_in(*edits, *exchange("Read", {}), *exchange("Edit", {"file_path": "a"})))
    assert (report.failures, report.blocked.calls) == (3, 0)


@pytest.mark.parametrize(
    ("tool", "blocks"), [("TaskCreate", 1), ("Skill", 1), ("LSP", 1), ("task_create", 0)]
)
def test_notes_and_look_ups_lift_no_block(events_in, tool, blocks):
    first, second = (bash("make", "Exit code 2\nno rule", failed=True) for _ in range(2))
    assert backtest(events_in(*first, *exchange(tool, {}), *second)).blocked.calls == blocks


def test_a_fork_gives_only_what_followed_it(events_in):
    ask, result = bash("make", "Exit code 2\nno rule", failed=True)
    copied = [{**ASK, "promptId": "p2", "turnPromptId": "p1"}, {**ask, "requestSessionId": "s0"}, result]
    own = [line("user", "Tag the release", promptId="p2", turnPromptId="p2"), *bash("git tag v1"), DONE]
    assert story(events_in(*copied, *own)) == ["start Tag the release", "Bash ok", "end True"]


SUB_AGENT = [line("user", "Look around"), *bash("ls a", "Exit code 2\nno a", failed=True), *bash("ls")]


@pytest.mark.parametrize(
    "carried",
    [
        lambda it: {**it, "parent_tool_use_id": "t1", "agent_id": "a7"},
        lambda it: {
            "type": "progress",
            "sessionId": "s1",
            "parentToolUseID": "t1",
            "data": {"type": "agent_progress", "agentId": "a7", "message": it},
        },
    ],
    ids=["stream", "progress"],
)
def test_a_sub_agent_is_the_same_run_in_its_callers_log_and_in_its_own(events_in, carried):
    ask, result = exchange("Task", {"prompt": "Look around"}, "Nothing there", id_="t1")
    events = events_in(ASK, ask, *map(carried, SUB_AGENT), result, DONE)
    own = events_in(
        *({**each, "agentId": "a7", "isSidechain": True} for each in [*SUB_AGENT, line("assistant", "None.")])
    )

    assert story(events) == ["start Build the shop", "Task ok", "end True"]
    assert story(events, "run/s1/a7") == ["start Look around", "Bash failed 2", "Bash ok", "end True"]
    assert [subject for subject, _ in itertools.groupby(each.subject for each in events)] == [
        "run/s1",
        "run/s1/a7",
    ]
    assert [each.type for each in own if each.id not in {event.id for event in events}] == [
        "agent_message_sent"
    ]
    assert own[0].subject == hook(agent_id="a7").subject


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


@pytest.mark.parametrize(("is_error", "end"), [(True, "end False"), (False, "end True")])
def test_headless_output_is_read_as_a_log(events_in, is_error, end):
    lines = [
        {"type": "system", "subtype": "hook_started"},
        {"type": "system", "subtype": "init", "cwd": "/srv/shop/.claude/worktrees/a", "tools": ["Bash"]},
        {"type": "system", "subtype": "permission_denied", "message": "Not allowed"},
        *({name: each[name] for name in ("type", "message")} for each in bash("make")),
        {"type": "result", "is_error": is_error},
    ]
    events = events_in(*({"session_id": "s1", **each} for each in lines))
    assert story(events) == ["start None", "Bash ok", end]
    assert (events[0].scope, events[0].payload.tools) == ("shop", ["Bash"])


def hook(**changes):
    return parse_hook(json.dumps({**samples.HOOK, **changes}).encode())


def test_a_hook_gives_the_same_event_as_the_log(events_in):
    logged = events_in(*samples.CLAUDE_LOG)[3]
    assert from_hook(hook()) == [msgspec.structs.replace(logged, timestamp=None)]


@pytest.mark.parametrize(
    ("changes", "types"),
    [
        ({"hook_event_name": "SessionStart"}, ["run_started"]),
        ({"hook_event_name": "SessionEnd"}, ["run_ended"]),
        (
            {"hook_event_name": "UserPromptSubmit", "prompt": "Go on"},
            ["run_started", "user_turn_started", "user_message_sent"],
        ),
        ({"hook_event_name": "PreToolUse"}, []),
        ({"hook_event_name": "Stop"}, ["run_ended"]),
        ({"hook_event_name": "SubagentStop", "agent_id": "a7", "agent_type": ""}, []),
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


@pytest.mark.parametrize(("tool", "ok"), [("mcp__db__query", False), ("Read", True)])
def test_only_an_mcp_tool_fails_by_returning_an_error(tool, ok):
    returned = [{"type": "text", "text": "Error: database is locked"}]
    assert (
        from_hook(hook(hook_event_name="PostToolUse", tool_name=tool, tool_response=returned))[0].payload.ok
        is ok
    )


def test_the_scope_follows_the_repository(tmp_path, monkeypatch):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=tmp_path, check=True)

    monkeypatch.setenv("HOME", str(tmp_path))
    git("init", "-q")
    git("init", "-q", "shop")
    git("-C", "shop", "commit", "-q", "--allow-empty", "-m", "a")
    git("-C", "shop", "worktree", "add", "-q", "../feature")
    git("clone", "-q", "--bare", "shop", "store.git")
    git("-C", "store.git", "worktree", "add", "-q", "../hotfix")
    scopes = {"shop/src": "shop", "feature/src": "shop", "hotfix": "store", "notes": "notes"}
    for folder in scopes:
        (tmp_path / folder).mkdir(exist_ok=True)

    assert {folder: repository_scope(PureWindowsPath(tmp_path / folder)) for folder in scopes} == scopes
    assert hook(cwd="/home/ann/shop/.claude/worktrees/a/src", transcript_path=None).scope == "shop"
