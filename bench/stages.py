"""Where an event's time goes: each stage of both folds by itself, with no broker and no engine."""

import gc
import time
from collections import Counter
from contextlib import contextmanager

from bench.systems import small_fold
from contextloop._engine.fetcher import BATCH_RECORDS
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._memory.fast import FastMemory, read_calls
from contextloop._memory.table import DictTable
from contextloop._wire import codec

_CHECKPOINTS = 5
# About a second's work, which is what a checkpoint holds under backlog.
_PRODUCT_BATCHES = 8
_SMALL_BATCHES = 50


def stages_round(workload):
    """Microseconds of CPU an event, by stage."""
    gc.collect()
    gc.disable()
    try:
        return _product(workload) | _small(workload)
    finally:
        gc.enable()


class _Clock:
    def __init__(self, prefix, items):
        self._prefix, self._seconds = prefix, Counter()
        self._records = [codec.encode(item) for item in items]

    def checkpoints(self):
        size = len(self._records) // _CHECKPOINTS
        for first in range(0, len(self._records), size):
            starts = range(first, first + size, BATCH_RECORDS)
            yield [self._records[start : start + BATCH_RECORDS] for start in starts]

    @contextmanager
    def stage(self, name):
        start = time.thread_time()
        yield
        self._seconds[name] += time.thread_time() - start

    def figures(self):
        count = len(self._records)
        return {f"{self._prefix}_{name}_us": spent / count * 1e6 for name, spent in self._seconds.items()}


def _product(workload):
    clock = _Clock("stage", workload.events(_CHECKPOINTS * _PRODUCT_BATCHES * BATCH_RECORDS))
    validate, memory = Validator().validate, FastMemory(DictTable(), DictTable())
    for batches in clock.checkpoints():
        changed = {}
        for records in batches:
            now = time.time_ns() // 1000
            with clock.stage("decode"):
                events = [codec.decode(Event, record) for record in records]
            with clock.stage("validate"):
                events = [validate(event) for event in events]
            with clock.stage("read_calls"):
                calls = read_calls(events)
            with clock.stage("fold"):
                for event, call in zip(events, calls, strict=True):
                    changed[event.subject] = memory.apply(event, event.subject, now, 0, call)
        with clock.stage("encode"):
            for record in (*changed.values(), *memory.observations.drain()):
                codec.encode(record)
    return clock.figures()


def _small(workload):
    clock = _Clock("small_stage", workload.small_calls(_CHECKPOINTS * _SMALL_BATCHES * BATCH_RECORDS))
    for batches in clock.checkpoints():
        tallies = {}
        for records in batches:
            with clock.stage("decode"):
                calls = [codec.decode(small_fold.Call, record) for record in records]
            with clock.stage("fold"):
                for call in calls:
                    tally = tallies[call.subject] = tallies.get(call.subject) or small_fold.Tally()
                    small_fold.fold(tally, call)
        with clock.stage("encode"):
            for tally in tallies.values():
                codec.encode(tally)
    return clock.figures()
