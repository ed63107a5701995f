"""What keeps the comparisons of `make bench` true."""

import subprocess

import pytest

from bench import release
from bench.framing import framed
from bench.systems.product_fold import ProductFold
from contextloop._events.types import Event, Fact
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire import codec


def test_a_peers_cache_follows_its_store_when_a_transaction_is_aborted():
    fold = ProductFold()

    def step(stored, name):
        ((_, value),) = framed([Event("fact", "doc/1", Fact(name, "1"), id=name)])
        return fold.step(stored, b"doc/1", value, 1_780_000_000_000, 0)[0]

    committed = step(step(None, "a"), "b")
    step(committed, "aborted")

    assert [fact.name for fact in codec.decode(Snapshot, step(committed, "c")).facts] == ["a", "b", "c"]


def test_a_clone_without_the_release_is_told_how_to_get_it(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(release, "ROOT", tmp_path)
    monkeypatch.setattr(release, "CACHE", tmp_path / "cache")
    with pytest.raises(SystemExit, match="git fetch --unshallow"):
        release.checkout()
