"""Lists too long for memory, in SQLite. A table holds only what finds and orders a row.

Each statement takes and gives all its rows as one JSON text. SQLite gives up Python's lock for every row
that crosses over, and a busy gateway is slow to hand it back.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from contextloop._gateway.console.paging import Place, Wanted
from contextloop._memory.keys import digest

_FEW = 10_000
"""Up to this many rows are quicker to look up one by one than to find by walking the table."""
_TRIGRAMS = 16
_WILDCARD = re.compile(r"[*?\[]")
_REST = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_SETTINGS = """
PRAGMA page_size = 16384; PRAGMA cache_size = -8192; PRAGMA locking_mode = exclusive;
PRAGMA journal_mode = memory; PRAGMA synchronous = off; PRAGMA temp_store = memory; PRAGMA secure_delete = on
"""


@dataclass(frozen=True)
class Table:
    """Besides its `columns`, it has `key`, `subject` and `text`. Each of `indexes` is a list of columns."""

    name: str
    columns: Sequence[str]
    indexes: Sequence[str]


class Condition(NamedTuple):
    """SQL with a `?` for each value. One that `scans` has to read whole rows."""

    sql: str
    values: Sequence[Any] = ()
    scans: bool = True


class Found(NamedTuple):
    """The place and subject of each row of a page, and the number of rows in all and before the cursor."""

    rows: list[tuple[Place, str]]
    total: int
    earlier: int


@functools.lru_cache(maxsize=4096)
def tag(kind: str, name: str) -> str:
    """Stands in a `tags` column for one of a row's many values. It can match no other tag's middle."""
    return f"#{digest(kind, name).hex()[:12]}"


def tagged(kind: str, names: Iterable[str]) -> Condition:
    """The row has any of these."""
    patterns = [f"*{tag(kind, name)}*" for name in names]
    return Condition(" OR ".join(["tags GLOB ?"] * len(patterns)) or "0", patterns)


def one_of(column: str, values: Iterable[object]) -> Condition:
    return Condition(f"{column} IN (SELECT value FROM json_each(?))", [_json(list(values))])


class Database:
    """It starts empty, and leaves no file behind. One thread may use it at a time."""

    def __init__(self, path: Path, tables: Iterable[Table]) -> None:
        self._path = path
        path.unlink(missing_ok=True)
        self._db = apsw.Connection(str(path))
        self._db.execute(_SETTINGS).fetchall()
        for table in tables:
            name, columns = table.name, _columns(table)
            self._db.execute(f"""
                CREATE TABLE {name} (id INTEGER PRIMARY KEY, {columns}, UNIQUE (key));
                CREATE TEMP TABLE new_{name} ({columns}, PRIMARY KEY (key));
                CREATE VIRTUAL TABLE words_{name} USING fts5 (
                    text, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')""")
            for number, index in enumerate(table.indexes):
                self._db.execute(f"CREATE INDEX {name}_{number} ON {name} ({index})")

    def close(self) -> None:
        self._db.close()
        self._path.unlink(missing_ok=True)

    def replace(self, table: Table, subjects: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
        """Make these the only rows of these subjects. A row whose text is the same costs no trigrams."""
        name, columns, run = table.name, _columns(table), self._db.execute
        picked = ", ".join(f"value ->> '{column}'" for column in columns.split(", "))
        outdated = f"""FROM {name} AS old WHERE subject IN (SELECT value FROM json_each(?))
            AND text IS NOT (SELECT text FROM new_{name} WHERE key = old.key)"""
        updates = ", ".join(f"{column} = excluded.{column}" for column in table.columns)
        whose = [_json(subjects)]
        with self._db:
            run(f"REPLACE INTO new_{name} SELECT {picked} FROM json_each(?)", [_json(rows)])
            # FTS5 writes a new segment whenever a row's id is below the one before.
            forget = f"INSERT INTO words_{name} (words_{name}, rowid, text) SELECT 'delete', id, text"
            run(f"{forget} {outdated} ORDER BY id", whose)
            run(f"DELETE {outdated}", whose)
            last = run(f"SELECT coalesce(max(id), 0) FROM {name}").get
            run(f"""INSERT INTO {name} ({columns}) SELECT * FROM new_{name} WHERE true
                ON CONFLICT (key) DO UPDATE SET {updates}""")
            run(f"INSERT INTO words_{name} (rowid, text) SELECT id, text FROM {name} WHERE id > ?", [last])
            run(f"DELETE FROM new_{name}")

    def counts(self, table: Table, column: str) -> dict[Any, int]:
        """How many rows have each value."""
        return dict(self._db.execute(f"SELECT {column}, count(*) FROM {table.name} GROUP BY 1"))

    def find(self, table: Table, conditions: Sequence[Condition], wanted: Wanted, column: str) -> Found:
        """The page of the rows that meet every condition, in the order of `column`."""
        conditions = [*conditions, *self._search(table, wanted.words)]
        cursor, scans = wanted.cursor, any(each.scans for each in conditions)
        where, values = _all(conditions)
        place = cursor.place if cursor else ()
        is_earlier = f"({column}, key) {cursor.earlier} (?, ?)" if cursor else "0"
        ids = "json_group_array(id)" if scans else "NULL"
        counting = f"SELECT count(*), total({is_earlier}), {ids} FROM {table.name} WHERE {where}"
        total, earlier, matching = self._db.execute(counting, [*place, *values]).get
        if scans and total <= _FEW:
            conditions = [_with_id(matching)]
        goes_back = bool(cursor and cursor.goes_back)
        if cursor:
            side = cursor.earlier if goes_back else _REST[cursor.earlier]
            conditions.append(Condition(f"({column}, key) {side} (?, ?)", place))
        where, values = _all(conditions)
        way = "DESC" if wanted.descends != goes_back else "ASC"
        listing = f"""SELECT json_group_array(json_array(json_array(value, key), subject)) FROM (
            SELECT {column} AS value, key, subject FROM {table.name} WHERE {where}
            ORDER BY {column} {way}, key {way} LIMIT ?)"""
        rows = _decode_rows(self._db.execute(listing, [*values, wanted.limit]).get)
        return Found(sorted(rows, reverse=wanted.descends), total, int(earlier))

    def _search(self, table: Table, words: Sequence[str]) -> list[Condition]:
        """Trigrams narrow a search down if they are rare. Short words and common ones walk the table."""
        patterns = ["*" + _WILDCARD.sub(r"[\g<0>]", word) + "*" for word in words]
        conditions = [Condition("text GLOB ?", [pattern]) for pattern in patterns]
        trigrams = list(dict.fromkeys(word[at : at + 3] for word in words for at in range(len(word) - 2)))
        if not trigrams:
            return conditions
        spread = trigrams[:: -(len(trigrams) // _TRIGRAMS + 1)]
        query = " ".join('"' + each.replace('"', '""') + '"' for each in spread)
        sql = f"""SELECT count(*), json_group_array(id) FROM (
            SELECT rowid AS id FROM words_{table.name}(?) LIMIT ?)"""
        count, ids = self._db.execute(sql, [query, _FEW + 1]).get
        return [_with_id(ids), *conditions] if count <= _FEW else conditions


_decode_rows = msgspec.json.Decoder(list[tuple[Place, str]]).decode


def _columns(table: Table) -> str:
    """The text is last, so that reading the others never has to step over it."""
    return ", ".join(("key", "subject", *table.columns, "text"))


def _with_id(ids: str) -> Condition:
    return Condition("id IN (SELECT value FROM json_each(?))", [ids])


def _all(conditions: Sequence[Condition]) -> tuple[str, list[Any]]:
    sql = " AND ".join(f"({each.sql})" for each in conditions) or "true"
    return sql, [value for each in conditions for value in each.values]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
