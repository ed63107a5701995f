from types import SimpleNamespace

import pytest

from contextloop._engine import bundler
from contextloop._engine.bundler import Bundler
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

ROW = b"x" * 1000


@pytest.fixture
def bundles_of(open_store, monkeypatch):
    """Stores this many rows, and gives the bundles that forty checkpoints with no change then write."""
    monkeypatch.setattr(bundler, "PART_BYTES", 3500)
    monkeypatch.setattr(bundler, "MOST_PARTS", 4)
    settings, store, parts = Settings(brokers="unused:1"), open_store(), {}
    store.topic = settings.name(Topic.SEMANTIC)

    def encode(part):
        data = b"".join([b"%d" % len(parts), *part.rows.values()])
        parts[data] = part
        return data

    def run(rows):
        store.write([(b"key-%02d" % number, ROW) for number in range(rows)], 7)
        app = SimpleNamespace(settings=settings, bundle_codec=SimpleNamespace(encode=encode))
        copier = Bundler(app, [SimpleNamespace(store=store)], {store.topic: "id"})
        written = [copier.outputs([]) for _ in range(40)]
        return [[parts[output.value] for output in outputs] for outputs in written if outputs]

    return run


def test_a_bundle_at_its_limit_is_written_once_and_whole_in_one_checkpoint(bundles_of):
    (bundle,) = bundles_of(12)
    assert [(part.index, part.position) for part in bundle] == [(0, 7), (1, 7), (2, 7), (3, 7)]
    assert [key for part in bundle for key in part.rows] == [f"key-{number:02}" for number in range(12)]


def test_no_part_of_a_bundle_past_its_limit_is_written(bundles_of):
    assert bundles_of(13) == []
