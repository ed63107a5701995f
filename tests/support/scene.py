"""Both loops in memory with a clock moved by hand, for tests of the pure folds."""

from contextloop._advice.render import render
from contextloop._events.json_form import parse_event
from contextloop._events.validation import Validator
from contextloop._record import SECOND
from contextloop._topology.in_memory import Pipeline

START = 1_782_914_400 * SECOND  # 2026-07-01 14:00Z


class Scene:
    def __init__(self):
        self.view = Pipeline()
        self.now = START
        self._validator = Validator()

    def emit(self, type, subject, payload=None, ago=0, **envelope):
        self.now += 1
        form = {"type": type, "subject": subject, "payload": payload, "timestamp": self.now - ago, **envelope}
        self.view.apply(self._validator.validate(parse_event(form)), self.now)

    def call(self, subject, tool, arguments=None, error=None, read_only=None, duration_ms=None, **envelope):
        payload = {"tool": tool, "arguments": arguments, "ok": error is None, "error": error}
        self.emit(
            "tool_call", subject, {**payload, "read_only": read_only, "duration_ms": duration_ms}, **envelope
        )

    def fact(self, subject, name, value, **envelope):
        self.emit("fact", subject, {"name": name, "value": value}, **envelope)

    def wait(self, duration):
        self.now += duration
        self.view.expire(self.now)

    def snapshot(self, subject):
        return self.view.snapshot(subject)

    def render(self, subject, budget=500, **options):
        return render(self.view, subject, self.now, budget=budget, **options)

    def text(self, subject, budget=500, **options):
        return self.render(subject, budget, **options).text
