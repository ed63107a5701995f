import time

import pytest

from contextloop._engine import store as stores
from contextloop._engine.failure import Failure


@pytest.fixture
def store(open_store):
    store = open_store()
    assert not store.align("id", 0, 0)
    store.write([(b"a", b"1"), (b"b", b"2"), (b"c", b"3")], 10)
    return store


def test_rows_and_position_survive_closing_which_releases_the_lock(store, open_store):
    store.write([(b"a", None)], 12)
    store.close()
    again = open_store()
    assert not again.align("id", 0, 12)
    assert (again.position, list(again.keys())) == (12, [b"b", b"c"])


@pytest.mark.parametrize("changelog", [("other id", 0, 10), ("id", 0, 9), ("id", 11, 20)])
def test_a_store_that_disagrees_with_its_changelog_is_wiped(store, changelog):
    assert store.align(*changelog)
    assert (store.position, list(store.keys())) == (changelog[1], [])


def test_a_store_that_may_have_missed_tombstones_is_wiped(store, monkeypatch):
    later = time.time() + stores.STALE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    store.write([], 10, caught_up=later)  # Catching up too late does not bring the tombstones back.
    assert store.align("id", 0, 10)
    assert store.get(b"a") is None


def test_catching_up_keeps_a_store_fresh(store, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for _ in range(3):
        now += stores.STALE_SECONDS * 0.9
        store.write([], 10, caught_up=now)
    assert not store.align("id", 0, 10)


def test_the_round_of_keys_goes_on_after_a_restart_and_wraps(store, open_store):
    assert store.next_keys(2) == [b"a", b"b"]
    store.write([], 10)
    store.close()
    again = open_store()
    assert [again.next_keys(2), again.next_keys(2)] == [[b"c"], [b"a", b"b"]]


def test_a_damaged_store_is_named_with_the_cure(store, open_store, tmp_path):
    store.close()
    (tmp_path / "table-0.db" / "CURRENT").write_text("nonsense")
    with pytest.raises(Failure, match=r"table-0\.db.*delete it"):
        open_store()


def test_all_stores_share_one_block_cache(open_store):
    first, second = open_store(0), open_store(1)
    before = second._property("block-cache-usage")
    first.write([(b"%d" % n, b"x" * 1000) for n in range(100)], 1)
    first._db.flush()
    assert all(first.get(key) for key in first.keys())  # noqa: SIM118
    assert second._property("block-cache-usage") > before + 50_000
