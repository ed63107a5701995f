"""One agent's way through its tasks."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from bench.agents.arms import ARMS
from bench.agents.loopback import Refusal
from bench.agents.plan import history_of, set_up, tasks_of
from bench.agents.records import Call, Record, Seat, load, save
from bench.agents.tasks.task import Task

CALLS = 20


class Attempt:
    """A task that is being played."""

    def __init__(self, task: Task, seat: Seat, history: list[Record]) -> None:
        self.place, self.case, goal = set_up(task, seat)
        self.record = Record(seat, task.name, task.kind, goal, list(self.place.tools), pair=task.pair)
        self._arm = ARMS[seat.arm](history, self.record)
        self.place.callback(self._arm.close)
        self.record.told = self._arm.first()

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        result = self.place.call(tool, arguments)
        call = Call(tool, arguments, result.ok, result.output, result.code)
        self.record.calls.append(call)
        call.told = self._arm.after(call)
        return call

    def finish(self, answer: str) -> Record:
        with self.place:
            self.record.answer, self.record.success = answer, self.case.passes(answer)
        return self.record


class Session:
    """Its replies are all that an agent sees. It goes on from the last run that was saved."""

    def __init__(self, seat: Seat, results: Path, history: Path, kinds: Collection[str] = ()) -> None:
        self._seat, self._results = seat, results
        self._history = history_of(seat, history, results)
        played = {run.task for run in load(seat.path(results))}
        tasks = [task for task in tasks_of(seat) if not kinds or task.kind in kinds]
        self._left = [task for task in tasks if task.name not in played]
        self._total = len(tasks)
        self._attempt: Attempt | None = None

    def task(self) -> dict[str, Any]:
        if not self._left:
            return {"done": True}
        attempt = self._attempt = self._attempt or Attempt(self._left[0], self._seat, self._history)
        return {
            "task": f"{self._total - len(self._left) + 1} of {self._total}",
            "goal": attempt.record.goal,
            "tools": [tool.describe() for tool in attempt.place.tools.values()],
            **_context(attempt.record.told),
        }

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        attempt = self._open()
        if len(attempt.record.calls) >= CALLS:
            raise Refusal(429, f"a task may take {CALLS} calls; finish this one")
        call = attempt.call(tool, arguments)
        return {"ok": call.ok, "output": call.output, **_context(call.told)}

    def finish(self, answer: str) -> dict[str, Any]:
        save(self._open().finish(answer), self._results)
        self._attempt = None
        del self._left[0]
        return self.task()

    def close(self) -> None:
        if self._attempt:
            self._attempt.place.close()

    def _open(self) -> Attempt:
        if self._attempt is None:
            raise Refusal(409, "no task is open; GET this session's address")
        return self._attempt


def _context(told: str) -> dict[str, str]:
    return {"context": told} if told else {}
