"""The packed postings of an index, and the observations that carry its news."""

from hypothesis import given, settings
from hypothesis import strategies as st

from contextloop._memory import keys
from contextloop._memory.lessons import postings
from contextloop._memory.lessons.records import Erasure, WordsUsed
from contextloop._memory.observations import Observations
from contextloop._memory.slow import SlowMemory
from contextloop._memory.table import DictTable
from tests.support.scene import START

POSTINGS = st.sets(st.builds(postings.posting, st.integers(0, 2**24 - 1), st.integers(0, 3)), max_size=20)


@settings(derandomize=True, deadline=None)
@given(POSTINGS, POSTINGS, st.integers(0, 3))
def test_changing_packed_postings_gives_what_packing_afresh_does(old, new, place):
    assert postings.added(postings.packed(old), new - old) == postings.packed(old | new)
    elsewhere = [each for each in old if each & 0xFF != place]
    assert postings.without(postings.packed(old), place) == postings.packed(elsewhere)


def test_the_news_of_one_index_is_one_record_that_keeps_its_order_and_its_scope():
    key, out, rows = keys.witnesses_key("sql", "shop"), Observations(), DictTable()
    ann, bob = keys.digest("user/ann"), keys.digest("user/bob")
    out.lesson(key, None, Erasure(bob))
    out.lesson(key, "shop", WordsUsed(ann, START, {"0000000a": "ann"}))
    out.lesson(key, "shop", WordsUsed(bob, START, {"0000000b": "bob"}))
    out.lesson(key, None, Erasure(ann))
    (observation,) = out.drain()
    SlowMemory(DictTable(), rows).apply(observation, START, 0)
    assert (rows.get(key).scope, list(rows.get(key).lessons.witnesses)) == ("shop", ["0000000b"])
