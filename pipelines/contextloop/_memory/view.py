"""What a reader can look up. The client's mirror fits it, and so does `Pipeline`."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat


class View(Protocol):
    """The three memories and the statistics, by key. Whatever it returns must not be changed."""

    def snapshot(self, subject: str) -> Snapshot | None:
        """None if the subject is unknown or erased."""

    def semantic(self, key: str) -> Semantic | None: ...

    def playbook(self, key: str) -> Playbook | None: ...

    def stats(self, subject: str) -> Sequence[Stat]:
        """The records of the subject's statistics and lines, of every owner and scope."""

    def failing(self, since: int, scope: str | None) -> Iterable[Semantic]:
        """The scope's records whose `last_failure` is at `since` or later."""
