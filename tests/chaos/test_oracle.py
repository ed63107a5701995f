"""The oracle notices each kind of damage, including those that leave a count right."""

import pytest

from tests.chaos import oracle
from tests.chaos.load import Ledger


def broken(check, *arguments):
    findings = oracle.Findings()
    check(findings, *arguments)
    return {name for name, found in vars(findings).items() if found}


def snapshot(serials):
    return {"subject": "a", "events": len(serials), "recent": [{"text": f"n={n}"} for n in serials[-100:]]}


def ledger_of(*streams):
    return Ledger(serials={"a": dict(enumerate(streams))})


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        ([1, 2, 3, 4], set()),
        ([4, 1, 2, 3], set()),
        ([1, 3, 4], {"lost"}),
        ([1, 2, 2, 3, 4], {"repeated"}),
        ([1, 1, 3, 4], {"lost", "repeated"}),
        ([1, 9, 3, 4], {"lost", "repeated"}),
        ([2, 1, 3, 4], {"reordered"}),
    ],
)
def test_a_whole_history(held, expected):
    assert broken(oracle.check_snapshots, ledger_of([1, 2, 3], [4]), [snapshot(held)]) == expected


def test_a_history_that_is_longer_than_the_snapshot():
    sent = list(range(300))
    histories = {(): sent, ("lost",): sent[1:], ("repeated",): [0, *sent]}
    histories["reordered",] = [*sent[:-2], 299, 298]
    for expected, held in histories.items():
        assert broken(oracle.check_snapshots, ledger_of(sent), [snapshot(held)]) == set(expected)


def test_a_missing_snapshot():
    assert broken(oracle.check_snapshots, ledger_of([1]), []) == {"lost"}


@pytest.mark.parametrize(
    ("calls", "learned", "expected"), [(2, 1, set()), (3, 1, {"repeated"}), (2, 0, {"lost"})]
)
def test_tool_counts(calls, learned, expected):
    ledger = Ledger()
    for ok in (True, False):
        ledger.note([], 0, 0, {"tool": "t", "ok": ok})
    semantic = {"stats": {"name": "t", "hours": [{"calls": calls, "failures": 1}]}}
    playbook = {"name": "t", "occurrences": learned}
    assert broken(oracle.check_tools, ledger, [semantic], [playbook]) == expected


@pytest.mark.parametrize(
    ("count", "total", "shown", "expected"),
    [(2, 7, "2", set()), (2, 6, "2", {"lost"}), (3, 7, "2", {"repeated"}), (2, 7, "1", {"lost"})],
)
def test_the_apps_numbers(count, total, shown, expected):
    ledger = Ledger()
    for serial in (3, 4):
        ledger.note([], 0, serial, {"tool": "t", "ok": True})
    stat = {"subject": "tool/t", "text": "", "buckets": [{"count": count, "total": total}]}
    line = {"subject": "tool/t", "text": shown, "buckets": []}
    assert broken(oracle.check_app, ledger, [stat, line]) == expected


def test_dead_letters():
    letters = [{"partition": 0, "offset": 5}] * 2
    ledger = Ledger(malformed=[(0, 5), (1, 5)])
    assert broken(oracle.check_dead_letters, ledger, letters) == {"lost", "repeated"}


@pytest.mark.parametrize("rows", [{}, {"a": b"old"}, {"a": b"new", "b": b"extra"}])
def test_a_view_that_differs(rows):
    assert broken(oracle.check_view, "a reader", {"topic": rows}, {"topic": {"a": b"new"}}) == {"diverged"}
