"""Events at every documented maximum, in four-byte characters, keep each record under its topic's limit."""

import random
from collections import Counter

from contextloop import testing
from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.json_form import parse_event
from contextloop._events.validation import Validator
from contextloop._memory import sizes
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.stats.app_records import app_event
from contextloop._record import MINUTE
from contextloop._wire import codec
from contextloop._wire.topics import MAX_RECORD_BYTES
from tests.support.scene import START

_FRAMING = 8 << 10
"""A record's key, and Kafka's own bytes."""


class Giants:
    """Seeded events, each as large as it may be, that pile up in the same few rows."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pool = "".join(chr(0x20000 + self.chance.randrange(40_000)) for _ in range(20_000))
        self.run, self.hub, self.scope, self.owner = (self.text(limits.SUBJECT_CHARS) for _ in range(4))
        self.kind, self.tool = self.name(), self.name()
        self.error = self.words(limits.ERROR_CHARS)

    def text(self, chars):
        start = self.chance.randrange(len(self.pool) - chars)
        return self.pool[start : start + chars]

    def name(self):
        return self.text(limits.NAME_CHARS)

    def words(self, chars=limits.SUMMARY_CHARS):
        return " ".join(self.text(39) for _ in range(chars // 40))

    def json(self):
        return {self.text(20): self.text(370) for _ in range(10)}

    def subjects(self, count):
        return [self.text(limits.SUBJECT_CHARS) for _ in range(count)]

    def event(self, type, payload, subject=None, **more):
        subject = subject or self.text(limits.SUBJECT_CHARS)
        envelope = {"id": self.text(limits.ID_CHARS), "source": self.name(), "share": "values"}
        envelope |= {"scope": self.scope, "owner": self.owner, "about": [self.hub], "subject": subject}
        return {"type": type, "payload": payload, **envelope, **more}

    def call(self, tool, ok, subject=None):
        call = {"tool": tool, "ok": ok, "arguments": self.json(), "receipt": self.name(), "read_only": False}
        call |= {"dependency": self.kind, "result": self.words(), "error": None if ok else self.error}
        return self.event("tool_call", call, subject)

    def state(self):
        name, words = self.name, self.words
        labels = {name(): name() for _ in range(limits.LABELS - 1)} | {"class": self.kind}
        incident = {"id": self.text(limits.ID_CHARS), "kind": self.kind, "cause": words(), "summary": words()}
        rule = {"when": {"tool": name(), "error": name()}, "advice": words()}
        steps = [{"tool": name(), "arguments": self.json()} for _ in range(limits.STEPS)]
        ruling = {"action": "block", "enforced": True, "rule": name(), "tool": name(), "call": name()}
        ruling |= {"arguments": words(), "reason": words()}
        piled = rule | {"when": {"tool": self.tool}, "steps": steps}
        return [
            self.event("incident", incident, labels=labels),
            self.event("change", {"kind": name(), "version": name(), "previous": name(), "summary": words()}),
            self.event("incident", incident | {"status": "resolved"}),
            self.event("fact", {"name": name(), "value": 1}),
            self.event("link", {"relation": name(), "target": self.subjects(1)[0]}),
            self.event("task", {"name": name()}),
            self.event(name(), {"message": words(limits.JSON_CHARS)}),
            self.event("message", {"text": words(limits.JSON_CHARS)}),
            self.event(t.RULING, ruling, self.hub),
            self.event("playbook", rule, self.hub, labels=labels),
            *([self.event("playbook", piled)] if self.chance.random() < 0.1 else []),
            self.event("metric", {"name": self.kind, "value": self.chance.lognormvariate(0, 50)}, self.hub),
            self.call(name(), False),
        ]

    def whole_run(self, subject):
        start = {"intent": self.kind, "goal": self.words(), "reads": self.subjects(limits.READS)}
        start["tools"] = [self.name() for _ in range(limits.TOOLS if subject == self.hub else 1)]
        failed = self.call(self.tool, False, subject)
        arguments = failed["payload"]["arguments"] | {"mode": self.text(8)}
        repaired = {"ok": True, "error": None, "arguments": arguments}
        return [
            self.event("run_started", start, subject, about=self.subjects(limits.ABOUT)),
            failed,
            self.event("tool_call", failed["payload"] | repaired, subject),
            self.call(self.tool, False, subject),
            *(self.call(self.name(), True, subject) for _ in range(9)),
            self.call(self.tool, True, subject),
            self.event(t.NOTE, {"text": self.words()}, subject),
            self.event("run_ended", {"ok": True, "summary": self.words()}, subject),
        ]

    def history(self):
        state = self.text(4096) * (limits.STATE_BYTES // 4 // 4096)
        yield self.event("run_checkpoint", {"step": 1, "state": state[1:]}, self.hub)
        yield self.event("incident", {"kind": self.kind}, about=[self.hub, *self.subjects(limits.ABOUT - 1)])
        for _ in range(CAPS["changes"]):
            yield from self.state()
        for subject in (*self.subjects(6), self.hub):
            yield from self.whole_run(subject)
        yield self.event("link", {"relation": self.name(), "target": self.run}, self.hub)
        for _ in range(CAPS["readings"]):
            read = self.call(self.name(), True, self.hub)
            yield read | {"payload": read["payload"] | {"read_only": True, "result": self.name()}}
        yield self.call(self.name(), False, self.hub)


def largest(seed):
    """The largest record of each class, and the snapshot's parts and the lessons' fields that were filled."""
    pipeline, validate = testing.connect()._transport._pipeline, Validator().validate
    found, filled = Counter(), set()

    def measure(records):
        for record in records:
            name = type(record).__name__
            found[name] = max(found[name], len(codec.encode(record)))

    giants = Giants(seed)
    events = [validate(parse_event(form)) for form in giants.history()]
    for number, event in enumerate(events, 1):
        now = START + number * MINUTE // 100
        pipeline.fold(event, now)
        hub = pipeline.snapshot(giants.hub)
        filled.update(part for part in CAPS if getattr(hub, part))
        # A snapshot is at its largest just before it is cut down.
        measure([app_event(event, hub, now), *([hub] if hub.events % 32 == 31 else [])])
        if number % 600 == 0 or number == len(events):
            measure(pipeline.learn(now))
            pipeline.summarise()
            measure([*pipeline.semantics.rows.values(), *pipeline.playbooks.rows.values()])
            measure([*pipeline.stats(giants.hub), hub])
    filled.update(key.split("/")[1] for key in pipeline.playbooks.scan("lesson/"))
    return found, filled


def test_the_largest_events_keep_every_record_under_its_limit():
    found, filled = largest(1)
    assert set(found) == {"Snapshot", "Observation", "Semantic", "Playbook", "Stat", "AppEvent"}
    assert filled >= {*CAPS, "cases", "examples", "notes", "traps", "habits"}
    assert max(found.values()) < MAX_RECORD_BYTES - _FRAMING, found


def test_without_the_bounds_in_bytes_records_pass_the_limit(monkeypatch):
    monkeypatch.setattr(sizes, "size", lambda _value: 0)
    found, _ = largest(1)
    assert {name for name in found if found[name] > MAX_RECORD_BYTES} >= {"Snapshot", "Playbook"}, found
