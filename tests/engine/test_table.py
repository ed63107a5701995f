import asyncio
import random
from types import SimpleNamespace

import pytest

from contextloop._engine import live
from contextloop._engine.failure import Failure
from contextloop._engine.metrics import LoopMetrics
from contextloop._engine.table import Cache, Rows, Table
from tests.engine.counter import Number


@pytest.fixture
def rows(open_store):
    return Rows(Table(None, Number()), open_store())


def checkpoint(rows):
    rows.end_batch()
    rows.store.write(rows.take_dirty(), 1)
    rows.release()


@pytest.mark.parametrize("seed", range(5))
def test_rows_act_as_a_dictionary_whatever_is_evicted_or_in_flight(rows, seed):
    rng, model, in_flight = random.Random(seed), {}, None
    for step in range(3000):
        key = rng.choice("abé") + str(rng.randrange(12))
        match rng.choice(["get", "put", "put", "delete", "live", "scan", "evict", "checkpoint"]):
            case "get":
                assert rows.get(key) == model.get(key)
            case "put":
                rows.put(key, step)
                model[key] = step
            case "delete":
                rows.delete(key)
                model.pop(key, None)
            case "live":
                rows.end_batch()
                assert rows.encode(key) == (Number().encode(model[key]) if key in model else None)
            case "scan":
                assert rows.scan(key[:2]) == sorted(name for name in model if name.startswith(key[:2]))
            case "evict":
                rows.evict_to(0)
            case "checkpoint" if in_flight is None:
                rows.end_batch()
                in_flight = rows.take_dirty()
            case "checkpoint":
                rows.store.write(in_flight, step)
                rows.release()
                in_flight = None


def test_only_a_checkpoint_writes(rows):
    rows.put("a", 1)
    assert rows.end_batch() == {"a"}
    encoded = rows.take_dirty()
    assert rows.store.get(b"a") is None
    assert encoded == [(b"a", Number().encode(1))]


def test_the_cache_is_bounded_across_tables_and_keeps_the_latest_rows(rows, open_store):
    other = Rows(rows.table, open_store(1))
    cache = Cache(50_000)
    cache.members += [rows, other]
    for number in range(1000):
        for each in (rows, other):
            each.put(str(number), number)
            each.get(f"absent {number}")
            checkpoint(each)
        cache.trim()
        assert cache.weight <= cache.limit
    assert "999" in rows._values
    assert len(rows._values) < 100
    assert rows.get("0") == 0


def test_pinned_weight_lasts_until_release(rows):
    rows.put("a", 1)
    rows.end_batch()
    assert rows.pinned_weight > 0
    rows.take_dirty()
    assert rows.pinned_weight > 0
    rows.release()
    assert rows.pinned_weight == 0


def test_a_sweep_sees_every_row_once_a_round_and_leaves_the_cache_alone(rows):
    rows.store.write([(b"%03d" % number, b"1") for number in range(100)], 1)
    rows.put("001", 5)
    rows.delete("002")
    seen = [pair for _ in range(10) for pair in rows.sweep(0.099)]
    assert seen == [(f"{number:03}", 5 if number == 1 else 1) for number in range(100) if number != 2]
    assert len(rows._values) == 2


def test_a_row_that_cannot_be_read_is_a_failure(rows):
    rows.store.write([(b"a", b"not a number")], 1)
    with pytest.raises(Failure, match="partition 0 of changelog cannot be read"):
        rows.get("a")


def test_a_key_cannot_pass_for_a_heartbeat(rows):
    rows.put("_heartbeat/0", 1)
    with pytest.raises(ValueError, match="underscore"):
        rows.end_batch()


def test_a_hot_key_is_published_at_once_then_at_intervals_and_ends_with_its_last_state(rows, monkeypatch):
    sent, now = [], 0.0
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: now))

    def produce_batch(_topic, records, _partition):
        sent.extend((record["key"], int(record["value"])) for record in records)

    producer = SimpleNamespace(produce_batch=produce_batch, poll=int)
    publisher = live.LivePublisher(SimpleNamespace(producer=producer, name=""), rows, LoopMetrics("test"))

    async def burst():
        nonlocal now
        for count in range(1, 101):
            rows.put("hot", count)
            publisher.publish(rows.end_batch())
        rows.put("cold", 1)
        publisher.publish(rows.end_batch())
        assert sent == [("hot", 1), ("cold", 1)]
        now += live.HOT_KEY_SECONDS
        await asyncio.sleep(live.HOT_KEY_SECONDS * 2)

    asyncio.run(burst())
    assert sent == [("hot", 1), ("cold", 1), ("hot", 100)]
