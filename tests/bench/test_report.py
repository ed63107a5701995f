import pytest
from click.testing import CliRunner

from bench.agents.__main__ import main
from bench.agents.records import SCRIPTED, Call, Record, Seat, save
from bench.agents.report import report, wilson


def run(arm, calls, *, task="a", kind="known", stage="after", success=True, model="m", told="", pair=None):
    made = [Call("sql", {}, number > 0, "", told=told * (number == 0)) for number in range(calls)]
    return Record(
        Seat(arm, stage, 1, model=model), task, kind, "", [], told, made, success=success, pair=pair
    )


def rows(text):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:-2]]
    return {(kind, arm): rest for kind, arm, *rest in cells}


def test_the_command_prints_each_figure_with_its_sample_and_interval(tmp_path):
    for each in (run("nothing", 4), run("nothing", 8, task="b", success=False)):
        save(each, tmp_path)
    for each in (run("contextloop", 2, told="a b"), run("contextloop", 4, task="b", told="a b")):
        save(each, tmp_path)

    text = CliRunner().invoke(main, ["report", str(tmp_path)]).output

    table = rows(text)
    assert table["known", "nothing"][:3] == ["2 of 2 tasks", "50% (9% to 91%)", "6.00 (4.00 to 8.00)"]
    assert table["known", "contextloop"][3:5] == ["0.50 (0.50 to 0.50)", "1.00 (1.00 to 1.00)"]
    assert table["known", "contextloop"][5:] == ["5 (5 to 5)", "2 (2 to 2)"]
    assert text.endswith("Models: m.\n")


def test_the_plays_of_the_history_are_every_row_s_baseline_unless_a_script_made_them():
    runs = [
        run("nothing", 3, stage="before"),
        run("nothing", 9, stage="before", model=SCRIPTED),
        run("nothing", 5, stage="before", kind="neighbour", task="paid_card", pair="paid"),
        run("transcript", 2, kind="near", task="paid_bank", pair="paid"),
        run("nothing", 4, stage="before", kind="changed"),
        run("transcript", 6, kind="changed"),
        run("transcript", 1, stage="later", kind="changed"),
    ]
    assert {row: (cells[2][:4], cells[3][:4]) for row, cells in rows(report(runs)).items()} == {
        ("known", "nothing"): ("3.00", ""),
        ("near", "nothing"): ("5.00", ""),
        ("near", "transcript"): ("2.00", "0.40"),
        ("changed", "nothing"): ("4.00", ""),
        ("changed", "transcript"): ("6.00", "1.50"),
        ("changed, later", "transcript"): ("1.00", "0.25"),
    }


def test_arms_are_compared_only_on_tasks_that_both_played():
    table = rows(report([run("nothing", 4), run("nothing", 20, task="b"), run("transcript", 2)]))
    assert table["known", "transcript"][3].startswith("0.50")
    assert rows(report([run("nothing", 0), run("transcript", 2)]))["known", "transcript"][3] == ""


def test_the_interval_of_a_share_is_wilson_s():
    assert wilson(8, 10) == pytest.approx((0.490, 0.943), abs=0.001)
