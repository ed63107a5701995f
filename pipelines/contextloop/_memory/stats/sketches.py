"""Two summaries of bounded size that can be merged across the buckets of a window, and across owners.

Quantiles count values in bins whose width grows with the value, as DDSketch does. Distinct values are
counted from the least of their hashes (k minimum values). Both are stored, so their constants cannot change.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from contextloop._memory.stats.records import StatBucket

MAX_BINS = 1024
MAX_HASHES = 1024

# A bin's middle is within 0.5% of its values, and rounding it to three digits adds at most as much.
_GROWTH = 1.005 / 0.995
_LOG_GROWTH = math.log(_GROWTH)
_TINY = 1e-12
_HASH_BYTES = 5


def with_value(bins: list[int], counts: list[int], value: float) -> tuple[list[int], list[int]]:
    """The bins and their counts with one more value. Past `MAX_BINS`, the lowest two become one."""
    size = math.ceil(math.log(abs(value) / _TINY) / _LOG_GROWTH) if abs(value) > _TINY else 0
    key = size if value > 0 else -size
    place, counts = bisect.bisect_left(bins, key), counts.copy()
    if place < len(bins) and bins[place] == key:
        counts[place] += 1
        return bins, counts
    bins = [*bins[:place], key, *bins[place:]]
    counts.insert(place, 1)
    if len(bins) > MAX_BINS:
        return bins[1:], [counts[0] + counts[1], *counts[2:]]
    return bins, counts


def percentiles(buckets: Sequence[StatBucket], *percents: int) -> list[float]:
    """For each percent, the least value that at least so many of the values do not exceed."""
    merged: dict[int, int] = defaultdict(int)
    for bucket in buckets:
        for key, count in zip(bucket.keys, bucket.counts, strict=True):
            merged[key] += count
    bins, total, ranks = sorted(merged), 0, []
    for key in bins:
        ranks.append(total := total + merged[key])
    low, high = min(bucket.low for bucket in buckets), max(bucket.high for bucket in buckets)
    middles = (_middle(bins[bisect.bisect_left(ranks, total * percent / 100)]) for percent in percents)
    return [min(high, max(low, middle)) for middle in middles]


def _middle(key: int) -> float:
    size = _TINY * 2 * _GROWTH ** abs(key) / (_GROWTH + 1) if key else 0.0
    return float(f"{math.copysign(size, key):.3g}")


def with_hash(hashes: list[int], text: str) -> list[int]:
    """The least hashes, with that of one more value."""
    new = int.from_bytes(blake2b(text.encode(), digest_size=_HASH_BYTES).digest())
    place = bisect.bisect_left(hashes, new)
    if place == MAX_HASHES or hashes[place : place + 1] == [new]:
        return hashes
    return [*hashes[:place], new, *hashes[place : MAX_HASHES - 1]]


def distinct(buckets: Sequence[StatBucket]) -> int:
    """Exact until one bucket has `MAX_HASHES` values. After that, the standard error is at most 3.2%."""
    hashes = set().union(*(bucket.keys for bucket in buckets))
    full = [bucket.keys[-1] for bucket in buckets if len(bucket.keys) == MAX_HASHES]
    if not full:
        return len(hashes)
    # Every bucket holds all of its hashes below this one, so they are a fair sample of the values.
    bound = min(full)
    return round(sum(each < bound for each in hashes) * (1 << 8 * _HASH_BYTES) / max(bound, 1))
