"""The errors that docs/apps.md states."""

import math
import random
import statistics

from hypothesis import given, settings
from hypothesis import strategies as st

from contextloop._memory.stats import sketches, windows
from contextloop._record import HOUR

NOW = 1000 * HOUR


def buckets_of(measure, timed):
    buckets = []
    for value, ago in timed:
        buckets = windows.added(buckets, measure, HOUR, value, NOW - ago, NOW)
    return buckets


magnitudes = st.floats(1e-9, 1e15)
values = st.one_of(magnitudes, magnitudes.map(lambda value: -value), st.just(0.0))
timed_values = st.lists(st.tuples(values, st.integers(0, HOUR - 1)), min_size=1, max_size=200)


@settings(derandomize=True, deadline=None)
@given(timed_values, st.sampled_from([50, 95, 99]))
def test_a_percentile_is_within_one_percent_of_the_true_one(timed, percent):
    true = sorted(value for value, _ in timed)[math.ceil(len(timed) * percent / 100) - 1]
    (found,) = sketches.percentiles(buckets_of("p50", timed), percent)
    assert abs(found - true) <= 0.01 * abs(true)


@settings(derandomize=True, deadline=None)
@given(timed_values, st.randoms())
def test_the_order_of_events_does_not_matter(timed, chance):
    def gist(buckets):
        return [(each.time, each.count, each.low, each.high, each.keys, each.counts) for each in buckets]

    assert gist(buckets_of("p50", timed)) == gist(buckets_of("p50", chance.sample(timed, len(timed))))


def test_a_bucket_with_too_many_bins_gives_up_its_lowest_values():
    spread = [1.02**n for n in range(2 * sketches.MAX_BINS)]
    (bucket,) = buckets_of("p95", ((value, 0) for value in spread))
    assert (len(bucket.keys), sum(bucket.counts)) == (sketches.MAX_BINS, len(spread))
    assert abs(sketches.percentiles([bucket], 95)[0] / spread[math.ceil(0.95 * len(spread)) - 1] - 1) < 0.01


def test_distinct_is_exact_for_few_values_and_close_for_many():
    chance = random.Random(1)

    def estimate(count, prefix):
        timed = ((f"{prefix} {n % count}", chance.randrange(HOUR // 10)) for n in range(count + 500))
        return sketches.distinct(buckets_of("distinct", timed))

    assert estimate(sketches.MAX_HASHES - 1, "few") == sketches.MAX_HASHES - 1
    errors = [estimate(6000, trial) / 6000 - 1 for trial in range(8)]
    assert 0 < math.sqrt(statistics.fmean(error**2 for error in errors)) < 0.032
