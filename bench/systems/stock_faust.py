"""The fast loop's fold on stock Faust, at-least-once: its `exactly_once` mode does not hold."""

import asyncio
import sys

import faust
import uvloop

from bench.systems.product_fold import ProductFold


async def main(brokers, namespace, directory):
    app = faust.App(
        namespace,
        broker=f"kafka://{brokers}",
        store="rocksdb://",
        datadir=directory,
        key_serializer="raw",
        value_serializer="raw",
        broker_commit_interval=1.0,
        broker_max_poll_records=2000,
        producer_compression_type="lz4",
        producer_linger=0.02,
        web_enabled=False,
    )
    app.in_worker = True
    raw = {"key_type": bytes, "value_type": bytes}
    # A table's codec is JSON unless its changelog says otherwise.
    changelog = app.topic(f"{namespace}.context.episodic", **raw, acks=False)
    table = app.Table("state", **raw, changelog_topic=changelog)
    output = app.topic(f"{namespace}.observations", **raw)
    product = ProductFold()

    @app.agent(app.topic(f"{namespace}.events", **raw))
    async def fold(stream):
        async for event in stream.events():
            milliseconds, offset = int(event.message.timestamp * 1000), event.message.offset
            table[event.key], observations = product.step(
                table.get(event.key), event.key, event.value, milliseconds, offset
            )
            for observation in observations:
                await output.send(value=observation)

    await app.start()
    await asyncio.Event().wait()


uvloop.run(main(*sys.argv[1:]))
