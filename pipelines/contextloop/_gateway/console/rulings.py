"""The guard's log, as the console lists it. Its reader is an operator, who sees every owner's text."""

from collections.abc import Iterator
from dataclasses import asdict

from contextloop._advice.guard_log import EVERYBODY, timed_rows
from contextloop._gateway.console.index import Entry, Listing
from contextloop._gateway.console.paging import searchable
from contextloop._gateway.console.tables import Table
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.view import View


def _entries(view: View, snapshot: Snapshot, _now: int) -> Iterator[Entry]:
    for time, row in timed_rows(view, snapshot.subject, EVERYBODY) if snapshot.rulings else ():
        key = digest(snapshot.subject, str(time), row.rule, row.tool, row.arguments or "").hex()
        text = searchable(row.subject, row.tool, row.rule, row.arguments, row.reason, row.scope)
        columns = {"time": time, "action": row.action, "tool": row.tool, "scope": row.scope}
        yield Entry(key, text, columns, (asdict(row) | {"key": key}).copy)


RULINGS = Listing(
    Table("rulings", ("time", "action", "tool", "scope"), ["subject", "time, key"]),
    _entries,
    {"time": "time"},
)
