"""An agent of either version, for `bench.readers` to measure. Usage: reader KIND [RUNS_FILE].

It prints the time and the memory that connecting took. With a file of runs it then replays them, one at a
time, and for each line that it is sent prints its CPU time, and how many of its reads were not fresh.
"""

import itertools
import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import confluent_kafka.admin  # noqa: F401  Importing it is no part of connecting.
import psutil

import contextloop
from contextloop.integrations._session import Session

STEP_SECONDS = 0.5
statuses = Counter()


def work(client, kind, runs):
    for number, calls in enumerate(itertools.cycle(runs)):
        name = f"agent-{os.getpid()}-{number}"
        options = {"about": [f"ticket/{name}" if number % 2 else f"service/{number % 5}"], "owner": "user/1"}
        run = Session(client, name, options).run if kind == "integration" else client.run(name, **options)
        for tool, arguments, error in calls:
            statuses[run.context().status] += 1
            time.sleep(STEP_SECONDS)
            run.check(tool, arguments)
            run.record(tool, arguments, ok=error is None, error=error)
        run.end()


def report():
    for _ in sys.stdin:
        print(time.process_time(), statuses.total() - statuses["fresh"], flush=True)


def main(kind, runs_file=None):
    memory, began = psutil.Process().memory_info().rss, time.perf_counter()
    with contextloop.connect(subjects=[] if kind == "lean" else None, timeout=120) as client:
        print(time.perf_counter() - began, psutil.Process().memory_info().rss - memory, flush=True)
        if runs_file:
            threading.Thread(target=report, daemon=True).start()
            work(client, kind, json.loads(Path(runs_file).read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
