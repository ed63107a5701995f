"""What a run that is held out may read: what happened and what people wrote, but nothing that was learned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from contextloop._events.types import NOTE
from contextloop._memory.episodic.arms import is_held_out
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._memory.keys import LESSON
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat
from contextloop._memory.view import View


def view_for(view: View, subject: str) -> View:
    """The view as this subject's arm allows it."""
    return _Unlearned(view, subject) if is_held_out(view.snapshot(subject)) else view


@dataclass(slots=True)
class _Unlearned:
    view: View
    reader: str

    def snapshot(self, subject: str) -> Snapshot | None:
        found = self.view.snapshot(subject)
        if found is None:
            return None
        return replace(found, recent=[each for each in found.recent if not self._teaches(subject, each)])

    def semantic(self, key: str) -> Semantic | None:
        return None

    def playbook(self, key: str) -> Playbook | None:
        found = None if key.startswith(LESSON) else self.view.playbook(key)
        return found if found is not None and found.kind == "written" else None

    def stats(self, subject: str) -> Sequence[Stat]:
        return self.view.stats(subject)

    def failing(self, since: int, scope: str | None) -> Iterable[Semantic]:
        return ()

    def _teaches(self, subject: str, entry: Entry) -> bool:
        """Another run's notes reach a shared subject, and so do its blocks, whose reasons quote fixes."""
        return (entry.blocked or entry.type == NOTE) and (entry.origin or subject) != self.reader
