"""The console's paging and index, with no gateway around them."""

import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from contextloop._gateway.console import index, tables
from contextloop._gateway.console.paging import Wanted, folded, page_of, searchable
from contextloop._gateway.console.subjects import RUNS, SUBJECTS
from contextloop._gateway.console.tables import Database, Table
from contextloop._gateway.refusals import Refusal
from contextloop._memory.episodic.records import RunState, Snapshot
from tests.support.kafka import wait_until

TABLE = Table("things", ["size"], ["subject", "size, key"])
SORTS = {"size": lambda row: row.size}
LETTERS = 'abAß"*[?%\\é返\0 '


@dataclass
class Thing:
    key: str
    size: int
    words: str

    def text(self):
        return searchable(self.words)

    def stored(self):
        return {"key": self.key, "subject": self.key, "size": self.size, "text": self.text()}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Straße", "STRASSE"),
        ("İSTANBUL", "istanbul"),
        ("KIRMIZI", "k\u0131rm\u0131z\u0131"),
        ("e\u0301", "É"),
        ("λόγος", "ΓΟΣ"),
    ],
)
def test_letter_case_and_composition_do_not_count(text, query):
    assert folded(query) in searchable(text)


@pytest.mark.parametrize("few", [3, 1_000])
def test_sqlite_and_memory_give_the_same_complete_pages_as_rows_come_and_go(tmp_path, monkeypatch, few):
    monkeypatch.setattr(tables, "_FEW", few)
    dice, things, database = random.Random(few), {}, Database(tmp_path / "index", [TABLE])

    def page(query, sort, cursor):
        wanted = Wanted.parse(query, sort, 4, cursor or "", SORTS)
        found = database.find(TABLE, [], wanted, "size")
        places = [place for place, _ in found.rows]
        stored = wanted.page([things[key] for _, key in places], places, found.total, found.earlier)
        assert stored == page_of(things.values(), wanted, SORTS)
        return stored

    cursors = {"size": [None], "-size": [None]}
    for _ in range(60):
        changed = [f"t{number}" for number in dice.sample(range(40), 8)]
        for key in changed:
            old = things.pop(key, None)
            words = old.words if old and dice.random() < 0.5 else "".join(dice.choices(LETTERS, k=12))
            if dice.random() < 0.8:
                things[key] = Thing(key, dice.randrange(5), words)
        database.replace(TABLE, changed, [things[key].stored() for key in changed if key in things])
        sort, start = dice.choice(list(cursors)), dice.randrange(10)
        query = dice.choice(list(things.values())).words[start : start + dice.randrange(6)].upper()
        pages = [page(query, sort, None)]
        while pages[-1].next:
            pages.append(page(query, sort, pages[-1].next))
            assert page(query, sort, pages[-1].previous).rows == pages[-2].rows
        matching = [
            each for each in things.values() if all(word in each.text() for word in folded(query).split())
        ]
        matching.sort(key=lambda each: (each.size, each.key), reverse=sort == "-size")
        assert matching and [row for each in pages for row in each.rows] == matching
        cursors[sort] += [pages[-1].here, pages[-1].previous, pages[0].next]
        outdated = page(query, sort, dice.choice(cursors[sort]))
        assert outdated.rows == matching[outdated.offset :][: len(outdated.rows)]
        assert outdated.rows or page(query, sort, outdated.previous or outdated.next).rows
    database.close()
    assert list(tmp_path.iterdir()) == []


def test_a_cursor_of_another_sort_or_list_is_refused():
    things = [Thing("a", 1, "x")]
    cursor = page_of(things, Wanted.parse("", "size", 1, "", SORTS), SORTS).here
    with pytest.raises(Refusal, match="cursor"):
        Wanted.parse("", "-size", 1, cursor, SORTS)
    with pytest.raises(Refusal, match="cursor"):
        page_of(things, Wanted.parse("", "size", 1, cursor, SORTS), {"size": lambda row: row.words})


def test_a_backlog_is_taken_in_with_no_request_and_a_forgotten_goal_leaves_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "BATCH", 10)
    snapshots = {
        f"run/{number}": Snapshot(
            f"run/{number}", earliest=1, updated=1, run=RunState(1, goal=f"goal{number}.")
        )
        for number in range(35)
    }
    path = tmp_path / "index"
    path.write_bytes(b"what a gateway that was killed has left")
    kept = index.Index(path, [SUBJECTS], SimpleNamespace(snapshot=snapshots.get), lambda: 2)

    def search(query):
        return kept.page(RUNS, [], Wanted.parse(query, "name", 50, "", RUNS.sorts))

    for subject in snapshots:
        kept.note(subject)
    wait_until(lambda: all(b"goal%d." % number in path.read_bytes() for number in range(35)), "the backlog")
    assert (search("GOAL").total, search("").indexing) == (35, 0)
    snapshots["run/7"].run.goal = None
    assert search("goal7.").rows == [], "It is not shown even before the index has heard."
    kept.note("run/7", urgent=True)
    assert search("goal7.").total == 0
    assert b"goal7." not in path.read_bytes()
    kept.close()
