"""The fast loop's fold on Quix Streams, exactly-once, with state as bytes so that it is encoded only once."""

import sys

from quixstreams import Application, message_context

from bench.systems.product_fold import ProductFold

brokers, namespace, directory = sys.argv[1:]
app = Application(
    brokers,
    consumer_group=namespace,
    auto_offset_reset="earliest",
    state_dir=f"{directory}/state",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    loglevel="ERROR",
    producer_extra_config={"compression.type": "lz4"},
)
product = ProductFold()


def step(value, key, timestamp, headers, state):
    stored, observations = product.step(state.get_bytes("s"), key, value, timestamp, message_context().offset)
    state.set_bytes("s", stored)
    return observations


events = app.dataframe(app.topic(f"{namespace}.events", value_deserializer="bytes"))
observations = events.apply(step, stateful=True, expand=True, metadata=True)
observations.to_topic(app.topic(f"{namespace}.observations", value_serializer="bytes"))
app.run()
