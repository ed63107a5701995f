import random
from types import SimpleNamespace

import pytest

from contextloop._engine import dedup
from contextloop._wire.records import ORIGIN_HEADER


def record(*headers):
    return SimpleNamespace(headers=list(headers))


def test_each_copy_passes_once_however_senders_restart_and_overlap():
    rng = random.Random(1)
    copies = [(offset, copy) for offset in range(200) for copy in range(rng.randrange(3))]
    seen, passed, senders = {}, [], [0]
    while len(passed) < len(copies):
        if rng.random() < 0.1:  # A new owner starts from a checkpoint while the old ones still send.
            senders.append(rng.randint(0, len(passed)))
        sender = rng.randrange(len(senders))
        copy = copies[senders[sender]]
        senders[sender] += 1
        if dedup.advance(seen, record(dedup.origin_header("topic", 0, *copy))):
            passed.append(copy)
    assert passed == copies
    assert sum(senders) > len(copies)


def test_origins_are_kept_apart():
    seen = {}
    origins = [("a", 0), ("a", 1), ("b", 0), ("a", 0)]
    passed = [dedup.advance(seen, record(dedup.origin_header(*origin, 5, 0))) for origin in origins]
    assert passed == [True, True, True, False]


@pytest.mark.parametrize(
    "value", [None, b"", b"a:0:1", b"a:0:-1:0", b"\xff:0:0:0", b"a:0:" + b"9" * 30 + b":0"]
)
def test_a_malformed_mark_is_refused(value):
    with pytest.raises(dedup.BadOrigin, match="malformed"):
        dedup.advance({}, record((ORIGIN_HEADER, value)))


def test_an_unknown_route_is_refused():
    with pytest.raises(dedup.BadOrigin, match="leave it out"):
        dedup.advance({}, record((dedup.ROUTE_HEADER, b"sideways")))


def test_origins_are_capped_but_known_ones_go_on():
    seen = {f"a:{number}": (0, 0) for number in range(dedup.MAX_ORIGINS)}
    assert dedup.advance(seen, record(dedup.origin_header("a", 0, 1, 0)))
    with pytest.raises(dedup.BadOrigin, match="new origin"):
        dedup.advance(seen, record(dedup.origin_header("b", 0, 1, 0)))
