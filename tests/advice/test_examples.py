"""What a run is told before its first call."""

import pytest

from contextloop._memory import keys
from contextloop._memory.lessons import shelves
from contextloop._memory.lessons.caps import SHELVES
from tests.support.lessons import (
    BAD_DUE,
    INVOICE,
    TOOLS,
    invoice,
    learn_invoice,
    play,
    record,
    sh,
    sql,
    told,
)

DAY = 86_400


def worked(client, *calls, **options):
    lines = told(client, *calls, **options)
    return [line.partition("runs): ")[2] for line in lines if line.startswith("WORKED")]


def test_a_new_run_is_told_the_call_that_worked_and_the_trap_weeks_later(client):
    learn_invoice(client, times=3)
    client.advance(40 * DAY)
    assert told(client, goal="Bill customer c-77 500 cents by April 2", tools=TOOLS) == [
        f'WORKED for "{INVOICE}" (3 of 3 runs): '
        'create_invoice(amount=1200, customer="c-410", due="10.03.2027")',
        f'FIX "{BAD_DUE}": due "2027-03-10" -> "10.03.2027" (3/3)',
    ]
    client.advance(21 * DAY)
    assert told(client, goal=INVOICE, tools=TOOLS) == []


def test_another_goal_gets_only_the_traps_of_its_tools_and_other_tools_get_silence(client):
    learn_invoice(client)
    (trap,) = told(client, goal="Tidy the backlog", tools=TOOLS)
    assert trap.startswith("FIX") and trap.endswith("in create_invoice")
    assert told(client, tools=["create_invoice"]) == [trap]
    assert told(client, goal=INVOICE, tools=["send_mail"]) == []
    assert told(client, goal="Tidy the backlog") == []
    assert told(client, goal=INVOICE, tools=TOOLS, scope="another") == []


def test_an_intent_finds_examples_with_or_without_goals(client):
    play(client, ("refund", {"order": 7}), intent="refund")
    play(client, ("unlock", {"user": "kim"}), intent="access", goal="Kim is shut out")
    assert worked(client, intent="refund") == ["refund(order=7)"]
    assert worked(client, intent="access") == ['unlock(user="kim")']


def test_the_nearest_goal_comes_first(client):
    for site, zone in ("marketing", "zm"), ("shop", "zs"):
        play(client, sh(f"cdn purge {zone}"), goal=f"Purge the cache of the {site} site")
    assert worked(client, goal="Please purge the shop site's cache")[0] == 'bash(command="cdn purge zs")'


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (
            [sh("ls"), sh("cat README.md"), sh("ship --help; ls docs"), sh("ship eu"), sh("git status")],
            ["ship eu"],
        ),
        ([sql("SHOW TABLES"), sql("SELECT * FROM t LIMIT 3"), sql("SELECT sum(n) FROM t")], ["sum(n)"]),
        ([sql("SELECT sum(n) FROM t"), ("final_answer", {"answer": 4})], ["sum(n)"]),
        ([sql("SELECT sum(n) FROM t"), ("send_mail", {"text": "4"})], ["sum(n)", "send_mail"]),
        (
            [("get_host", {}), ("drain", {}), ("think", {}), ("reboot", {}), ("get_host", {})],
            ["drain", "reboot"],
        ),
        ([sh("make", "error: no"), sh("make || true"), sh("make CC=cc")], ["CC=cc"]),
    ],
)
def test_an_example_keeps_the_work_and_not_the_looking_around(client, calls, expected):
    play(client, *calls, goal="Do the weekly chores")
    steps = worked(client, goal="Do the weekly chores")[0].split(" then ")
    assert len(steps) == len(expected) and all(map(str.__contains__, steps, expected)), steps


def test_a_read_that_found_the_id_for_a_write_is_part_of_the_work(client):
    with client.run(goal="Close the account of Kim") as run:
        run.record("get_plan", {}, ok=True, result="plan-2")
        run.record("find_user", {"name": "Kim"}, ok=True, result='{"id": "u-8812"}')
        run.record("close_account", {"id": "u-8812"}, ok=True)
    assert worked(client, goal="Close Lee's account") == [
        'find_user(name="Kim") then close_account(id="u-8812")'
    ]


@pytest.mark.parametrize("ok", [False, None])
def test_a_run_that_did_not_end_well_is_no_example(client, ok):
    play(client, invoice(), goal=INVOICE, ok=ok)
    assert worked(client, goal=INVOICE) == []


def test_an_example_that_stops_working_loses_its_place(client):
    learn_invoice(client, times=20)
    play(client, invoice(error=BAD_DUE), goal=INVOICE, ok=False)
    assert "(5 of 6 runs)" in told(client, goal=INVOICE)[0]
    play(client, invoice(error=BAD_DUE), goal=INVOICE, ok=False)
    assert told(client, goal=INVOICE, tools=TOOLS) == []


def test_a_new_way_replaces_the_old_at_once(client):
    learn_invoice(client, times=20)
    play(client, invoice(error=BAD_DUE), invoice("20270310"), goal=INVOICE)
    example, trap = told(client, goal=INVOICE, tools=TOOLS)
    assert example.endswith('due="20270310")') and trap.endswith('"10.03.2027" -> "20270310" (1/1)')


def test_an_example_is_not_shown_once_it_is_done_or_has_just_failed(client):
    learn_invoice(client)
    assert worked(client, ("wiki_read", {"page": "x"}), goal=INVOICE)
    assert not worked(client, invoice("11.03.2027"), goal=INVOICE)
    assert not worked(client, invoice(error=BAD_DUE), goal=INVOICE)


def test_each_goal_of_one_run_is_an_example_of_its_own(client):
    for goal, tool in ("Rotate the keys", "rotate"), ("Renew the certificate", "renew"):
        record(client.run("chat", goal=goal), (tool, {})).end()
    assert worked(client, goal="renew our certificate") == ["renew()"]


def test_a_note_reaches_later_runs_at_once_but_not_its_writer(client):
    writer = client.run(goal=INVOICE, tools=TOOLS)
    writer.note("create_invoice takes cents,\nnever euros.")
    line = 'NOTE from an earlier run: "create_invoice takes cents, never euros."'
    assert told(client, goal="Send an invoice") == told(client, tools=["create_invoice"]) == [line]
    assert told(client, goal="Reboot the server", tools=["reboot"]) == []
    assert "NOTE" not in writer.context().text


def test_oversize_goals_notes_and_calls_are_cut(client):
    goal = "Archive the ledgers " + "é" * 100_000
    with client.run(goal=goal) as run:
        run.record("archive", {"what": "x" * 100_000}, ok=True)
        run.note("ledgers " * 100_000)
    context = client.run(goal=goal).context(budget=1000)
    assert "WORKED" in context.text and "NOTE" in context.text and len(context.text) < 1_200


def test_examples_are_capped_and_a_much_used_one_stays(client, monkeypatch):
    monkeypatch.setattr(shelves, "SLOTS", 4)
    learn_invoice(client, times=3)
    for number in range(300):
        word = "".join("bcdfghjklm"[int(digit)] for digit in f"{number:04}")
        play(client, ("visit", {"place": word}), goal=f"See {word}")
    rows = client._transport._pipeline.playbooks.scan(f"{keys.LESSON}cases/")
    assert len(rows) == 4 * SHELVES + 1
    assert worked(client, goal=INVOICE) and worked(client, goal=f"See {word}")[0] == f'visit(place="{word}")'
