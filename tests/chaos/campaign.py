"""One seed: brokers, workers, load and readers; the faults; and then the oracle."""

import math
import random
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import contextloop
from contextloop._local.kafka import LocalKafka
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import BUNDLED, Topic
from tests.chaos import oracle
from tests.chaos.faults import FAULTS, roll
from tests.chaos.lean import LeanAgent
from tests.chaos.load import Load
from tests.chaos.reader import SCHEMAS, Observer, decoder
from tests.chaos.workers import Crew
from tests.support.kafka import read_topic, wait_until
from tests.support.workers import end_offsets, latest

PARTITIONS = 3
HANG_SECONDS = 100
"""Less than a worker's own stall time-out, so that its exit cannot hide a hang."""

_ROLL = "rolling upgrade or rollback"
_TRIES = 5
_OVERLAP = 0.3
"""The share of faults after which the next one does not wait for every partition to recover."""
_BROKER = {
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "log.segment.delete.delay.ms": 1000,
}


@dataclass
class Report:
    findings: oracle.Findings = field(default_factory=oracle.Findings)
    landed: Counter = field(default_factory=Counter)
    exits: Counter = field(default_factory=Counter)
    events: int = 0
    subjects: int = 0
    lean_subjects: int = 0
    records: int = 0

    @property
    def crashes(self):
        """A worker may exit when it is fenced or loses Kafka, but never for these reasons."""
        return [
            words for words in self.exits if any(x in words for x in ("unexpected", "no progress", "gap"))
        ]


