"""How long a loop rests between fetches."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition

from contextloop._engine import fetcher, pace
from contextloop._engine.options import Options
from tests.engine.test_fetcher import batch

OPTIONS = Options(data=Path())
PACES = [pace.for_live_records(OPTIONS), pace.for_checkpoints(OPTIONS)]


@pytest.mark.parametrize("each", PACES)
def test_a_rest_grows_with_the_work_but_never_makes_a_round_too_long(each):
    assert each.rest(0) == 0 < each.rest(0.001) < each.rest(0.005)
    for worked in (step / 1000 for step in range(1000)):
        assert worked + each.rest(worked) <= max(worked, each.longest_round) + 1e-9


def test_a_record_waits_no_longer_than_one_interval_for_the_slow_loops_checkpoint():
    slow = pace.for_checkpoints(OPTIONS)
    assert max(slow.longest_round, 2 * slow.checkpoint_interval) <= OPTIONS.checkpoint_interval


@pytest.mark.parametrize(("end", "rests"), [(2, [7]), (3, [])])
def test_only_a_loop_that_has_caught_up_rests(monkeypatch, end, rests):
    slept, place = [], TopicPartition("topic", 0)

    async def nothing(*_):
        pass

    async def sleep(seconds):
        slept.append(seconds)

    async def fetch(*_):
        return SimpleNamespace(
            API_VERSION=11, topics=[("topic", [(0, 0, end, end, 0, None, -1, batch(0, 2))])]
        )

    monkeypatch.setattr(fetcher, "FetchClient", lambda _: SimpleNamespace(fetch=fetch))
    monkeypatch.setattr(fetcher, "asyncio", SimpleNamespace(sleep=sleep))
    reading = fetcher.Fetcher(None, SimpleNamespace(rest=lambda _: 7))
    reading.readers[place] = SimpleNamespace(fetch_from=0, saw_end=lambda _: None, receive=nothing)
    asyncio.run(reading._fetch(1, {place: 0}))
    assert (reading.readers[place].fetch_from, slept) == (2, rests)
