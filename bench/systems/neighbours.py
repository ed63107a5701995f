"""How soon another process sees a write, and what a read then costs, in three kinds of agent memory.

One process writes an event while another polls its subject. Prints the medians as JSON.
Usage: neighbours STORE BROKERS NAMESPACE DIRECTORY, with the events in DIRECTORY/events.json.
"""

import json
import multiprocessing
import os
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

_POLL_SECONDS = 0.0005
_PAUSE_SECONDS = 0.02


class ContextLoop:
    def __init__(self, brokers, namespace, directory):
        import contextloop

        self._client = contextloop.connect(brokers, namespace=namespace)

    def write(self, event):
        self._client.emit(**event)

    def count(self, subject):
        snapshot = self._client.context(subject).snapshot
        return snapshot.events if snapshot else 0


class LangGraph:
    """Its SQLite store, which serves the processes of one machine."""

    def __init__(self, brokers, namespace, directory):
        from langgraph.store.sqlite import SqliteStore

        self._opened = SqliteStore.from_conn_string(f"{directory}/store.db")
        self._store = self._opened.__enter__()
        self._store.conn.execute("PRAGMA journal_mode=WAL")
        self._store.setup()

    def write(self, event):
        self._store.put((event["subject"], "events"), event["id"], event)

    def count(self, subject):
        return len(self._store.search((subject, "events"), limit=100))


class Mem0:
    """With `infer=False`, which skips the LLM calls of its usual mode; MiniLM, and a Chroma server."""

    def __init__(self, brokers, namespace, directory):
        os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", MEM0_DIR=directory)
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
        from mem0 import Memory

        model = "Xenova/all-MiniLM-L6-v2"
        graph = "onnx/model_quantized.onnx"
        TextEmbedding.add_custom_model(model, PoolingType.MEAN, True, ModelSource(hf=model), 384, graph)
        port = int(Path(directory, "chroma.port").read_text())
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": model, "embedding_dims": 384}},
                "vector_store": {"provider": "chroma", "config": {"host": "127.0.0.1", "port": port}},
                "llm": {"provider": "openai", "config": {"api_key": "never used"}},
                "history_db_path": f"{directory}/history-{os.getpid()}.db",
            }
        )

    def write(self, event):
        self._memory.add(json.dumps(event), run_id=event["subject"], infer=False)

    def count(self, subject):
        return len(self._memory.get_all(filters={"run_id": subject}, top_k=100)["results"])


STORES = {"contextloop": ContextLoop, "langgraph": LangGraph, "mem0": Mem0}


def read(name, place, pipe):
    store = STORES[name](*place)
    pipe.send("ready")
    while True:
        subject, count = pipe.recv()
        while True:
            start = time.monotonic()
            if store.count(subject) >= count:
                break
            time.sleep(_POLL_SECONDS)
        pipe.send((start, time.monotonic()))


def main(name, *place):
    store, context = STORES[name](*place), multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=read, args=(name, place, theirs), daemon=True).start()
    theirs.close()
    ours.recv()
    written, visible, reads = Counter(), [], []
    for event in json.loads(Path(place[-1], "events.json").read_text()):
        written[event["subject"]] += 1
        ours.send((event["subject"], written[event["subject"]]))
        start = time.monotonic()
        store.write(event)
        read_start, seen = ours.recv()
        visible.append(seen - start)
        reads.append(seen - read_start)
        time.sleep(_PAUSE_SECONDS)
    medians = {"visible_ms": statistics.median(visible) * 1e3, "read_ms": statistics.median(reads) * 1e3}
    Path(place[-1], "result.json").write_text(json.dumps(medians))


if __name__ == "__main__":
    main(*sys.argv[1:])
