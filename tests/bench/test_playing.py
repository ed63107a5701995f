import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from bench.agents.arms import ContextLoop, Transcript
from bench.agents.driver import drive
from bench.agents.explorer import explore
from bench.agents.interface import playing
from bench.agents.loopback import serving
from bench.agents.plan import NoHistory, history_of, set_up, tasks_of
from bench.agents.records import Call, Record, Seat, load, save
from bench.agents.session import CALLS, Attempt, Session
from bench.agents.tasks import TASKS
from contextloop import Run

SEAT = Seat("nothing", "after", 1)


@contextmanager
def served(results, seat=SEAT, history=None):
    sessions = {1: Session(seat, results, history or results, ["changed"])}
    with playing(sessions) as address, httpx.Client(base_url=address, trust_env=False, timeout=60) as http:
        yield http


def cases():
    for task in tasks_of(SEAT):
        if task.kind == "changed":
            place, case, _ = set_up(task, SEAT)
            place.close()
            yield case


def test_an_agent_plays_to_the_end_and_each_run_is_saved_at_once(tmp_path):
    with served(tmp_path) as http:
        task = http.get("/1").json()
        for number, case in enumerate(cases(), 1):
            assert task.keys() == {"task", "goal", "tools"}
            assert task["task"] == f"{number} of 3"
            for tool, arguments in [case.naive, *case.solve] if number < 3 else []:
                assert http.post(f"/1/call/{tool}", json=arguments).json().keys() == {"ok", "output"}
            task = http.post("/1/finish", content=str(case.answer) if number < 3 else "no idea").json()
            assert len(load(SEAT.path(tmp_path))) == number
        assert task == {"done": True}
        assert http.post("/1/finish").status_code == 409

    runs = load(SEAT.path(tmp_path))
    assert [run.success for run in runs] == [True, True, False]
    assert [call.ok for call in runs[0].calls] == [False, True]


def test_a_session_goes_on_after_its_server_restarts(tmp_path):
    with served(tmp_path) as http:
        http.get("/1")
        second = http.post("/1/finish").json()
    with served(tmp_path) as http:
        assert http.get("/1").json() == second


def test_a_bad_request_is_refused_and_a_bad_call_counts_as_failed(tmp_path):
    with served(tmp_path) as http:
        http.get("/1")
        assert http.get("/2").status_code == http.get("/1/finish").status_code == 404
        assert http.post("/1/finish", headers={"Origin": "null"}).status_code == 403
        assert "not JSON" in http.post("/1/call/wiki_read", content="{").json()["error"]
        assert "'page' is a required" in http.post("/1/call/wiki_read").json()["output"]
        for _ in range(CALLS - 1):
            assert "no tool named" in http.post("/1/call/other").json()["output"]
        assert http.post("/1/call/other").status_code == 429
        http.post("/1/finish")
    assert [call.ok for call in load(SEAT.path(tmp_path))[0].calls] == [False] * CALLS


def test_the_history_lacks_new_tasks_and_a_later_run_also_has_the_first_after_the_change(history, tmp_path):
    after, later = Seat("transcript", "after", 1), Seat("transcript", "later", 1)
    runs = history_of(after, history, tmp_path)
    assert {run.kind for run in runs} == {"known", "neighbour", "changed"}
    assert all(run.success for run in runs)
    with pytest.raises(NoHistory, match="finish the stage `after`"):
        history_of(later, history, tmp_path)

    for task in tasks_of(later):
        save(explore(Attempt(task, after, runs)), tmp_path)
    [first] = [run for run in load(after.path(tmp_path)) if run.task == "file_costs"]
    second = Attempt(TASKS["file_costs"], later, history_of(later, history, tmp_path)).finish("")

    assert "GL-7ENG" in first.told and "OPX-K9" not in first.told
    assert "OPX-K9" in second.told


def test_a_missing_history_or_one_of_another_seed_is_refused(history, tmp_path):
    with pytest.raises(NoHistory, match="no runs"):
        history_of(Seat("transcript", "after", 1), tmp_path, tmp_path)
    with pytest.raises(NoHistory, match="seed 0, not 5"):
        history_of(Seat("transcript", "after", 1, seed=5), history, tmp_path)


def test_a_history_that_is_still_being_played_is_refused(history, tmp_path):
    for run in load(*history.iterdir())[:5]:
        save(run, tmp_path)
    with pytest.raises(NoHistory, match="has 5 of 22 tasks"):
        history_of(Seat("transcript", "after", 1), tmp_path, tmp_path)


def test_a_play_that_falls_into_every_trap_takes_under_120_requests(history):
    runs = load(*history.iterdir())
    assert 1 + sum(len(run.calls) + 1 for run in runs) < 120


def test_contextloop_learns_from_saved_plays_in_a_fresh_store(history):
    def told(runs):
        attempt = Attempt(TASKS["invoice"], Seat("contextloop", "after", 1), runs)
        attempt.call(*attempt.case.naive)
        return attempt.finish("").all_told

    advice = re.compile("^(FIX|WORKED) ", re.MULTILINE)
    assert advice.search(told(load(*history.iterdir()) * 3))
    assert not advice.search(told([]))


def test_a_task_with_no_transcript_gets_that_of_the_nearest_goal(history):
    runs = load(*history.iterdir())
    run = Record(SEAT, "purge_support", "near", "Purge a stale file from the support site's CDN cache", [])
    assert "cdn purge z4471" in Transcript(runs, run).first()


@pytest.mark.parametrize("arm", ["contextloop", "transcript"])
def test_each_arm_plays_through_the_interface_and_what_it_told_is_saved(arm, history, tmp_path):
    seat = Seat(arm, "after", 1)
    tool, arguments = next(cases()).naive
    with served(tmp_path, seat, history) as http:
        replies = [http.get("/1").json(), http.post(f"/1/call/{tool}", json=arguments).json()]
        http.post("/1/finish")
    [run] = load(seat.path(tmp_path))
    assert [run.told, run.calls[0].told] == [reply.get("context", "") for reply in replies]


def test_contextloop_tells_each_line_once_and_only_at_first_or_after_a_failure(monkeypatch):
    texts = iter(["a\nb", "b\nc"])
    monkeypatch.setattr(Run, "context", lambda run, budget: SimpleNamespace(text=next(texts)))
    arm = ContextLoop([], Record(SEAT, "task", "known", "A goal", ["sql"]))
    told = [arm.first(), arm.after(Call("sql", {}, True, "")), arm.after(Call("sql", {}, False, "no"))]
    arm.close()
    assert told == ["a\nb", "", "c"]


def test_the_driver_passes_on_a_model_s_calls_and_answers(tmp_path):
    script, requests = [], []
    for case in cases():
        [(tool, arguments)] = case.solve
        call = {
            "id": "c1",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        script += [{"role": "assistant", "tool_calls": [call]}, {"content": str(case.answer)}]

    def model(request):
        assert request.path == "/v1/chat/completions"
        requests.append(request.json())
        return {"choices": [{"message": script.pop(0)}]}

    with (
        served(tmp_path) as http,
        serving(model) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=60) as chat,
    ):
        assert len(list(drive(str(http.base_url.join("/1")), chat, "any", 100))) == 3

    assert [run.success for run in load(SEAT.path(tmp_path))] == [True] * 3
    assert json.loads(requests[1]["messages"][-1]["content"])["ok"]
    assert len(requests[2]["messages"]) == 2
