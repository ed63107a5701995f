"""The fast loop's agent: events in; snapshots, forwarded copies and observations out.

It passes on the events that the user's app asks for, and runs none of that app's code.
"""

from collections import deque
from collections.abc import Collection, Iterator
from typing import assert_never

from msgspec.structs import replace

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event, Forget
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic.fold import event_time
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory, read_calls, targets
from contextloop._memory.observations import Observation
from contextloop._memory.stats.app_records import KEY_PREFIX, AppEvent, app_event
from contextloop._record import Time
from contextloop._wire.codec import BadRecord
from contextloop.pipeline._batches import Channel, Message, Partition


class FastAgent:
    """Takes validated events. `app_types` are the types of those that go to the app, besides `forget`."""

    def __init__(
        self, partition: Partition, memory: FastMemory, sink: Channel, app_types: Collection[str]
    ) -> None:
        self._partition = partition
        self._memory = memory
        self._sink = sink
        self._app_types = app_types

    def fold(self, batch: list[Message[Event]]) -> None:
        # Reading all the calls first keeps that code in the processor's cache.
        calls = read_calls([message.value for message in batch])
        for message, call in zip(batch, calls, strict=True):
            try:
                self._route(message, call)
            except (BadRecord, InvalidEvent) as error:
                self._partition.dead_letter(message, str(error))

    def end_batch(self) -> None:
        """A snapshot is complete after each event."""

    def drain(self) -> Iterator[tuple[str, Observation]]:
        return ((each.key, each) for each in self._memory.observations.drain())

    def expire(self, key: str, row: Snapshot | Ownership, now: Time, version: int) -> None:
        match row:
            case Snapshot():
                if row.expires is not None and row.expires <= now:
                    self._memory.expire(key, now, version)
            case Ownership():
                self._memory.expire_ownership(key, now)
            case _:
                assert_never(row)

    def _route(self, message: Message[Event], call: Call | None) -> None:
        """Apply the event to its targets here, and forward it to the rest. A refusal changes nothing."""
        event, partition = message.value, self._partition
        if event.type == "incident" and message.route == "direct":
            event = self._memory.as_addressed(event)
        if isinstance(event.payload, Forget):
            self._forget(message)
        elif message.route != "direct":
            self._apply(message, event, self._target_of_copy(message), call)
        elif not event.about and partition.home(event.subject) == partition.number:
            self._apply(message, event, event.subject, call)
        else:
            subjects, copy = targets(event), self._memory.as_copied(event)
            away = [subject for subject in subjects if partition.home(subject) != partition.number]
            packed = (
                partition.pack(replace(copy, timestamp=event_time(event, message.appended))) if away else b""
            )
            for subject in subjects:
                if subject not in away:
                    self._apply(message, event if subject == event.subject else copy, subject, call)
            if away:  # This comes last, since a copy cannot be taken back if the fold fails.
                partition.forward(message, away, packed)

    def _apply(self, message: Message[Event], event: Event, subject: str, call: Call | None) -> None:
        """The app gets an event once: when its own subject takes it, and not if it is a repeat."""
        snapshot = self._memory.apply(event, subject, message.appended, message.version, call)
        if event.type in self._app_types and snapshot is not None and subject == event.subject:
            self._tell_app(self._partition.number, app_event(event, snapshot, message.appended))

    def _forget(self, message: Message[Event]) -> None:
        """Erase here at once, so that the subject's next event is kept, and have every partition follow."""
        event, appended, partition = message.value, message.appended, self._partition
        is_broadcast = message.route == "broadcast"
        first = Event(event.type, event.subject, event.payload, timestamp=event_time(event, appended))
        if not is_broadcast:
            first = self._memory.as_timed(first, appended)
        queue = deque([first])
        while queue:
            event = queue.popleft()
            if event is not first or not is_broadcast:
                partition.broadcast(event.subject, event)
                # Each slow partition must have it before a later event can be regrouped to there.
                for number in range(partition.count):
                    self._tell_app(number, app_event(event, None, appended))
            else:
                # The worker that began it may be of a release that tells no app. A repeat is harmless.
                self._tell_app(partition.number, app_event(event, None, appended))
            queue += self._memory.forget(event, appended, message.version)

    def _tell_app(self, number: int, item: AppEvent) -> None:
        """The slow partition of a number is home to the same subjects as the fast one."""
        self._partition.send(self._sink, number, KEY_PREFIX + item.event.subject, item)

    def _target_of_copy(self, message: Message[Event]) -> str:
        for subject in targets(message.value):
            if subject.encode() == message.key and self._partition.home(subject) == self._partition.number:
                return subject
        raise BadRecord(
            "it is marked as a forwarded copy, but its key is not a target of it on this partition"
        )
