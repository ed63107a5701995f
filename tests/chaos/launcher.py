"""`contextloop worker`, patched from outside so that it can be stopped at an exact point of its work."""

import asyncio
import ctypes
import multiprocessing
import os
import random
import signal
import threading
import time

import contextloop
from contextloop._cli.main import main
from contextloop._engine import assignment
from contextloop._engine.checkpoint import Checkpoint
from contextloop._engine.restorer import Restorer
from contextloop._engine.store import Store
from tests.loops import buggy

STEPS = ("confirm_forwards", "send", "commit", "store")


class Probe(ctypes.Structure):
    """Memory that one worker process shares with the harness."""

    _fields_ = [
        ("fast", ctypes.c_long),  # Checkpoints that held rows of the fast loop.
        ("slow", ctypes.c_long),
        ("restored", ctypes.c_long),  # Changelog records read in recovery, or as a standby.
        ("trap", ctypes.c_char * 64),  # "<loop> <point>", set by the harness.
        ("signal", ctypes.c_int),  # What the worker sends itself there.
        ("sprung", ctypes.c_bool),
        ("source", ctypes.c_char * 4096),  # Where its `contextloop` was imported from.
    ]


def run(probe, arguments, environment, log, fencing):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.environ.update(environment)
    threading.Thread(target=_die_with_harness, daemon=True).start()
    if not fencing:
        shared_id = assignment.transactional_id
        assignment.transactional_id = lambda *parts: f"{shared_id(*parts)}-{os.getpid()}"
    probe.source = os.fsencode(contextloop.__file__)
    buggy.plant()
    Traps(probe).lay()
    main(["worker", *arguments], prog_name="contextloop")


def _die_with_harness():
    multiprocessing.parent_process().join()
    os._exit(1)


class Traps:
    """A trap springs only in a checkpoint that holds rows, never in one that is just a heartbeat."""

    def __init__(self, probe):
        self._probe = probe
        self._open_transactions = 0

    def lay(self):
        for step in STEPS:
            self._wrap_step(step)
        self._wrap_restore()

    def _is_set(self, loop, point):
        return self._probe.trap == f"{loop} {point}".encode()

    def _spring(self):
        self._probe.trap, self._probe.sprung = b"", True
        signal.raise_signal(self._probe.signal)

    def _wrap_step(self, step):
        original = getattr(Checkpoint, step)

        async def wrapped(checkpoint):
            loop = _loop_with_rows(checkpoint)
            # On a slow cluster transactions would otherwise always overlap, and that trap never spring.
            while step == "send" and self._open_transactions and b"alone" in self._probe.trap:
                await asyncio.sleep(0.002)
            self._before(step, loop, checkpoint)
            self._open_transactions += step == "send"
            await original(checkpoint)
            self._open_transactions -= step == "commit"
            self._after(step, loop, checkpoint)

        setattr(Checkpoint, step, wrapped)

    def _before(self, step, loop, checkpoint):
        match step:
            case "confirm_forwards" if self._is_set(loop, "forwarding") and checkpoint.forwards.unconfirmed:
                self._spring()
            # Unfenced, a transaction left open by another partition would only hold readers up.
            case "send" if self._is_set(loop, "alone before send") and not self._open_transactions:
                self._spring()
            case "commit" if self._is_set(loop, "during commit"):
                self._probe.trap = b""
                asyncio.get_running_loop().call_soon(self._spring_soon)
            case "store" if self._is_set(loop, "between tables"):
                self._spring_after_next_write()

    def _after(self, step, loop, checkpoint):
        if loop and step == "store":
            setattr(self._probe, loop, getattr(self._probe, loop) + 1)
        if self._is_set(loop, f"after {step}"):
            if step == "send":
                checkpoint.writer.producer.flush(10)
            self._spring()

    def _spring_soon(self):
        """The commit goes on in its thread, while the event loop cannot reach the next step."""
        time.sleep(random.uniform(0, 0.01))
        self._spring()

    def _spring_after_next_write(self):
        write = Store.write

        def write_and_spring(*arguments, **options):
            write(*arguments, **options)
            self._spring()

        Store.write = write_and_spring

    def _wrap_restore(self):
        receive = Restorer.receive

        async def wrapped(restorer, batch):
            recovering = not restorer.restored.is_set() and restorer.store.topic.endswith(".episodic")
            await receive(restorer, batch)
            self._probe.restored += len(batch.records)
            if self._is_set("any", "in recovery") and recovering and batch.records:
                self._spring()

        Restorer.receive = wrapped


def _loop_with_rows(checkpoint):
    for change in checkpoint.changes:
        for topic, loop in ((".context.episodic", "fast"), (".context.semantic", "slow")):
            if change.encoded and change.rows.store.topic.endswith(topic):
                return loop
    return None
