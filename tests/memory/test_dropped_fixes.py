from hypothesis import given
from hypothesis import strategies as st

from contextloop._advice.reports import playbook_rows
from contextloop._memory.procedural import errors, fixes
from contextloop._memory.procedural.caps import FIXES_PER_PLAYBOOK, TALLIES
from contextloop._memory.procedural.records import Attempt, Playbook, Step
from tests.support.scene import START, Scene
from tests.support.strategies import seeded


def attempt(playbook, name, ok, times=1):
    fixes.learn(playbook, [Attempt(START, [Step(str(name), str(name))], ok)] * times)


def counts(playbook):
    return {fix.steps[0].tool: fixes.describe_counts(fix) for fix in playbook.fixes}


def test_a_dropped_fix_returns_with_its_counts():
    playbook = Playbook("error/x")
    attempt(playbook, "wait", False, 25)
    for number in range(FIXES_PER_PLAYBOOK):
        attempt(playbook, number, True)
    assert "wait" not in counts(playbook)
    attempt(playbook, "wait", False, 2)
    assert counts(playbook)["wait"] == "0/27"
    attempt(playbook, "wait", True)
    assert playbook.fixes[-1].steps[0].tool == "wait"


@seeded
@given(st.lists(st.tuples(st.integers(0, 24), st.booleans()), min_size=40, max_size=120))
def test_counts_are_true_whatever_was_dropped(attempts):
    playbook = Playbook("error/x")
    for name, ok in attempts:
        attempt(playbook, name, ok)
    for name, shown in counts(playbook).items():
        outcomes = [ok for each, ok in attempts if str(each) == name]
        assert shown == f"{sum(outcomes)}/{len(outcomes)}"


def test_counts_that_may_be_lost_are_marked():
    playbook = Playbook("error/x")
    for number in range(FIXES_PER_PLAYBOOK + TALLIES + 1):
        attempt(playbook, number, False)
    attempt(playbook, "late", True)
    assert len(playbook.tallies) == TALLIES
    assert errors.advise(playbook) == "fixed by late instead 1/1 lately"
    assert playbook_rows([playbook])[0].fixes[0].partial


def test_a_playbook_that_the_first_release_filled_is_marked():
    playbook = Playbook("error/x")
    for number in range(FIXES_PER_PLAYBOOK):
        attempt(playbook, number, True)
    playbook.attempts = 0
    attempt(playbook, "wait", False)
    assert set(counts(playbook).values()) == {"1/1 lately", "0/1 lately"}


def test_an_agent_is_told_that_counts_are_partial():
    scene = Scene()
    scene.emit("incident", "service/a", {"kind": "slow"})
    scene.call("run/1", "restart", about=["service/a"])
    scene.emit("incident", "service/a", {"kind": "slow", "status": "resolved"})
    scene.emit("incident", "service/a", {"kind": "slow"})
    scene.view.playbook("incident/slow").fixes[0].partial = True
    assert "Resolved slow after: restart 1/1 lately" in scene.text("service/a")
