"""The bridge: other systems' Kafka topics and Redis streams, as events.

A `feed` reads a batch, `translator` makes events of it, `sender` stores them, and only then is the batch
acknowledged. So a crash repeats records and never skips one. Each event carries a forwarding mark
(`_engine.marks`), by which the fast loop drops the repeats.
"""
