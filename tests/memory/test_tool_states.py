import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop._advice.reports import tool_rows
from contextloop._memory import keys
from contextloop._memory.semantic import states, tools
from contextloop._record import DAY, HOUR, MINUTE, SECOND
from tests.support.scene import Scene
from tests.support.strategies import seeded

DOWN, DENIED, SLOW = "503 Service Unavailable", "401 Unauthorized", "429 Too Many Requests"
MISSING = "order not found"


class Tool(Scene):
    def calls(self, count, error=None, every=SECOND, ago=0):
        """Each call is another run's. Returns the time of the first."""
        times = []
        for _ in range(count):
            self.now += every
            self.call(f"run/{self.now}", "t", error=error, ago=ago)
            times.append(self.now - ago)
        return times[0]

    @property
    def record(self):
        return self.view.semantic(keys.tool_key("t", None))

    @property
    def state(self):
        return states.state_of(self.record.stats, self.now)

    def row(self, window=None):
        return tool_rows([self.record], self.now, window)[0]


@pytest.fixture
def tool():
    return Tool()


@pytest.mark.parametrize(
    ("error", "live", "later", "words"),
    [
        (DOWN, "down", "last seen down", "unavailable"),
        (DENIED, "denied", "last seen failing", "unauthorized"),
        (SLOW, "degraded", "last seen failing", "too many"),
        (MISSING, "failing", "last seen failing", "not found"),
    ],
)
@pytest.mark.parametrize("count", [6, 130])
def test_trouble_has_its_state_its_start_and_its_error(tool, error, live, later, words, count):
    for _ in range(20):
        tool.calls(1, "no such customer")
        tool.calls(3)
    began = tool.calls(count, error)
    assert tool.record.summary.startswith(f"t is {live}: ")
    for name in (live, later):
        assert (tool.state.name, tool.state.since) == (name, began)
        assert words in tool.row().error.template.lower()
        assert tool.row().health != "healthy"
        tool.now += 6 * MINUTE


def test_denials_are_no_outage_to_the_guard(tool):
    tool.calls(60, DENIED)
    assert (tool.state.name, tools.health(tool.record.stats, tool.now)) == ("denied", "healthy")


def test_an_outage_lasts_until_a_call_ends_it(tool):
    began = tool.calls(5, DOWN, every=MINUTE)
    for _ in range(12):
        tool.now += MINUTE
        assert (tool.state.name, tool.state.since) == ("last seen down", began)
    tool.calls(1, DOWN)
    assert (tool.state.name, tool.state.since) == ("last seen down", began)
    tool.calls(5, DOWN)
    tool.emit("run_started", "run/new")
    assert "DOWN t since 14:01: " in tool.text("run/new")
    recovered = tool.calls(130)
    assert tool.state[:3] == ("healthy", recovered, None)
    tool.now += HOUR
    assert tool.state[:2] == ("idle", tool.now - HOUR)


def test_a_tool_whose_last_call_worked_was_not_last_seen_failing(tool):
    tool.calls(30, DOWN)
    tool.calls(2)
    assert tool.state.name == "degraded"
    tool.now += HOUR
    assert tool.state.name == "idle"


def test_an_old_log_shows_all_its_calls_and_claims_no_health(tool):
    tool.calls(30, MISSING, ago=3 * DAY)
    tool.calls(120, ago=3 * DAY)
    row = tool.row()
    assert (row.state, row.window, row.calls, row.failures) == ("idle", "all", 150, 30)
    assert row.errors[0].template == MISSING
    assert tool.row("24h").calls == 0
    tool.calls(1)
    assert (tool.row().window, tool.row().calls) == ("24h", 1)


def test_a_record_from_the_first_release_claims_no_total(tool):
    tool.calls(120, ago=3 * DAY)
    stats = tool.record.stats
    stats.total = stats.last_state = stats.since = None
    tool.calls(1, ago=3 * DAY)
    assert (tool.row().window, tool.row().calls) == ("last100", 100)


@seeded
@given(
    st.lists(
        st.tuples(
            st.integers(1, 6),
            st.sampled_from([None, DOWN, DENIED, SLOW, MISSING]),
            st.integers(0, 7 * MINUTE),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_a_state_agrees_with_the_guard_and_with_the_figures(spells):
    tool = Tool()
    for count, error, pause in spells:
        tool.calls(count, error)
        tool.now += pause
        state, stats = tool.state, tool.record.stats
        assert (state.name == "down") == (tools.health(stats, tool.now) == "down")
        assert (state.error is None) == (state.name in ("healthy", "idle"))
        assert state.since <= state.last_call
        if state.name == "healthy":
            assert tool.row("5m").failures < tool.row("5m").calls
