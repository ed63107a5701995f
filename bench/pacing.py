"""Sending events at an even rate, and timing them until `context()` shows them in another process.

An event is timed from when it was due, not from when it was sent, which charges a sender that falls behind.
"""

import bisect
import gc
import itertools
import math
import sys
import time
from collections import defaultdict

from msgspec.structs import replace

from bench.rig import require_running, wait_until_ready
from bench.systems.watcher import TIMED
from contextloop._wire import clients
from contextloop._wire.topics import Topic

_PATIENCE = 30.0
_TIMED_EVERY = 7


class Traffic:
    """The workload's events on their way to one rig.

    One run in seven is timed, since rendering every context would cost more than the pipeline does.

    A plain producer with these `properties` sends them as the rig's version of the client would.
    """

    def __init__(self, rig, workload, *, properties=None):
        self._rig = rig
        self._events = (_marked(event) for event in workload.events(sys.maxsize))
        self._producer = clients.producer(rig.settings, properties or {"linger.ms": 0})
        self._topic = rig.settings.name(Topic.EVENTS)
        self._counts = defaultdict(int)

    def ready(self, count):
        """The next events, each as its subject and its bytes."""
        events = list(itertools.islice(self._events, count))
        gc.freeze()  # Collecting the workload's objects would hold the sender up.
        return list(self._rig.framed(events))

    def send(self, ready, rate):
        """Returns, for each event that is timed, its subject, its number there, and when it was due."""
        timed, start = [], time.monotonic()
        for index, (subject, value) in enumerate(ready):
            due = start + index / rate
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            self.produce(subject, value)
            if subject.startswith(TIMED):
                self._counts[subject] += 1
                timed.append((subject, self._counts[subject], due))
        self._producer.flush()
        return timed

    def run(self, rate, seconds):
        return self.send(self.ready(round(rate * seconds)), rate)

    def produce(self, subject, value):
        self._producer.produce(self._topic, value, subject)
        self._producer.poll(0)


def _marked(event):
    number = int(event.subject.removeprefix("run/"))
    return event if number % _TIMED_EVERY else replace(event, subject=f"{TIMED}{number}")


class Watcher:
    """A process of `bench.systems.watcher`, of this kind, and what it has seen."""

    def __init__(self, rig, kind="context", address=None):
        self.child = rig.start(sys.executable, "-m", "bench.systems.watcher", kind, address=address)
        wait_until_ready(self.child)

    def delays_ms(self, timed):
        """Each event's delay. One that has not been seen within the patience has an endless delay."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            require_running(self.child)
            seen = self._seen()
            delays = [(_first(seen[subject], number) - due) * 1000 for subject, number, due in timed]
            if math.inf not in delays or time.monotonic() > deadline:
                return delays
            time.sleep(0.2)

    def _seen(self):
        seen = defaultdict(list)
        for line in self.child.log.read_text().split("\n")[:-1]:
            match line.split():
                case ["saw", subject, count, when]:
                    seen[subject].append((int(count), float(when)))
        return seen


def _first(sightings, number):
    index = bisect.bisect_left(sightings, (number, 0))
    return sightings[index][1] if index < len(sightings) else math.inf