class Campaign:
    """The seed fixes the faults, their order and the workers' options, but not the timing."""

    def __init__(self, directory, seed, brokers=1, fencing=True, say=print, release=None):
        self.chance = random.Random(seed)
        self._report, self._say = Report(), say
        self._seed, self._faults = seed, dict(FAULTS[brokers])
        self._release = release
        if release:  # It would not survive poison, and it has no apps.
            del self._faults["poison"]
        with ExitStack() as stack:
            self.kafka = LocalKafka(directory / "kafka", nodes=brokers, properties=_BROKER)
            stack.callback(self.kafka.kill)
            self.kafka.start()
            self.settings = Settings(brokers=self.kafka.brokers, namespace="chaos")
            TopicAdmin(self.settings, HANG_SECONDS).create(PARTITIONS, brokers)
            self.crew = Crew(self.settings, directory, random.Random(f"crew {seed}"), fencing, release)
            stack.callback(self.crew.close)
            self.observer = stack.enter_context(closing(Observer(self.settings, PARTITIONS, not release)))
            self._client = stack.enter_context(self._connect())
            self.load = Load(
                self.settings, PARTITIONS, self._client, random.Random(f"load {seed}"), not release
            )
            stack.callback(self.load.close)
            lean = LeanAgent(stack.enter_context(self._connect(subjects=[])), self._client)
            self._lean = stack.enter_context(closing(lean))
            self.close = stack.pop_all().close

    def run(self, faults, events, kinds=(), seconds=math.inf):
        """Raises `AssertionError` after a hang. Every kind comes once before any comes twice."""
        names, shuffler, plan = list(kinds or self._faults), random.Random(self._seed), []
        # The kills are quick, and each may hit another interleaving, so later rounds have more of them.
        kills = [name for name in names if name.startswith("kill") and "broker" not in name]
        while len(plan) < faults:
            round_ = names + 2 * kills if plan else names
            plan += shuffler.sample(round_, len(round_))
        if self._release:
            plan = [each for name in plan for each in (_ROLL, name)]
        deadline = time.monotonic() + seconds
        self.wait_recovered()
        for number, name in enumerate(plan[:faults], 1):
            if (began := time.monotonic()) > deadline:
                break
            self.load.goal = events * number // faults
            self.inject(name)
            if shuffler.random() >= _OVERLAP:
                self.wait_recovered()
            pause, self.observer.longest_pause = self.observer.longest_pause, 0.0
            took = f"{time.monotonic() - began:5.1f} s, longest pause {pause:4.1f} s"
            self._say(f"{number:4} {name:28} {took} {self.load.sent:11,} events")
        while self.load.sent < events and time.monotonic() < deadline:
            self.wait_recovered()
        self.load.finish()
        self._lean.finish(self.load.ledger)
        self._drain()
        return self._judge()

    # For the faults.

    def inject(self, name):
        """A try can miss, as when its victim is fenced first."""
        fault = roll if name == _ROLL else self._faults[name]
        assert any(fault(self) for _ in range(_TRIES)), f"{name} never landed"
        self._report.landed[name] += 1

    def wait(self, condition, what, besides=None, interval=0.02):
        """Meanwhile, restart any worker that exits."""

        def supervised():
            self.crew.supervise(besides)
            return condition()

        return wait_until(supervised, what, HANG_SECONDS, interval)

    def victim(self, loop=None, among=None):
        """A worker and one of its loops, which has just committed rows."""
        jobs = [(w, each) for w in among or self.crew.members for each in w.loops if loop in (None, each)]
        self.chance.shuffle(jobs)
        before = {(worker.process, each): getattr(worker.probe, each) for worker, each in jobs}

        def working():
            busy = (
                (w, each) for w, each in jobs if getattr(w.probe, each) > before.get((w.process, each), 0)
            )
            return next(busy, None)

        # The first to commit would mostly be a fast loop.
        time.sleep(0.25)
        return self.wait(working, "a worker to commit rows")

    def beating_since(self, moment):
        """The partitions of the context topics that have committed a checkpoint begun since then."""
        beats = self.observer.heartbeats.copy()
        return {place for place, heartbeat in beats.items() if heartbeat["time"].timestamp() > moment}

    def wait_recovered(self, besides=None):
        """Until every partition of both loops has committed new input."""
        moment, before = time.time(), self._positions()

        def is_recovered():
            now = self._positions()
            moved = {place for place in self.beating_since(moment) if now[place] > before[place]}
            return len(moved) == len(self.observer.places)

        self.wait(is_recovered, "every partition to move", besides)

    # The end.

    def _positions(self):
        beats = self.observer.heartbeats
        return {place: beats[place]["position"] if place in beats else 0 for place in self.observer.places}

    def _drain(self):
        """Each loop's second round takes in the copies that its first one sent to other partitions."""
        fast, slow = (
            (Topic.EVENTS, [Topic.EPISODIC]),
            (Topic.OBSERVATIONS, [Topic.SEMANTIC, Topic.PROCEDURAL, Topic.STATS]),
        )
        for source, contexts in (fast, fast, slow, slow):
            ends = end_offsets(self.settings, source)
            for place in (
                (topic, number)
                for topic in contexts
                for number in ends
                if (topic, number) in self.observer.places
            ):
                while (position := self._positions()[place]) < ends[place[1]]:
                    self.wait(lambda p=place, at=position: self._positions()[p] > at, f"{place} to drain")

    def _judge(self):
        report, ledger = self._report, self.load.ledger
        findings, committed = report.findings, self.observer.rows
        self._client._transport.wait_until_processed(HANG_SECONDS)
        with self._connect() as late:
            oracle.check_view(findings, "a late client", _view(late), committed)
        oracle.check_view(findings, "the live client", _view(self._client), committed)
        self._judge_lean_clients(findings, committed)
        self.crew.supervise()
        self.crew.close()
        rows = {topic: latest(self.settings, topic, bytes) for topic in SCHEMAS}
        oracle.check_view(findings, "a late Kafka reader", rows, committed)
        snapshots, semantics, playbooks, stats = (
            map(decoder(SCHEMAS[t], release=self._release), rows[t].values()) for t in SCHEMAS
        )
        oracle.check_snapshots(findings, ledger, snapshots)
        oracle.check_tools(findings, ledger, semantics, playbooks)
        if not self._release:
            oracle.check_app(findings, ledger, stats)
        letters = (message.value() for message in read_topic(self.settings, Topic.DEAD_LETTERS))
        oracle.check_dead_letters(findings, ledger, map(decoder("dead_letter"), letters))
        findings.setbacks += self.observer.setbacks
        report.exits, report.records = self.crew.exits, self.observer.records
        report.events, report.subjects = ledger.events, len(ledger.serials)
        return report

    def _judge_lean_clients(self, findings, committed):
        learned = {topic: committed[topic] for topic in BUNDLED}
        with self._connect(subjects=[]) as late:
            oracle.check_view(findings, "a late lean client", _view(late), learned)
        self._lean.client._transport.wait_until_processed(HANG_SECONDS)
        held = self._lean.snapshots()
        view = _view(self._lean.client) | {Topic.EPISODIC: held}
        expected = learned | {Topic.EPISODIC: {each: committed[Topic.EPISODIC].get(each) for each in held}}
        oracle.check_view(findings, "the live lean client", view, expected)
        findings.diverged += dict.fromkeys(self._lean.miscounts)
        self._report.lean_subjects = len(held)

    def _connect(self, **options):
        return contextloop.connect(
            self.kafka.brokers, namespace=self.settings.namespace, timeout=HANG_SECONDS, **options
        )


def _view(client):
    """A client renders from these bytes, with its own unconfirmed writes over them."""
    transport = client._transport
    mirror = transport.mirror
    snapshots = {
        subject: value if transport.view.snapshot(subject) == mirror.snapshot(subject) else b"overlaid"
        for subject, value in mirror.snapshots.rows.copy().items()
    }
    tables = (mirror.semantics, mirror.playbooks, mirror.stat_records)
    return dict(zip(SCHEMAS, (snapshots, *(table.rows for table in tables)), strict=True))
