"""The slow loop's agent: observations in; semantic records and playbooks out. It also runs the user's app."""

from typing import assert_never

from contextloop._memory.observations import Observation
from contextloop._memory.procedural.fold import NoRoom
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import SlowMemory
from contextloop._memory.stats.app_records import KEY_PREFIX, AppEvent, AppRow
from contextloop._memory.stats.records import Stat
from contextloop._record import Time
from contextloop.pipeline._batches import Channel, Message, Partition
from contextloop.pipeline._runtime import Runtime

_RETIRED_PER_BATCH = 2_000


class SlowAgent:
    """An event that the app regroups to another partition's key goes back into `source`."""

    def __init__(self, partition: Partition, memory: SlowMemory, runtime: Runtime, source: Channel) -> None:
        self.memory = memory
        self.runtime = runtime
        self._partition = partition
        self._source = source

    def fold(self, batch: list[Message[Observation | AppEvent]]) -> None:
        self.runtime.retire(_RETIRED_PER_BATCH)
        for message in batch:
            match value := message.value:
                case Observation():
                    try:
                        self.memory.apply(value, message.appended, message.version)
                    except NoRoom as error:
                        self._partition.dead_letter(message, str(error))
                case AppEvent():
                    outcome = self.runtime.handle(value, message.version)
                    for number, onward in outcome.onward.items():
                        self._partition.send(self._source, number, KEY_PREFIX + value.event.subject, onward)
                    if outcome.failed:
                        self._partition.dead_letter(message, outcome.reason, outcome.failed)
                case _:
                    assert_never(value)

    def end_batch(self) -> None:
        self.memory.summarise()

    def drain(self) -> tuple[()]:
        """No loop comes after this one."""
        return ()

    def expire(self, key: str, row: Semantic | Playbook | Stat | AppRow, now: Time, version: int) -> None:
        match row:
            case Semantic() | Playbook():
                self.memory.expire(key, now)
            case Stat() | AppRow():
                self.runtime.expire(key, row, now)
            case _:
                assert_never(row)
