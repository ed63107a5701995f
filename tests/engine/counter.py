"""A loop that counts the records of each key, so that the engine is tested apart from the folds.

Run it as a worker is run. `name=<JSON>` arguments set `Options`, or ask for a fault by its function's name.
"""

import argparse
import asyncio
import json
import os
import signal
import time
from pathlib import Path

from aiokafka.consumer.fetcher import Fetcher as StockFetcher
from aiokafka.errors import NodeNotReadyError

from contextloop._engine import app as app_module
from contextloop._engine import assignment, worker
from contextloop._engine.app import App
from contextloop._engine.checkpoint import Checkpoint
from contextloop._engine.fetcher import Fetcher
from contextloop._engine.forwarder import TooLarge
from contextloop._engine.logs import log_as_json
from contextloop._engine.options import Options
from contextloop._engine.restorer import Restorer
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Loop, Topic


class Number:
    """Padded, so that rows have some weight."""

    def encode(self, value):
        return b"%-200d" % value

    def decode(self, data):
        return int(data)


def wire(app):
    def expire(partition, key, _count):
        if key.startswith("expired"):
            partition.rows(counts).delete(key)
        if key == "expired and buggy":
            raise ZeroDivisionError

    counts = app.table(Topic.EPISODIC, Number(), heartbeats=True, live=Topic.LIVE, sweep=expire)

    @app.agent(app.source)
    async def count(stream):
        async for partition, records in app.batches(stream):
            for record in records:
                fold(partition, partition.rows(counts), record)


def fold(partition, rows, record):
    key = record.key.decode()
    if not partition.is_home(key):
        try:
            partition.forward(record, [key], record.value)
        except TooLarge as error:
            partition.dead_letter(record, str(error))
    elif record.value == b"delete":
        rows.delete(key)
    elif record.value == b"hang":
        time.sleep(3600)
    else:
        rows.put(key, (rows.get(key) or 0) + 1)
        if record.value == b"raise":
            raise ZeroDivisionError


def crash_after(step):
    """In the first checkpoint that has both counted and forwarded something."""
    original = getattr(Checkpoint, step)

    async def crashing(checkpoint):
        await original(checkpoint)
        if checkpoint.changes[-1].encoded and checkpoint.forwards.size:
            checkpoint.writer.producer.flush()
            os.kill(os.getpid(), signal.SIGKILL)

    setattr(Checkpoint, step, crashing)


def hold_recovery_until(path):
    original = Restorer.receive

    async def held(restorer, batch):
        while not Path(path).exists():
            await asyncio.sleep(0.05)
        await original(restorer, batch)

    Restorer.receive = held


def hold_fetching_until(path):
    original = Fetcher.run

    async def held(fetcher):
        while not Path(path).exists():
            await asyncio.sleep(0.05)
        await original(fetcher)

    Fetcher.run = held


def drop_batch(number):
    """As Faust's queues do around a rebalance."""
    original, delivered = App.deliver, []

    async def lossy(app, partition, batch):
        delivered.append(batch.start)
        if len(delivered) != number:
            await original(app, partition, batch)
        else:
            (app.options.data / "dropped").touch()

    App.deliver = lossy


def join_at(port):
    """The group is joined at this port, after the topics have been checked at the real one."""
    app_module.consumer_options = lambda _settings: {"bootstrap_servers": f"127.0.0.1:{port}"}


def withhold_offsets_for(milliseconds):
    """No broker answers a request for offsets, and aiokafka tries again for this long."""
    original = StockFetcher._retrieve_offsets

    async def unanswered(_fetcher, _timestamps):
        raise NodeNotReadyError

    StockFetcher._proc_offset_requests = unanswered
    StockFetcher._retrieve_offsets = lambda fetcher, times, _timeout: original(fetcher, times, milliseconds)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    parser.add_argument("--health-port", type=int)
    parser.add_argument("pairs", nargs="*")
    arguments = parser.parse_args()
    given = {name: json.loads(value) for name, value in (pair.split("=") for pair in arguments.pairs)}
    faults = crash_after, hold_recovery_until, hold_fetching_until, drop_batch, join_at, withhold_offsets_for
    for fault in faults:
        if fault.__name__ in given:
            fault(given.pop(fault.__name__))
    assignment.TOPIC_CHECK_SECONDS = assignment.GROUP_OFFSET_SECONDS = 0.5
    assignment.UNUSED_STORE_SECONDS = given.pop("unused_store_seconds", 3600)
    settings = Settings.load()
    log_as_json(settings, "info")
    worker.run(
        {Loop.FAST: wire}, settings, Options(data=arguments.data, health_port=arguments.health_port, **given)
    )


if __name__ == "__main__":
    main()
