"""What the loops store for an app, apart from what it publishes."""

from typing import Annotated

from msgspec.structs import replace

from contextloop._events.types import Event
from contextloop._memory.episodic.fold import event_time
from contextloop._memory.episodic.ownership import owner_of
from contextloop._memory.episodic.records import Snapshot
from contextloop._record import Record, Time

KEY_PREFIX = "app/"
"""How the key of an `AppEvent` starts, which tells it from an observation in the topic that they share."""


class Delivery(Record):
    """An agent that has yet to see an event."""

    agent: Annotated[str, "The agent's name."]
    key: Annotated[str | None, "The key that its stream gave the event; null if not worked out yet."]


class AppEvent(Record):
    """An event on its way to an app's agents, or a `forget` on its way to the app's tables."""

    shares_topic = True

    event: Annotated[Event, "The event, with the owner and scope that it inherits."]
    appended: Annotated[Time, "When Kafka stored the event. Lateness and expiry are judged by this clock."]
    deliveries: Annotated[list[Delivery], "Who is to see it; if empty, every agent of its type."] = []

    @property
    def time(self) -> Time:
        return event_time(self.event, self.appended)


class AppRow(Record):
    """A row of an app's table, or of the runtime's own bookkeeping."""

    expires: Annotated[Time | None, "When it is dropped; null for never."]
    value: Annotated[bytes, "The value, as MessagePack."] = b""


def app_event(event: Event, snapshot: Snapshot | None, appended: Time) -> AppEvent:
    """`snapshot` is that of the event's subject, with the event folded in. A `forget` has none."""
    if snapshot is not None:
        event = replace(event, owner=event.owner or owner_of(snapshot), scope=snapshot.scope)
    return AppEvent(event, appended)
