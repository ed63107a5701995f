import contextlib
import json
from types import SimpleNamespace

import pytest

from contextloop._engine.hooks.tables import _RocksDB
from contextloop._engine.options import Options
from contextloop._engine.store import Store
from tests.support.workers import Worker


@pytest.fixture
def counter(settings, tmp_path):
    """Starts a worker of `counter.py`. Workers of one name use one disk, one after the other."""
    with contextlib.ExitStack() as workers:

        def start(name="one", settings=settings, **options):
            pairs = [f"{option}={json.dumps(value)}" for option, value in options.items()]
            worker = Worker(settings, tmp_path / name, *pairs, module=["tests.engine.counter"])
            return workers.enter_context(worker)

        yield start


@pytest.fixture
def open_store(tmp_path):
    """Opens a real RocksDB store, with just enough of a Faust table around it."""
    conf = SimpleNamespace(tabledir=tmp_path, table_key_index_size=1)
    table = SimpleNamespace(name="table", changelog_topic_name="changelog")
    table.data = _RocksDB("rocksdb://", SimpleNamespace(conf=conf, options=Options(data=tmp_path)), table)
    table.partition_path = table.data.partition_path
    return lambda partition=0: Store(table, partition)
