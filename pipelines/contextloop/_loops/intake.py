"""Kafka's records as an agent's messages. One that cannot be read becomes a dead letter here."""

from collections.abc import Sequence
from typing import Any

from contextloop._engine import dedup
from contextloop._engine.batch import Record
from contextloop._engine.partition import Partition
from contextloop._errors import InvalidEvent
from contextloop._events.json_form import decode_event
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._record import MILLISECOND, Time
from contextloop._wire.codec import BadRecord
from contextloop._wire.framing import is_avro
from contextloop._wire.store import SchemaStore
from contextloop.pipeline._batches import Channel, Message, Route

_MOST_PARTS = 1 << 20
"""Each JSON value costs time, and only a compressed event can hold more of them than this."""
_ROUTES: dict[dedup.Route, Route] = {
    dedup.Route.DIRECT: "direct",
    dedup.Route.FORWARD: "forward",
    dedup.Route.BROADCAST: "broadcast",
}


class EventIntake:
    """Anyone may write to `events`, as Avro or JSON, so each event is validated and redacted."""

    def __init__(self, schemas: SchemaStore, redact: Sequence[str]) -> None:
        self._decode = schemas.reader(Event).decode
        self._validate = Validator(redact).validate

    def read(self, partition: Partition, records: list[Record]) -> list[Message[Any]]:
        """A stage at a time over the whole batch, which keeps each stage's code in the processor's cache."""
        decoded, messages = [], []
        for record in records:
            try:
                decoded.append((record, self._event(record)))
            except (BadRecord, InvalidEvent) as error:
                partition.dead_letter(record, str(error))
        for record, event in decoded:
            try:
                event = self._validate(event)
            except InvalidEvent as error:
                partition.dead_letter(record, str(error))
                continue
            # This is the end of the broker's millisecond, so a producer's finer time is not rounded down.
            appended = Time((record.timestamp + 1) * MILLISECOND - 1)
            route = _ROUTES[dedup.route_of(record)] if record.headers else "direct"
            version = partition.version_base + record.offset
            messages.append(Message(event, appended, version, route, record.key, record))
        return messages

    def _event(self, record: Record) -> Event:
        value, headers = record.value, record.headers or None
        if not value:
            raise BadRecord("the record has no value; expected an event as Avro or JSON")
        if len(value) > _MOST_PARTS and sum(map(value.count, (b",", b"[", b"{"))) > _MOST_PARTS:
            raise BadRecord(f"it has over {_MOST_PARTS:,} commas and brackets; send a reference instead")
        return self._decode(value, headers) if is_avro(value, headers) else decode_event(value)


class ChannelIntake:
    """Reads a topic that only the loops write to, whose values need no validation."""

    def __init__(self, schemas: SchemaStore, channel: Channel) -> None:
        self._decode = schemas.reader(channel.record).decode
        self._guests = [
            (prefix.encode(), schemas.reader(cls).decode) for prefix, cls in channel.guests.items()
        ]

    def read(self, partition: Partition, records: list[Record]) -> list[Message[Any]]:
        messages = []
        for record in records:
            key = record.key or b""
            decode = next((each for prefix, each in self._guests if key.startswith(prefix)), self._decode)
            try:
                value = decode(record.value or b"")
            except BadRecord as error:
                partition.dead_letter(record, str(error))
                continue
            appended, version = Time(record.timestamp * MILLISECOND), partition.version_base + record.offset
            messages.append(Message(value, appended, version, key=key, stored=record))
        return messages
