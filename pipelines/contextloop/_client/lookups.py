"""Finding out which records a render or a check draws on."""

from collections.abc import Iterable, Sequence

from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat
from contextloop._memory.view import View
from contextloop._wire.topics import Topic

Key = tuple[Topic, str]


class Lookups:
    """A `View` that notes each key asked for, found or not, and what `failing` was asked for."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.keys: set[Key] = set()
        self.since: int | None = None
        self.scopes: set[str | None] = set()

    def snapshot(self, subject: str) -> Snapshot | None:
        self.keys.add((Topic.EPISODIC, subject))
        return self._view.snapshot(subject)

    def semantic(self, key: str) -> Semantic | None:
        self.keys.add((Topic.SEMANTIC, key))
        return self._view.semantic(key)

    def playbook(self, key: str) -> Playbook | None:
        self.keys.add((Topic.PROCEDURAL, key))
        return self._view.playbook(key)

    def stats(self, subject: str) -> Sequence[Stat]:
        self.keys.add((Topic.STATS, subject))
        return self._view.stats(subject)

    def failing(self, since: int, scope: str | None) -> Iterable[Semantic]:
        self.since = since if self.since is None else min(since, self.since)
        self.scopes.add(scope)
        return self._view.failing(since, scope)
