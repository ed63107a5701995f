import json

from click.testing import CliRunner

from contextloop._cli.main import main


def call(run, tool, arguments, error=None, **envelope):
    payload = {"tool": tool, "arguments": arguments, "ok": error is None, "error": error}
    return {"type": "tool_call", "subject": f"run/{run}", "payload": payload, **envelope}


def fixed_run(run):
    order = {"order": run}
    failure = call(run, "refund", order, "[bold]closed\x1b[2J")
    return [failure, failure, call(run, "reopen", order), call(run, "refund", order)]


def backtest(tmp_path, *logs, options=("--json",)):
    paths = [tmp_path / f"{number}.jsonl" for number in range(len(logs))]
    for path, events in zip(paths, logs, strict=True):
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return CliRunner().invoke(main, ["backtest", *options, *map(str, paths)])


def report(tmp_path, *logs):
    result = backtest(tmp_path, *logs)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_it_predicts_before_it_learns(tmp_path):
    figures = report(tmp_path, fixed_run(1), fixed_run(2))
    assert (figures["runs"], figures["calls"], figures["failures"]) == (2, 8, 4)
    assert figures["blocked"] == {"calls": 2, "failed": 2, "succeeded": 0}
    assert figures["warned"]["calls"] == 0
    steps = figures["first_steps"]
    assert (steps["fixes"], steps["predicted"], steps["right"], steps["baseline_right"]) == (2, 1, 1, 1)
    assert figures["playbooks"][0]["advice"] == "fixed by reopen then retry 2/2"
    assert 0 < figures["sizes"]["context_tokens"] <= 2 * 500
    assert figures["sizes"]["transcript_tokens"] > 0


def test_a_block_of_a_call_that_succeeded_is_owned_up_to(tmp_path):
    figures = report(tmp_path, [call(1, "refund", {}, "closed"), call(1, "refund", {})])
    assert figures["blocked"] == {"calls": 1, "failed": 0, "succeeded": 1}


def test_files_are_merged_by_time_and_a_repeated_id_counts_once(tmp_path):
    def at(minute, error):
        return call(1, "refund", {}, error, id=str(minute), timestamp=f"2026-07-01T14:{minute:02}:00Z")

    figures = report(tmp_path, [at(30, None), at(1, "closed")], [at(0, "closed"), at(1, "closed")])
    assert figures["calls"] == 3
    assert figures["blocked"] == {"calls": 1, "failed": 1, "succeeded": 0}
    assert figures["warned"] == {"calls": 1, "failed": 0, "succeeded": 1}


def test_it_reads_a_transcript(tmp_path):
    messages = []
    for name in "ab":
        request = {"id": name, "type": "function", "function": {"name": "refund", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": "Trying.", "tool_calls": [request]})
        messages.append({"role": "tool", "tool_call_id": name, "content": "Error: closed"})
    assert report(tmp_path, [{"messages": messages}])["blocked"]["failed"] == 1


def test_the_table_shows_event_text_as_text(tmp_path):
    text = backtest(tmp_path, fixed_run(1), options=()).stdout
    assert "1 runs, 4 tool calls, 2 failed" in text
    assert "fixed by reopen then retry 1/1" in text
    assert "\x1b" not in text


def test_a_bad_line_is_named_and_the_rest_is_judged(tmp_path):
    result = backtest(tmp_path, [*fixed_run(1), {"type": "tool_call", "subject": "run/1", "payload": {}}])
    assert result.exit_code == 1
    assert "0.jsonl:5" in result.stderr
    assert json.loads(result.stdout)["calls"] == 4


def test_no_calls_and_no_file(tmp_path):
    assert "nothing to judge" in backtest(tmp_path, [], options=()).stdout
    missing = CliRunner().invoke(main, ["backtest", str(tmp_path / "missing")])
    assert (missing.exit_code, "cannot be read" in missing.stderr) == (1, True)
    assert CliRunner().invoke(main, ["backtest"]).exit_code == 2


def task(run, *calls):
    started = {"type": "run_started", "subject": f"run/{run}", "payload": {"goal": f"Invoice order {run}"}}
    return [started, *calls, {"type": "run_ended", "subject": f"run/{run}", "payload": {"ok": True}}]


def invoicing(run):
    looks = [call(run, "wiki_read", {"page": page}) for page in "ab"]
    failure = call(run, "invoice", {"due": f"2027-03-1{run}"}, "400 invalid_request: due")
    return task(run, looks[0], failure, looks[1], call(run, "invoice", {"due": f"1{run}.03.2027"}))


def test_it_counts_once_each_failure_and_look_up_that_an_earlier_run_had_paid_for(tmp_path):
    other = task(4, call(4, "wiki_read", {"page": "c"}), call(4, "invoice", {"free": True}))
    logs = invoicing(1), invoicing(2), invoicing(3), other
    savings = report(tmp_path, *logs)["savings"]
    assert (savings["failures"], savings["same_fix"], savings["look_ups"]) == (2, 2, 4)
    assert (savings["examples_shown"], savings["examples_right"]) == (3, 2)
    printed = backtest(tmp_path, *logs, options=("--share", "values")).stdout
    assert "paid for 2 of the failures (66.7%) and for 4 look-ups" in printed
    assert 'due "2027-03-12" -> "12.03.2027" (2/2)' in printed
