"""Reads the dead letters, and sends them again exactly once."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from confluent_kafka import KafkaException, Producer
from msgspec.structs import replace

from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import ORIGIN_HEADER, DeadLetter
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import MAX_EVENT_BYTES, MAX_RECORD_BYTES, SOURCES, Topic

_TIMEOUT = 30.0
_LETTERS_PER_TRANSACTION = 200


class Outcome(NamedTuple):
    origin: str
    refusal: str | None
    """Why it was not sent, or None if it was."""


def _headers(letter: DeadLetter) -> list[tuple[str, str | bytes | None]]:
    """With its origin header, the loop would drop the record as a repeat."""
    return [(header.name, header.value) for header in letter.headers if header.name != ORIGIN_HEADER]


class DeadLetters:
    def __init__(self, admin: TopicAdmin, store: SchemaStore) -> None:
        admin.require([Topic.DEAD_LETTERS])
        self._settings: Settings = admin.settings
        self._store = store

    def waiting(self, origins: Collection[str] = ()) -> Iterator[DeadLetter]:
        """Those that have not been sent again, oldest first; all of them, or only those of these origins."""
        # Two passes keep the original bytes, which may be large, out of memory.
        done = {(letter.origin, letter.time) for letter in self._read() if letter.resent}
        for letter in self._read():
            if (letter.origin, letter.time) not in done and (not origins or letter.origin in origins):
                done.add((letter.origin, letter.time))  # A bridge may write a letter twice.
                yield letter

    def resend(self, origins: Collection[str] = ()) -> list[Outcome]:
        """Put each waiting record back in its partition, in one transaction with the note that says so."""
        note_writer = self._store.writer(DeadLetter, Topic.DEAD_LETTERS)
        notes = self._settings.name(Topic.DEAD_LETTERS)
        outcomes = []
        try:
            producer = self._fence()
            for letter in self.waiting(origins):
                outcomes.append(Outcome(letter.origin, self._refusal(letter)))
                if outcomes[-1].refusal is None:
                    headers = _headers(letter)
                    producer.produce(
                        letter.topic, letter.value, letter.key, letter.partition, headers=headers
                    )
                    note = replace(letter, key=None, value=None, headers=[], resent=True)
                    producer.produce(notes, note_writer.encode(note), letter.origin)
                if len(outcomes) % _LETTERS_PER_TRANSACTION == 0:
                    producer.commit_transaction(_TIMEOUT)
                    producer.begin_transaction()
            producer.commit_transaction(_TIMEOUT)
        except KafkaException as error:
            raise Unavailable(
                f"could not send the dead letters again: {clients.describe(error)}; it is safe to try again"
            ) from None
        return outcomes

    def _fence(self) -> Producer:
        """A producer with an open transaction. Any resend that began earlier can no longer commit."""
        properties = {"message.max.bytes": MAX_RECORD_BYTES, "compression.type": "lz4"}
        producer = clients.producer(
            self._settings, {**properties, "transactional.id": self._settings.name("resend")}
        )
        producer.list_topics(self._settings.name(Topic.DEAD_LETTERS), _TIMEOUT)
        producer.init_transactions(_TIMEOUT)
        producer.begin_transaction()
        return producer

    def _refusal(self, letter: DeadLetter) -> str | None:
        if letter.topic not in map(self._settings.name, SOURCES.values()):
            return "it came through a bridge, from a source that others may read; send it there yourself"
        if letter.cut or len(letter.value or b"") + len(letter.key or b"") > MAX_EVENT_BYTES - 1024:
            return "it is too large; read it at its origin"
        return None

    def _read(self) -> Iterator[DeadLetter]:
        reader = self._store.reader(DeadLetter)
        for message in clients.read_topic(self._settings, Topic.DEAD_LETTERS, _TIMEOUT):
            try:
                yield reader.decode(message.value() or b"")
            except BadRecord:
                continue  # Not written by us, so it has no origin to go back to.
