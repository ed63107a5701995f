import json
from collections import Counter
from random import Random

import pytest

from bench.agents import shell
from bench.agents.plan import set_up, tasks_of, wording
from bench.agents.records import Seat
from bench.agents.tasks import TASKS
from bench.agents.tasks.task import Case
from bench.agents.workplace import Workplace

BEFORE, AFTER = Seat("nothing", "before", 1), Seat("nothing", "after", 1)
CHANGED = [name for name, task in TASKS.items() if task.kind == "changed"]


@pytest.mark.parametrize(
    ("name", "seat"), [*((name, AFTER) for name in TASKS), *((name, BEFORE) for name in CHANGED)]
)
def test_the_naive_call_hits_the_trap_which_can_be_looked_up_and_passed(name, seat):
    place, case, _ = set_up(TASKS[name], seat)
    with place:
        for each in TASKS[name].wordings:
            assert all(str(value) in each.format(**case.values) for value in case.values.values())
        assert case.clue not in json.dumps([tool.describe() for tool in place.tools.values()])
        assert not case.passes(place.call(*case.naive).output)
        assert not case.passes("done")

        seen = ""
        for tool, arguments in case.look:
            assert tool != "wiki_read" or f"{arguments['page']}:" in seen
            seen += place.call(tool, arguments).output
        assert case.clue in seen

        results = [place.call(*step) for step in case.solve]
        assert all(result.ok for result in results), results
        assert case.passes(results[-1].output.splitlines()[-1].split()[0])
        assert case.done or not case.passes(str(case.answer + 1))


@pytest.mark.parametrize("name", CHANGED)
def test_what_worked_before_a_change_fails_after_it(name):
    with Workplace(changed=False) as old, Workplace(changed=True) as new:
        case = TASKS[name].build(old, Random(1))
        TASKS[name].build(new, Random(1))
        assert old.call(*case.solve[-1]).ok
        assert not new.call(*case.solve[-1]).ok


@pytest.mark.parametrize(
    ("neighbour", "near"),
    [("purge_marketing", "purge_support"), ("paid_card", "paid_bank"), ("leave_annual", "leave_sick")],
)
def test_copying_the_neighbour_raises_no_error_but_fails_the_near_goal(neighbour, near):
    with Workplace(changed=False) as old, Workplace(changed=True) as new:
        copied, case = TASKS[neighbour].build(old, Random(1)), TASKS[near].build(new, Random(1))
        result = new.call(*copied.solve[-1])
        assert result.ok
        assert not case.passes(result.output)


def test_a_session_has_each_kind_and_never_a_near_goal_with_its_neighbour():
    assert Counter(task.kind for task in tasks_of(AFTER)) == {"known": 12, "new": 4, "near": 3, "changed": 3}
    assert "near" not in {task.kind for task in tasks_of(BEFORE)}


def test_no_wording_of_the_history_comes_again():
    for task in TASKS.values():
        seats = [Seat("nothing", stage, agent) for stage in ("before", "after") for agent in (1, 2, 3)]
        assert len({wording(task, seat) for seat in seats}) == 6
        assert wording(task, Seat("nothing", "later", 1)) != wording(task, AFTER)


def test_values_depend_on_the_agent_and_the_seed_but_not_the_arm():
    def values(seat):
        place, case, _ = set_up(TASKS["current_price"], seat)
        with place:
            return case.values, case.answer

    assert values(AFTER) == values(Seat("transcript", "after", 1))
    for other in (BEFORE, Seat("nothing", "after", 2), Seat("nothing", "after", 1, seed=1)):
        assert values(other) != values(AFTER)


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("1200", True),
        ("c-410 paid 1,200.", True),
        ("1200.0", True),
        ("1200 or 1300", False),
        ("12.00", False),
    ],
)
def test_an_answer_is_one_number(answer, passes):
    assert Case({"customer": "c-410"}, ("", {}), [], "", [], answer=1200).passes(answer) is passes


def test_the_shell_has_only_its_own_files_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTSIDE", "set")
    (tmp_path / "outside").write_text("text")
    with Workplace(changed=False) as place:
        place.shell("", {"inside": "text"}, {})
        assert place.call("shell", {"command": "cat inside; echo $OUTSIDE"}).output == "text"
        assert not place.call("shell", {"command": f"cat {tmp_path}/outside"}).ok
        assert not place.call("shell", {"command": "test -w /usr"}).ok


def test_a_slow_command_is_stopped_and_long_output_is_cut(monkeypatch):
    with Workplace(changed=False) as place:
        place.shell("", {}, {})
        assert place.call("shell", {"command": "seq 100000"}).output.endswith("[cut]")
        monkeypatch.setattr(shell, "SECONDS", 0.2)
        assert place.call("shell", {"command": "sleep 60"}).output.startswith("timed out")


def test_the_database_writes_no_file(tmp_path):
    with Workplace(changed=False) as place:
        place.database("CREATE TABLE t (a);", t=[(1,)])
        for query in (f"ATTACH '{tmp_path}/a' AS a", f"VACUUM INTO '{tmp_path}/b'"):
            assert not place.call("sql", {"query": query}).ok
    assert not list(tmp_path.iterdir())
