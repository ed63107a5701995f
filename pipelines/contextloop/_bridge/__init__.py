"""The bridge: other systems' Kafka topics and Redis streams, as events.

A `feed` reads a batch, `translator` makes events of it, `sender` stores them, and only then is the batch
acknowledged. So a crash repeats records and never skips one. Each event carries its origin in a header
(`_engine.dedup`), by which the fast loop drops the repeats.
"""
