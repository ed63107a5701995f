"""The events that are measured: agent runs from files, or generated ones, repeated under new subjects."""

import itertools
import random
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from bench.systems.small_fold import Call
from contextloop._events.json_form import decode_event, parse_event
from contextloop._events.types import ToolCall
from contextloop._events.validation import Validator
from contextloop._sources.files import Problem, read_file

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
_RUN_FILES = ("tau*/**/*.json.gz", "intercode/*/*.json*", "mini-swe-agent/*.tar.gz")
OPEN_RUNS = 1000
BUSY_SUBJECTS = [f"service/{number}" for number in range(5)]
_OWNERS = 2000


class Workload:
    """`runs` holds each run's validated events, and `name` says where they came from."""

    def __init__(self, files):
        if files:
            self.name = "the given files"
            events = [event for file in files for event in read_file(file) if not isinstance(event, Problem)]
        elif SHARED.is_dir():
            self.name, events = "real agent runs", _real_events()
        else:
            self.name, events = "generated SQL runs", _generated_events()
        by_subject = {}
        for event in events:
            by_subject.setdefault(event.subject, []).append(event)
        self.runs = list(by_subject.values())
        random.Random(1).shuffle(self.runs)

    def events(self, count, open_runs=OPEN_RUNS):
        """Events of `open_runs` runs at a time, taken in turn, as from a fleet of that many agents.

        Every run has an owner. One in eight is about a ticket of its own, and one in eight about one of the
        `BUSY_SUBJECTS`. An event that comes with an owner or an `about` keeps it.
        """
        waiting = (self._renamed(number, run) for number, run in enumerate(itertools.cycle(self.runs)))
        slots = list(itertools.islice(waiting, open_runs))
        for index in range(count):
            slot = index % open_runs
            while (event := next(slots[slot], None)) is None:
                slots[slot] = next(waiting)
            yield event

    def small_calls(self, count):
        """The SQL calls, or else all, as input to the small fold: 1,000 subjects at a time, 20 calls each."""
        calls = [event.payload for run in self.runs for event in run if isinstance(event.payload, ToolCall)]
        texts = [
            (
                call.tool,
                _ascii(call.arguments, 1000),
                None if call.ok else _ascii(call.error or "failed", 500),
            )
            for call in [call for call in calls if call.tool == "sql"] or calls
        ]
        for index, (tool, arguments, error) in zip(range(count), itertools.cycle(texts)):
            subject = f"run/{index // (20 * OPEN_RUNS)}-{index % OPEN_RUNS}"
            identity, time = f"{index:032x}", 1_780_000_000_000_000 + index
            yield Call(
                identity, subject, time, "tool_call", "agent", tool, arguments, not error, error, index % 500
            )

    @staticmethod
    def _renamed(number, run):
        subject, owner = f"run/{number}", f"user/{number % _OWNERS}"
        about = {0: [BUSY_SUBJECTS[number % len(BUSY_SUBJECTS)]], 4: [f"ticket/{number}"]}.get(number % 8, [])
        for step, event in enumerate(run):
            envelope = {"about": list(event.about or about), "owner": event.owner or owner}
            yield replace(event, subject=subject, id=f"{number}-{step}", **envelope)


def _ascii(text, limit):
    """Java and Python count other characters differently."""
    return text[:limit].encode("ascii", "replace").decode()


def _real_events():
    files = sorted(file for pattern in _RUN_FILES for file in SHARED.glob(pattern))
    lines = subprocess.run([sys.executable, SHARED / "to_events.py", *files], capture_output=True, check=True)
    validate = Validator().validate
    return [validate(decode_event(line)) for line in lines.stdout.splitlines()]


def _generated_events():
    chance, validate = random.Random(1), Validator().validate
    for number in range(5000):
        steps = [("run_started", {"intent": f"report {number % 20}"})]
        for _ in range(chance.randint(2, 14)):
            table, column = f"table_{chance.randrange(300)}", f"column_{chance.randrange(40)}"
            call = {
                "tool": "sql",
                "arguments": {"query": f"SELECT {column} FROM {table} WHERE id > {number}"},
            }
            if chance.random() < 0.2:
                call |= {"ok": False, "error": f"Unknown column '{column}' in 'field list'"}
            else:
                call |= {"ok": True, "result": [chance.randrange(10**6) for _ in range(40)]}
            steps.append(("tool_call", call))
        steps.append(("run_ended", {"ok": chance.random() < 0.7}))
        for name, payload in steps:
            yield validate(parse_event({"type": name, "subject": f"run/{number}", "payload": payload}))
