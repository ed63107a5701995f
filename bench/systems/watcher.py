"""The reader that stops the clock. For each sighting it prints the subject, its events so far, and the time.

Usage: watcher KIND, with the connection in CONTEXTLOOP_* variables.
"""

import queue
import sys
import time
from collections import Counter

import contextloop

TIMED = "run/timed-"
PROBE = "probe"


def context():
    """A default client of either version. `watch` yields what `context()` returns, rendered."""
    watch = contextloop.connect().watch(f"{TIMED}*")
    yield
    for each in watch:
        if each.snapshot:
            yield each.subject, each.snapshot.events


def fleet():
    """A default client that reads a context whenever the fleet's record of a probing tool has changed."""
    client, keys = contextloop.connect(), queue.SimpleQueue()
    client._transport.listen(lambda _topic, key: PROBE in key and keys.put(key))
    yield
    while key := keys.get():
        client.context("run/onlooker")
        yield key.encode().hex(), 1


def bare():
    """A plain consumer of what the relay passes on."""
    from bench.systems.relay import quick_consumer
    from contextloop._wire.settings import Settings
    from contextloop._wire.topics import Topic

    reader, counts = quick_consumer(Settings.load(), Topic.LIVE), Counter()
    yield
    while True:
        message = reader.poll(0.1)
        if message is not None and not message.error() and (key := message.key().decode()).startswith(TIMED):
            counts[key] += 1
            yield key, counts[key]


if __name__ == "__main__":
    sightings = {"context": context, "fleet": fleet, "bare": bare}[sys.argv[1]]()
    next(sightings)
    print('"ready"', flush=True)
    for subject, count in sightings:
        sys.stdout.write(f"saw {subject} {count} {time.monotonic()}\n")
        sys.stdout.flush()
