"""The events, and the ledger of those that Kafka acknowledged.

A plain producer's events have no id, so the folds cannot drop a repeat and hide a fault. Each holds a serial
number, and most subjects take under 100, so that a snapshot's `recent` is its whole history.
"""

import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

from contextloop._wire import clients
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE

CLIENT = "client"
"""In place of a partition: the client sends all of a subject's events to one."""

_OPEN_SUBJECTS = 40
_HOT_SUBJECTS = 4
_TOOLS = 12
BUGS = ("bug_in_fold", "bug_in_encoding", "bug_in_size")
"""The types of the events that meet the bugs which the launcher plants."""
_TICK_SECONDS = 0.05
_LEAST_PER_TICK, _MOST_PER_TICK = 10, 500


@dataclass
class Ledger:
    serials: dict = field(default_factory=lambda: defaultdict(partial(defaultdict, list)))
    """By subject and then by the partition that they were sent to, in order of offset."""
    calls: Counter = field(default_factory=Counter)
    failures: Counter = field(default_factory=Counter)
    serial_sums: Counter = field(default_factory=Counter)
    """Of each tool's calls."""
    malformed: list = field(default_factory=list)
    """Partitions and offsets."""
    events: int = 0

    def note(self, targets, stream, serial, call=None):
        self.events += 1
        for subject in targets:
            self.serials[subject][stream].append(serial)
        if call:
            self.calls[call["tool"]] += 1
            self.serial_sums[call["tool"]] += serial
            self.failures[call["tool"]] += not call["ok"]


class Load:
    """Sends towards `goal`, and never stops altogether, so that every fault meets work under way."""

    def __init__(self, settings, partitions, client, chance, has_poison=True):
        self._has_poison = has_poison
        self.ledger = Ledger()
        self.goal = self.sent = 0
        self._topic = settings.name(Topic.EVENTS)
        self._partitions, self._client, self._chance = partitions, client, chance
        self._producer = clients.producer(
            settings, {"message.timeout.ms": 0, "queue.buffering.max.messages": 0, "compression.type": "lz4"}
        )
        self._open = list(range(_OPEN_SUBJECTS))
        self._next_subject = _OPEN_SUBJECTS
        self._emitted, self._errors = [], []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()

    def finish(self):
        """Stop, and complete the ledger. A send with no answer would leave the truth unknown."""
        self.close()
        assert self._producer.flush(PATIENCE) == 0 and not self._errors, self._errors
        self._client.flush(PATIENCE)
        for subject, serial in self._emitted:
            self.ledger.note([subject], CLIENT, serial)

    def poison(self, bug, subject):
        """Send an event that fails once it has changed its subject, and so must leave no trace there."""
        value = json.dumps({"type": bug, "subject": subject, "payload": {"n": 0}})
        self._producer.produce(self._topic, value, subject, on_delivery=self._note_malformed)

    def _run(self):
        while not self._stopping.wait(_TICK_SECONDS):
            for _ in range(min(_MOST_PER_TICK, max(_LEAST_PER_TICK, (self.goal - self.sent) // 40))):
                self._produce()
            self._emit()
            self._producer.poll(0)

    def _emit(self):
        self.sent += 1
        subject = self._subject()
        self._client.emit("step", subject, {"n": self.sent})
        self._emitted.append((subject, self.sent))

    def _produce(self):
        draw = self._chance.random
        if draw() < 0.0005:
            self._producer.produce(self._topic, b"{not an event", on_delivery=self._note_malformed)
            return
        if self._has_poison and draw() < 0.0002:
            self.poison(self._chance.choice(BUGS), self._subject())
            return
        self.sent += 1
        event = {"type": "step", "subject": self._subject(), "payload": {"n": self.sent}}
        call = self._call() if draw() < 0.15 else None
        if call:
            event |= {"type": "tool_call", "payload": call}
        if draw() < 0.1:
            others = {f"hot/{self._chance.randrange(_HOT_SUBJECTS)}", self._subject()}
            event["about"] = sorted(others - {event["subject"]})
        unkeyed = draw() < 0.15
        place = {"partition": int(draw() * self._partitions)} if unkeyed else {"key": event["subject"]}
        note = partial(self._note, [event["subject"], *event.get("about", ())], self.sent, call)
        self._producer.produce(self._topic, json.dumps(event), on_delivery=note, **place)

    def _call(self):
        call = {"tool": f"tool_{self._chance.randrange(_TOOLS)}", "arguments": {"n": self.sent}, "ok": True}
        return call | {"ok": False, "error": "no such order"} if self._chance.random() < 0.1 else call

    def _subject(self):
        """Mostly an open one. An old one must be read back from a store, which may have been restored."""
        draw = self._chance.random()
        if draw < 0.01:
            return f"item/{self._chance.randrange(self._next_subject)}"
        slot = self._chance.randrange(_OPEN_SUBJECTS)
        if draw < 0.035:
            self._open[slot] = self._next_subject
            self._next_subject += 1
        return f"item/{self._open[slot]}"

    def _note(self, targets, serial, call, error, message):
        if error:
            self._errors.append(error)
        else:
            self.ledger.note(targets, message.partition(), serial, call)

    def _note_malformed(self, error, message):
        if error:
            self._errors.append(error)
        else:
            self.ledger.malformed.append((message.partition(), message.offset()))
