"""How much a snapshot holds, and for how long."""

from contextloop._record import DAY

CAPS = {
    "recent": 100,
    "actions": 32,
    "messages": 5,
    "logs": 12,
    "facts": 100,
    "links": 32,
    "tasks": 32,
    "changes": 100,
    "incidents": 1_000,
    "failures": 16,
    "recoveries": 6,
    "rules": 64,
    "rulings": 20,
    "work": 10,
    "readings": 8,
}
"""Every list of items in a snapshot, with the most that it holds.

Actions, changes and incidents reach far back because a backfill delivers them out of step with each other.
"""
LAST_ACTIONS = 5
"""The actions that a context shows. A run keeps no more, since only a subject with incidents needs them."""
FACT_CHARS = 12_000
"""The most text that a subject's facts hold together."""
RESOLVED_INCIDENTS = 100
SHOWN_INCIDENTS = 8
"""How many of a subject's open incidents a context spells out, and how many of its resolved ones."""
MESSAGE_CHARS = 500
NOTE_CHARS = 500
IDS_SEEN = 256
"""How many of a subject's latest event ids are kept, to drop repeats."""
RUN_IDLE = 7 * DAY
SUBJECT_IDLE = 30 * DAY
"""How long a run's snapshot, and any other's, outlives its last event."""
