"""A real SQLite database, in memory."""

import sqlite3
import time
from collections.abc import Sequence
from typing import Any

from bench.agents.tools import TEXT, Result, Tool, parameters

_ROWS = 100
_SECONDS = 5


class Database:
    def __init__(self, schema: str, tables: dict[str, Sequence[tuple[Any, ...]]]) -> None:
        self.connection = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.connection.executescript(schema)
        for table, rows in tables.items():
            self.connection.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        # With no attached database, no statement can reach a file.
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2**20)
        self._deadline = float("inf")
        self.connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 100_000)

    def tool(self) -> Tool:
        description = "Run one statement on the company's SQLite database."
        return Tool("sql", description, parameters({"query": TEXT}), self._run)

    def rows(self, query: str) -> list[tuple[Any, ...]] | None:
        """What a check reads. None if the agent has left the query unanswerable."""
        self._deadline = time.monotonic() + _SECONDS
        try:
            return self.connection.execute(query).fetchall()
        except sqlite3.Error:
            return None

    def _run(self, query: str) -> Result:
        self._deadline = time.monotonic() + _SECONDS
        try:
            cursor = self.connection.execute(query)
            rows = cursor.fetchmany(_ROWS + 1)
        except sqlite3.Error as error:
            return Result(False, str(error), type(error).__name__)
        if cursor.description is None:
            return Result(True, f"rows changed: {max(cursor.rowcount, 0)}")
        lines = [[column[0] for column in cursor.description], *rows[:_ROWS]]
        text = "\n".join("|".join("NULL" if cell is None else str(cell) for cell in line) for line in lines)
        return Result(True, text + ("\n[cut]" if len(rows) > _ROWS else ""))
