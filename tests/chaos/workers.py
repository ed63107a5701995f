"""The worker processes, and the supervisor that restarts those that exit."""

import itertools
import json
import multiprocessing
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from tests.chaos import launcher

SESSION_SECONDS = 5
_APP = str(Path(__file__).with_name("app.py"))

# Forking from a server that has done the imports saves each start over a second of CPU.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["tests.chaos.launcher"]
    + [f"contextloop.{name}" for name in ("_cli.worker", "_engine.worker", "_loops.binder", "_topology.app")]
)


class Worker:
    """A name and a disk, run by one process after another."""

    def __init__(self, name, loops, options, crew):
        self.name = name
        self.loops = ("fast", "slow") if loops == "all" else (loops,)
        self.disk = crew.directory / name
        self._arguments = [loops, "--data", str(self.disk), *options]
        self._arguments += [] if crew.release else ["--app", _APP]
        self.is_old = crew.is_old
        self._crew = crew
        self._starts = itertools.count()
        self.start()

    def start(self, trap="", signal=0):
        self.log = self.disk.with_suffix(f".{next(self._starts)}.log")
        self.probe = _FORKS.RawValue(launcher.Probe)
        self.set_trap(trap, signal)
        environment, fencing = self._crew.settings.environment(), self._crew.fencing
        # A spawned process imports everything afresh, along the path that its parent has at that moment.
        context = multiprocessing.get_context("spawn") if self.is_old else _FORKS
        first = [str(self._crew.release / "pipelines")] if self.is_old else []
        self.process = context.Process(
            target=launcher.run, args=(self.probe, self._arguments, environment, self.log, fencing)
        )
        with mock.patch.object(sys, "path", [*first, *sys.path]):
            self.process.start()

    def set_trap(self, trap, signal):
        self.probe.sprung, self.probe.signal = False, signal
        self.probe.trap = trap.encode()

    def kill(self):
        """Returns the exit code, which is -9 only if the process was still running."""
        self.process.kill()
        self.process.join()
        return self.process.exitcode

    def last_words(self):
        lines = self.log.read_text().splitlines()
        failures = [json.loads(line)["message"] for line in lines if "contextloop._engine.failure" in line]
        return failures[0] if failures else f"unexpected exit code {self.process.exitcode}"


class Crew:
    """Two workers that run both loops, and at times a third. With a `release`, they start as that."""

    def __init__(self, settings, directory, chance, fencing, release=None):
        self.release, self.is_old = release, release is not None
        self.settings, self.directory, self.fencing = settings, directory, fencing
        self.exits = Counter()
        """The last words of the workers that ended by themselves."""
        self.members = []
        self._chance = chance
        self._names = (f"worker-{number}" for number in itertools.count())
        self._standbys = chance.choice("01")
        self.add("all")
        self.add("all")

    def add(self, loops):
        name = next(self._names)
        options = ["--session-timeout", str(SESSION_SECONDS), "--standbys", self._standbys]
        options += ["--cache-mb", self._chance.choice(("1", "32"))]
        options += self._chance.choice(([], ["--instance-id", name]))
        self.members.append(Worker(name, loops, options, self))
        return self.members[-1]

    def supervise(self, besides=None):
        for worker in self.members:
            if worker is not besides and worker.process.exitcode is not None:
                self.note_exit(worker)
                worker.start()

    def note_exit(self, worker):
        self.exits[worker.last_words()] += 1

    def close(self):
        for worker in self.members:
            worker.kill()
