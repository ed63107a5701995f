"""What `import` and `backtest` make of their arguments, and what they say of them."""

import json

import pytest
from click.testing import CliRunner

from contextloop._cli.logs import Logs
from contextloop._cli.main import main
from tests.sources import samples
from tests.sources.agent_samples import ATIF, recorded


def test_share_is_set_on_the_events_that_have_none(tmp_path):
    events = [{"type": "note", "subject": "a"}, {"type": "note", "subject": "a", "share": "common"}]
    (tmp_path / "in").write_text(json.dumps(events))
    assert [event.share for event in Logs([str(tmp_path) + "/in"], share="values").events()] == [
        "values",
        "common",
    ]


@pytest.fixture
def backtest(tmp_path, monkeypatch):
    """The exit status, the number of calls and the lines on standard error, after writing these files."""
    monkeypatch.chdir(tmp_path)

    def backtest(files, *paths):
        for name, lines in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(
                lines if isinstance(lines, str) else "\n".join(map(json.dumps, lines))
            )
        result = CliRunner().invoke(main, ["backtest", "--json", *(paths or files)], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)["calls"], result.stderr.splitlines()

    return backtest


def test_each_format_is_named_with_what_was_left_out(backtest):
    files = {
        "a": recorded("gemini_cli.jsonl"),
        "b": samples.CHAT,
        "c": [{"role": "user", "content": "Hello"}],
    }
    assert backtest(files) == (
        0,
        8,
        [
            "Read Gemini CLI: 1 file, 6 tool calls.",
            "Read OpenAI chat messages: 2 files, 2 tool calls.",
            "Left out: commands whose outcome never came (1).",
            "No tool call was found in c.",
        ],
    )


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"content": [{"type": "toolCall", "name": "f"}]}, "toolCall"),
        ({"content": "", "toolRequests": [{"name": "f"}]}, "toolRequests"),
    ],
)
def test_calls_that_were_not_understood_are_a_problem(backtest, fields, kind):
    status, calls, said = backtest({"a": [*samples.CHAT, {"role": "assistant", **fields}]})
    assert (status, calls, said[0]) == (1, 2, f"a: has tool calls that were not understood: 1 of type {kind}")


@pytest.mark.parametrize("lines", ["name,age\n" * 500, [{"name": "Ann"}] * 500], ids=["csv", "json"])
def test_an_unknown_format_gets_a_few_lines_and_the_known_ones(backtest, lines):
    status, _, (*problems, more, known) = backtest({"a": lines})
    assert (status, len(problems), more) == (1, 3, "... and 497 more")
    assert known.startswith("The known formats are Claude Code, Codex CLI, Gemini CLI, ")


def test_a_named_file_is_read_to_its_end_however_badly_it_starts(backtest):
    status, calls, said = backtest({"a": [*[{"name": "Ann"}] * 500, *samples.CHAT]})
    assert (status, calls, said[20]) == (1, 2, "... and 480 more")


def test_a_folder_gives_every_log_under_it_and_names_the_other_files(backtest):
    call = samples.exchange("toolu_9", "Read", {}, "text", 0)
    files = {
        "logs/shop/s1.jsonl": samples.CLAUDE_LOG,
        "logs/shop/s1/subagents/agent-a7.jsonl": [{**line, "agentId": "a7"} for line in call],
        "logs/shop/s1/subagents/agent-a7.meta.json": [{"agentType": "Explore"}],
        "logs/shop/s1/tool-results/a.txt": samples.CHAT,
        "logs/shop/memory/MEMORY.md": '# Notes\n{"type": "object"}\n',
        "logs/gemini/logs.json": [[{"sessionId": "s2", "messageId": 0, "type": "user", "message": "Go"}]],
    }
    status, calls, (read, *_, passed) = backtest(files, "logs")
    assert (status, calls, read) == (0, 3, "Read Claude Code: 2 files, 3 tool calls.")
    assert passed == (
        "Passed over, as in no known format: "
        "logs/gemini/logs.json, logs/shop/memory/MEMORY.md, logs/shop/s1/subagents/agent-a7.meta.json."
    )


def test_a_damaged_log_in_a_folder_is_a_problem(backtest):
    files = {"logs/a.json": json.dumps(ATIF, indent=1)[:-30], "logs/b": samples.CHAT}
    status, calls, said = backtest(files, "logs")
    assert (status, calls, said[0].startswith("logs/a.json:")) == (1, 2, True)


def test_a_folder_with_no_log_is_a_problem(backtest):
    status, _, said = backtest({"logs/notes.txt": "Hello"}, "logs")
    assert (status, said[0]) == (1, "logs: holds no file in a known format")
    assert said[-1].startswith("The known formats are")


@pytest.mark.parametrize("name", ["{}.json", "event-{:05}-0a1b-2c3d.json"])
def test_a_conversation_saved_as_a_file_an_event_is_one_run(backtest, name):
    files = {
        f"c1/events/{name.format(n)}": [event] for n, event in enumerate(recorded("openhands_sdk.jsonl"))
    }
    assert backtest(files, "c1") == (0, 6, ["Read OpenHands: 1 file, 6 tool calls."])
