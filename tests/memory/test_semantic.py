import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop._events.json_form import parse_event
from contextloop._events.validation import Validator
from contextloop._memory import keys, slow
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory
from contextloop._memory.observations import Observation
from contextloop._memory.semantic import tools, windows
from contextloop._memory.table import DictTable
from contextloop._record import DAY, HOUR, MINUTE
from contextloop._wire import codec
from tests.support.scene import START, Scene
from tests.support.strategies import seeded

DOWN = "503 Service Unavailable"


@pytest.fixture
def scene():
    return Scene()


def stats(scene, tool="t", scope=None):
    return scene.view.semantic(keys.tool_key(tool, scope)).stats


def test_windows_go_by_event_time(scene):
    for ago in (0, 3 * MINUTE, 30 * MINUTE, 5 * HOUR, 3 * DAY):
        scene.call("run/1", "t", error="no", ago=ago)
    assert {window.name: window.calls for window in stats(scene).windows} == {
        "1m": 1,
        "5m": 2,
        "1h": 3,
        "24h": 4,
        "last100": 5,
    }
    assert windows.window(stats(scene), "24h", scene.now + 2 * DAY).calls == 0


def test_a_call_about_others_counts_once_and_scopes_stay_apart(scene):
    scene.call("run/1", "t", about=["a", "b"])
    scene.emit("run_started", "run/2", scope="eu")
    scene.call("run/2", "t")
    assert len(stats(scene).samples) == len(stats(scene, scope="eu").samples) == 1


def test_latency_quantiles_are_within_12_percent(scene):
    for duration in range(1, 201):
        scene.call("run/1", "t", duration_ms=duration)
    window = windows.window(stats(scene), "1m", scene.now)
    assert (window.p50_ms, window.p95_ms, window.p99_ms) == pytest.approx((100, 190, 198), rel=0.12)


@pytest.mark.parametrize(
    ("runs", "error", "ago", "health"),
    [
        (6, DOWN, 0, "down"),
        (1, DOWN, 0, "degraded"),
        (6, "not found", 0, "healthy"),
        (6, DOWN, HOUR, "healthy"),
    ],
)
def test_only_live_unavailability_across_runs_is_an_outage(scene, runs, error, ago, health):
    for number in range(6):
        scene.call(f"run/{number % runs}", "t", error=error, ago=ago)
    assert tools.health(stats(scene), scene.now) == health


def test_a_dependency_gathers_the_calls_of_its_tools(scene):
    for tool in ("charge", "refund"):
        scene.emit("tool_call", "run/1", {"tool": tool, "ok": True, "dependency": "bank"})
    assert len(scene.view.semantic(keys.dependency_key("bank", None)).stats.samples) == 2


def test_an_intent_learns_its_chains_and_failures_from_the_last_100_runs(scene):
    for number in range(130):
        run, good = f"run/{number}", number % 4 > 0
        scene.emit("run_started", run, {"intent": "refund"})
        scene.call(run, "find")
        scene.call(run, "pay", error=None if good else "declined")
        scene.emit("run_ended", run, {"ok": good})
    summary = scene.view.semantic("intent/refund").summary
    assert summary == "Last 100 refund runs: 75 succeeded; 75 by find > pay; pay failed in 25."


@seeded
@given(st.lists(st.tuples(st.integers(0, 2 * DAY), st.booleans(), st.booleans()), min_size=1, max_size=150))
def test_counts_do_not_depend_on_where_checkpoints_fall(calls):
    fast = FastMemory(DictTable[Snapshot](), DictTable[Ownership]())
    semantic = DictTable()
    memory = slow.SlowMemory(semantic, DictTable())
    for index, (ago, ok, checkpoint) in enumerate(calls):
        form = {
            "type": "tool_call",
            "subject": "a",
            "timestamp": START - ago,
            "payload": {"tool": "t", "ok": ok},
        }
        fast.apply(Validator().validate(parse_event(form)), "a", START, index)
        if checkpoint or index == len(calls) - 1:
            for observation in fast.observations.drain():
                memory.apply(codec.decode(Observation, codec.encode(observation)), START, index)
            memory.summarise()
    result = semantic.get("tool/t").stats
    day = windows.window(result, "24h", START)
    live = [ok for ago, ok, _ in calls if ago <= DAY]
    assert (day.calls, day.failures) == (len(live), live.count(False))
    assert [sample.time for sample in result.samples] == sorted(START - ago for ago, _, _ in calls)[-100:]
