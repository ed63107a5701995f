"""One connection's reading for a mirror: which partitions it follows, and from which offsets.

A lean mirror follows only the partitions of the snapshots that its subjects live on. Every few seconds it
moves its bookmark to the ends of the others. So when it comes to hold a subject there, it starts a little
before that moment, and misses no change that came after it.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from contextloop._client.kafka.mirror import SNAPSHOTS, Mirror
from contextloop._client.log import log
from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import is_heartbeat
from contextloop._wire.settings import Settings
from contextloop._wire.topics import REBUILD_SECONDS, Topic

Place = tuple[Topic, int]

SKIP_SECONDS = 3.0
"""How often a lean mirror leaves the partitions that it no longer needs, and skips to their ends."""

_POLL_SECONDS = 0.1
# Nothing is read during a look-up, and one partition with no leader makes it take this long.
_LOOK_UP_SECONDS = 0.8
_BATCH = 500
# This many records before a partition's end take in its last heartbeat.
_LAST_RECORDS = 4
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART)
_PROMPT = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 16_384,
}
# The broker holds each answer for the whole wait, so the threads wake ten times a second under any load.
_RELAXED = {**_PROMPT, "fetch.min.bytes": 512 << 10}


@dataclass
class Bookmark:
    """How far the mirror has read, in which topics, and when it last heard from them."""

    topic_ids: dict[Topic, str] = field(default_factory=dict)
    offsets: dict[Place, int] = field(default_factory=dict)
    heard: float = 0.0

    def jump(self, place: Place, offset: int) -> None:
        """Go on from an offset that was not reached by reading."""
        if not self.offsets:
            self.heard = time.time()
        self.offsets[place] = offset

    def seconds_since_heard(self) -> float:
        return time.time() - self.heard


class MustRebuild(Exception):
    """The mirror has to be loaded again. The message says why."""


class Feed:
    """A consumer of these topics, at the pace that the mirror's demand has now.

    With `tail`, it starts at the last heartbeats. `unread` has the partitions that it has not yet read to
    their end, each with that offset once it is known.
    """

    def __init__(
        self, settings: Settings, mirror: Mirror, bookmark: Bookmark, topics: Iterable[Topic], *, tail: bool
    ) -> None:
        self.is_prompt = mirror.demand.is_prompt
        self.unread: dict[Place, float] = {}
        self._mirror = mirror
        self._bookmark = bookmark
        self._start = clients.before_end(_LAST_RECORDS) if tail else OFFSET_BEGINNING
        self._names = {each: settings.name(each) for each in topics if self.is_prompt or each != Topic.LIVE}
        self._topics = {name: topic for topic, name in self._names.items()}
        self._followed: set[int] = set()
        self._gathered: dict[Place, dict[bytes, Message]] = {}
        """The newest records of the partitions that a lean mirror is catching up with."""
        self._next_skip = 0.0
        self._consumer = clients.consumer(settings, _PROMPT if self.is_prompt else _RELAXED)

    def close(self) -> None:
        self._consumer.close()

    def assign(self) -> None:
        for name in self._topics:
            # Without this request, finding a partition's start or end waits half a second.
            self._consumer.list_topics(name, clients.REACH_TIMEOUT)
        numbers = range(self._mirror.partitions)
        places = [(topic, each) for topic in self._names if topic is not Topic.LIVE for each in numbers]
        ends = self._ends(places)
        wanted = self._mirror.demand.partitions(self._mirror.partitions)
        self._skip(set(numbers) - wanted, ends)
        if not wanted:  # Only a held subject's statistics are kept, so none so far is of any use.
            self._move_bookmark([(Topic.STATS, each) for each in numbers], ends)
        self._read_from_bookmark([place for place in places if place[0] is not Topic.EPISODIC])
        self._follow(wanted)
        self._note_ends(ends)

    def read(self) -> None:
        """Apply one batch. Raises `MustRebuild`, or `Unavailable` if Kafka refuses."""
        self._steer()
        first = self._consumer.poll(_POLL_SECONDS)
        if first is None:
            return
        if self._bookmark.offsets and self._bookmark.seconds_since_heard() > REBUILD_SECONDS:
            raise MustRebuild("it is too far behind to have seen every deletion")
        heard, unwanted = False, self._unwanted()
        for message in (first, *self._consumer.consume(_BATCH, 0)):
            error = message.error()
            if error is None:
                if not (unwanted and unwanted(message)):
                    self._take(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                if self.unread:
                    self._reach_end((self._topics[message.topic() or ""], message.partition() or 0))
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise MustRebuild("Kafka no longer has the offset that it had reached")
            elif error.code() in _REFUSALS:
                raise Unavailable(f"could not read {message.topic()}: {clients.describe(error)}")
            else:
                continue
            if not heard:
                heard, self._bookmark.heard = True, time.time()
        if not self.unread:
            self._mirror.loaded = True
        self._mirror.notify_waiters()

    # Records.

    def _unwanted(self) -> Callable[[Message], bool] | None:
        """A quick test for others' snapshots, which are most of what a lean mirror is sent."""
        if self.unread or not self._mirror.demand.is_lean:
            return None
        held, name = self._mirror.demand.held, self._names[Topic.EPISODIC]

        def is_unwanted(message: Message) -> bool:
            key = (message.key() or b"_").decode(errors="replace")
            return key[0] != "_" and key not in held and message.topic() == name

        return is_unwanted

    def _take(self, message: Message) -> None:
        place = self._topics[message.topic() or ""], message.partition() or 0
        if place not in self.unread:
            self._apply(place, message)
            return
        key, gathered = message.key() or b"_", self._gathered.get(place)
        if gathered is None:
            self._apply(place, message)
        elif is_heartbeat(key) or self._mirror.keeps(key.decode(errors="replace")):
            gathered[key] = message
        else:
            gathered.pop(key, None)
        # A checkpoint ends with its heartbeat and then its transaction's marker, which is never delivered.
        if (message.offset() or 0) + 1 + is_heartbeat(key) >= self.unread[place]:
            self._reach_end(place)

    def _apply(self, place: Place, message: Message) -> None:
        topic, partition = place
        try:
            self._mirror.apply(topic, partition, message.key() or b"_", message.value())
        except BadRecord as error:
            log.warning("skipping %s/%d/%s: %s", message.topic(), partition, message.offset(), error)
        if place not in self._gathered:
            self._bookmark.offsets[place] = (message.offset() or 0) + 1

    def _reach_end(self, place: Place) -> None:
        """What was gathered is shown only now, since an older record may be of a subject since forgotten."""
        if gathered := self._gathered.get(place):
            # A heartbeat drops the own writes that it has passed, so their snapshots have to come first.
            for key in sorted(gathered, key=is_heartbeat):
                self._apply(place, gathered[key])
            self._bookmark.offsets[place] = max(each.offset() or 0 for each in gathered.values()) + 1
        self._gathered.pop(place, None)
        self.unread.pop(place, None)

    # Partitions.

    def _steer(self) -> None:
        demand, count = self._mirror.demand, self._mirror.partitions
        if not demand.is_lean:
            return
        self._follow(demand.partitions(count) - self._followed)
        if time.monotonic() >= self._next_skip:
            self._leave(self._followed - demand.partitions(count))
            others = set(range(count)) - self._followed
            ends = self._ends([*self.unread, *((Topic.EPISODIC, each) for each in others)])
            self._note_ends(ends)
            # The demand is asked after the ends, so a subject that is held later is held after them too.
            self._skip(others - demand.partitions(count), ends)

    def _follow(self, numbers: set[int]) -> None:
        if self._mirror.demand.is_lean:
            self._gathered |= {(Topic.EPISODIC, number): {} for number in numbers}
        for number in numbers:
            self._mirror.expect_heartbeats(number, expected=True)
        self._followed |= numbers
        self._read_from_bookmark(self._places_of_snapshots(numbers))

    def _leave(self, numbers: set[int]) -> None:
        if places := self._places_of_snapshots(numbers):
            self._consumer.incremental_unassign([TopicPartition(self._names[t], n) for t, n in places])
        for place in places:
            self.unread.pop(place, None)
            self._gathered.pop(place, None)
        self._followed -= numbers

    def _skip(self, numbers: set[int], ends: dict[Place, int]) -> None:
        for number in numbers:
            self._mirror.expect_heartbeats(number, expected=False)
        self._move_bookmark([(Topic.EPISODIC, number) for number in numbers], ends)
        self._next_skip = time.monotonic() + SKIP_SECONDS

    def _move_bookmark(self, places: list[Place], ends: dict[Place, int]) -> None:
        for place in places:
            if ends.get(place, 0) > _LAST_RECORDS:
                self._bookmark.jump(place, ends[place] - _LAST_RECORDS)

    def _places_of_snapshots(self, numbers: set[int]) -> list[Place]:
        return [(topic, number) for topic in SNAPSHOTS if topic in self._names for number in numbers]

    def _read_from_bookmark(self, places: list[Place]) -> None:
        starts = []
        for place in places:
            topic, number = place
            if topic is Topic.LIVE:
                offset = OFFSET_END
            else:
                offset, self.unread[place] = self._bookmark.offsets.get(place, self._start), math.inf
            starts.append(TopicPartition(self._names[topic], number, offset))
        if starts:
            self._consumer.incremental_assign(starts)

    def _ends(self, places: Iterable[Place]) -> dict[Place, int]:
        """The end offsets that Kafka gives in time. Without one, the mirror only has more to read."""
        asked = [TopicPartition(self._names[topic], number, OFFSET_END) for topic, number in places]
        try:
            found = self._consumer.offsets_for_times(asked, _LOOK_UP_SECONDS) if asked else []
        except KafkaException:
            return {}
        return {
            (self._topics[each.topic], each.partition): each.offset
            for each in found
            if not each.error and each.offset >= 0
        }

    def _note_ends(self, ends: dict[Place, int]) -> None:
        """librdkafka reports an end only when a fetch finds nothing, which may never happen under load."""
        for place, end in self.unread.items():
            self.unread[place] = min(end, ends.get(place, math.inf))
