"""The stored index: vectors in sqlite-vec and words in FTS5, in one SQLite database.

It only ever points at passages. What a hit says is read from the memories at the time of the search.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import sqlite_vec

from contextloop._errors import InvalidSetting
from contextloop._events.text import to_json
from contextloop._recall.hits import EVERY_OWNER, Search
from contextloop._recall.passages import Passage

FORMAT = 1
"""Raise this with any change to the tables, or to how text becomes a vector."""

_TABLES = """
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, source TEXT, digest BLOB, kind TEXT, owner TEXT, scope TEXT,
    UNIQUE (source, digest)
);
CREATE VIRTUAL TABLE vectors USING vec0(vector float[{dimensions}] distance_metric=cosine, chunk_size=256);
CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61 remove_diacritics 2');
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
CREATE TABLE made_with (model TEXT);
PRAGMA user_version = {format};
"""
# Deleted text must leave the disk: freed pages are zeroed, and the journal is emptied at each commit.
_PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON;
BEGIN EXCLUSIVE; COMMIT;
"""
_VISIBLE = f"""
    kind IN (SELECT value FROM json_each(:kinds))
    AND (owner IS NULL OR owner = :owner OR :owner = '{EVERY_OWNER}')
    AND (scope IS NULL OR scope = :scope OR :scope IS NULL)
"""
_NEAREST = f"""
SELECT rowid FROM vectors
WHERE vector MATCH :vector AND k = :count AND rowid IN (SELECT id FROM passages WHERE {_VISIBLE})
"""
_MATCHING = f"""
SELECT id, -rank FROM words CROSS JOIN passages ON id = words.rowid
WHERE words MATCH :terms AND {_VISIBLE} ORDER BY rank, id LIMIT :count
"""
_DESCRIBE = """
SELECT source, digest, 1 - vec_distance_cosine(vector, :vector) FROM passages, vectors
WHERE id = :id AND vectors.rowid = :id
"""
_MAX_TERMS = 64


class Candidate(NamedTuple):
    """A passage that may answer a search.

    `similarity` is the cosine, `keywords` the BM25 score, and `exact` says that it holds every word.
    """

    source: str
    digest: bytes
    similarity: float
    keywords: float
    exact: bool


class Index:
    """Passages by source: the snapshot or playbook that they came from. Not safe across threads."""

    def __init__(self, path: Path | None, model: str, dimensions: int) -> None:
        """Open the index, or start it afresh if it is damaged or has another format or model."""
        try:
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
            self._db = _connect(path)
            if not self._is_usable(model):
                self._create(model, dimensions)
        except apsw.BusyError:
            self._db.close()
            raise InvalidSetting(
                f"the recall index {path} is in use; give each client a directory of its own"
            ) from None
        except (OSError, apsw.Error) as error:
            raise InvalidSetting(
                f"could not open the recall index {path}: {error}; choose a directory that can be written"
            ) from error

    def close(self) -> None:
        self._db.close()

    def sources(self) -> list[str]:
        return [source for (source,) in self._rows("SELECT DISTINCT source FROM passages")]

    def digests(self, source: str) -> set[bytes]:
        return {digest for (digest,) in self._rows("SELECT digest FROM passages WHERE source = ?", (source,))}

    def update(
        self, removed: Iterable[tuple[str, bytes]], added: Iterable[tuple[str, Passage, bytes]]
    ) -> None:
        """In one transaction, remove passages by source and digest, and add others with their vectors."""
        with self._db:
            for key in removed:
                for row in self._rows(
                    "DELETE FROM passages WHERE source = ? AND digest = ? RETURNING id", key
                ):
                    self._rows("DELETE FROM vectors WHERE rowid = ?", row)
                    self._rows("DELETE FROM words WHERE rowid = ?", row)
            for source, passage, vector in added:
                values = (source, passage.digest, passage.kind, passage.owner, passage.scope)
                [(row_id,)] = self._rows(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", values
                )
                self._rows("INSERT INTO vectors (rowid, vector) VALUES (?, ?)", (row_id, vector))
                self._rows("INSERT INTO words (rowid, text) VALUES (?, ?)", (row_id, passage.words))

    def candidates(self, search: Search, vector: bytes, count: int) -> list[Candidate]:
        """Of the passages that the search may see, the `count` nearest and the `count` best by keywords."""
        given = {
            "kinds": to_json(search.kinds),
            "owner": search.owner,
            "scope": search.scope,
            "vector": vector,
            "count": count,
        }
        # Quoted, a word is never read as an operator of FTS5.
        terms = [f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", search.query.lower()))][:_MAX_TERMS]
        keywords, exact = (
            dict(self._rows(_MATCHING, given | {"terms": joint.join(terms)})) if terms else {}
            for joint in (" OR ", " AND ")
        )
        found = []
        for row_id in sorted({*keywords, *exact, *(row_id for (row_id,) in self._rows(_NEAREST, given))}):
            [(source, digest, similarity)] = self._rows(_DESCRIBE, {"id": row_id, "vector": vector})
            score = keywords.get(row_id) or exact.get(row_id, 0.0)
            found.append(Candidate(source, digest, similarity, score, row_id in exact))
        return found

    def _is_usable(self, model: str) -> bool:
        try:
            self._rows(_PRAGMAS)
            return (
                self._rows("PRAGMA user_version") == [(FORMAT,)]
                and self._rows("SELECT model FROM made_with") == [(model,)]
                and self._rows("PRAGMA quick_check") == [("ok",)]
            )
        except (apsw.NotADBError, apsw.CorruptError, apsw.SQLError):
            return False

    def _create(self, model: str, dimensions: int) -> None:
        # SQLite's own way to empty a database, which works on a damaged one too.
        self._db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
        self._rows("VACUUM")
        self._db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
        self._rows(_PRAGMAS)
        with self._db:
            self._rows(_TABLES.format(dimensions=dimensions, format=FORMAT))
            self._rows("INSERT INTO made_with VALUES (?)", (model,))

    def _rows(self, sql: str, bindings: Any = None) -> list[Any]:
        return self._db.execute(sql, bindings).fetchall()


def _connect(path: Path | None) -> apsw.Connection:
    """This is APSW's SQLite, because Python's own is often built unable to load an extension."""
    db = apsw.Connection(str(path or ":memory:"))
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.enable_load_extension(False)
    return db
