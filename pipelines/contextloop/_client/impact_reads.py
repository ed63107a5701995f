"""Reads the arms of a holdout and the guard's log, from a mirror or through a gateway."""

from typing import cast

from contextloop._advice.guard_log import LogRow, log_rows, ruled_runs
from contextloop._advice.impact import Comparison, Grouping, comparisons
from contextloop._client.transport import Transport
from contextloop._memory import keys
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.view import View


def read_impact(transport: Transport, scope: str | None, days: int, by: Grouping) -> list[Comparison]:
    return comparisons(_rows(transport, keys.cohorts_key(None), scope), transport.now(), days, by)


def read_guard_log(
    transport: Transport, subject: str | None, scope: str | None, owner: str | None, limit: int
) -> list[LogRow]:
    subjects = [subject] if subject else ruled_runs(_rows(transport, keys.ruled_key(None), scope), limit)
    # A transport can serve as the view, because the log looks up nothing but snapshots.
    return log_rows(cast(View, transport), subjects, owner, limit)


def _rows(transport: Transport, prefix: str, scope: str | None) -> list[Playbook]:
    """The rows of one scope, or of all. A key made with no scope is a prefix of that key in every scope."""
    return [row for row in transport.playbooks_under(prefix) if not scope or row.scope == scope]
