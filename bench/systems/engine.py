"""The small fold on our engine."""

import functools
import sys
from pathlib import Path
from types import SimpleNamespace

from bench.systems.small_fold import Call, Tally, fold
from contextloop._engine import worker
from contextloop._engine.options import Options
from contextloop._wire import codec
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Loop, Topic


def wire(app):
    bare_avro = SimpleNamespace(encode=codec.encode, decode=functools.partial(codec.decode, Tally))
    table = app.table(Topic.EPISODIC, bare_avro)

    @app.agent(app.source, name="tally")
    async def agent(stream):
        async for partition, records in app.batches(stream):
            rows = partition.rows(table)
            for record in records:
                call = codec.decode(Call, record.value)
                tally = rows.get(call.subject) or Tally()
                fold(tally, call)
                rows.put(call.subject, tally)


if __name__ == "__main__":
    brokers, namespace, directory = sys.argv[1:]
    settings = Settings(brokers=brokers, namespace=namespace)
    worker.run({Loop.FAST: wire}, settings, Options(data=Path(directory)))
