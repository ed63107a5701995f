"""The subjects in a run's context at one moment: what a decision rests on, and what would wake the run."""

from collections.abc import Collection, Iterator
from typing import Any, cast

from contextloop._client.transport import Transport
from contextloop._controller.steps import Task
from contextloop._events.text import from_json
from contextloop._events.times import to_datetime
from contextloop._memory.context.related import Related, related_subjects
from contextloop._memory.episodic.records import Snapshot, TaskState
from contextloop._memory.episodic.state import holds, pending_tasks
from contextloop._memory.view import View

UNKNOWN_CALL = "call_outcome_unknown"
_OWN_EVENTS = ("run_started", "tool_call", UNKNOWN_CALL)


class DecisionInputs:
    """Anything whose name is in `volatile` neither voids a decision nor wakes the run."""

    def __init__(self, transport: Transport, subject: str, volatile: Collection[str]) -> None:
        self._transport, self._subject, self._volatile = transport, subject, volatile
        self._now = transport.now()
        # `related_subjects` looks up only snapshots.
        self._related = related_subjects(
            cast(View, transport), transport.snapshot(subject) or Snapshot(subject)
        )

    def again(self) -> "DecisionInputs":
        return DecisionInputs(self._transport, self._subject, self._volatile)

    def subjects(self) -> list[str]:
        """Those whose change could matter, including any that are named and hold nothing yet."""
        run = self._related[0].snapshot.run
        linked = [link.target for each in self._related for link in each.snapshot.links]
        return [self._subject, *((*run.about, *run.reads) if run else ()), *linked]

    def facts(self) -> dict[str, dict[str, Any]]:
        facts: dict[str, dict[str, Any]] = {subject: {} for subject in self.subjects()}
        for each in self._related:
            facts[each.snapshot.subject] = {name: from_json(value) for name, value in self._facts(each)}
        return facts

    def task(self) -> Task | None:
        """The first task of all the queues that the run may write to."""
        run = self._related[0].snapshot.run
        writable = {self._subject, *(run.about if run else ())}
        tasks = [
            (each.snapshot.subject, task)
            for each in self._related
            if each.snapshot.subject in writable
            for task in each.visible(pending_tasks(each.snapshot))
        ]
        if not tasks:
            return None
        subject, first = min(tasks, key=lambda pair: _urgency(pair[1]))
        return Task(
            subject, first.name, first.priority, None if first.due is None else to_datetime(first.due)
        )

    def change(self) -> str | None:
        """Names something that a decision may have rested on and that is different now."""
        changed = self._basis() ^ self.again()._basis()
        return min((f"`{name}` of {subject}" for subject, name, _ in changed), default=None)

    def has_news(self, now: "DecisionInputs") -> bool:
        """Whether anyone else has sent an event, other than a log line, or the run has been forgotten."""
        forgotten = now._related[0].snapshot.run is None and self._related[0].snapshot.run is not None
        return forgotten or not now._events() <= self._events()

    def _basis(self) -> set[tuple[str, str | None, object]]:
        basis: set[tuple[str, str | None, object]] = set()
        if task := self.task():
            basis.add((task.subject, task.name, "first task"))
        for each in self._related:
            snapshot = each.snapshot
            items: list[tuple[str | None, object]] = [
                *self._facts(each),
                *((link.relation, link.target) for link in each.visible(snapshot.links) if not link.removed),
                *((open_.kind, open_.id) for open_ in each.visible(snapshot.incidents) if not open_.resolved),
                *((change.kind, change.time) for change in each.visible(snapshot.changes)[-1:]),
                *((message.type, message.time) for message in each.visible(snapshot.messages)[-1:]),
            ]
            basis.update((snapshot.subject, name, value) for name, value in items)
        return {item for item in basis if item[1] not in self._volatile}

    def _events(self) -> set[tuple[object, ...]]:
        return {
            (each.snapshot.subject, entry.time, entry.type, entry.name, entry.text)
            for each in self._related
            for entry in each.visible(each.snapshot.recent)
            if (entry.name or entry.type) not in self._volatile
            and not (
                each.snapshot.subject == self._subject and entry.type in _OWN_EVENTS and not entry.origin
            )
        }

    def _facts(self, each: Related) -> Iterator[tuple[str, str]]:
        for fact in each.visible(each.snapshot.facts):
            if fact.value is not None and holds(fact, self._now):
                yield fact.name, fact.value


def _urgency(task: TaskState) -> tuple[float, bool, int, int]:
    return -task.priority, task.due is None, task.due or 0, task.time
