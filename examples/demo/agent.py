"""A scripted agent. Each lives in a process of its own, and learns of the others only through Kafka."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import contextloop
from examples.demo.world import Shop

PATIENCE = 60


class Outcome(NamedTuple):
    """`time` is when the call ended, or when the guard stopped it."""

    status: str
    detail: Any
    time: float


class Agent:
    def __init__(self, name: str, shop: Shop) -> None:
        self._shop = shop
        self._client = contextloop.connect(source=name, share="values")

    def start(self, run: str, about: list[str], goal: str | None = None) -> None:
        self._run = self._client.run(run, goal=goal, about=about, guard="enforce")
        self._client.flush()

    def end(self) -> Outcome:
        self._run.end()
        return Outcome("ok", None, time.time())

    def call(self, tool: str, *arguments: Any) -> Outcome:
        try:
            return Outcome("ok", self._run.call(getattr(self._shop, tool), *arguments), time.time())
        except contextloop.Blocked as blocked:
            return Outcome("blocked", blocked.verdict.reason, time.time())
        except Exception as error:
            return Outcome("failed", str(error), time.time())

    def context(self) -> str:
        return self._run.context(budget=300).text

    def best_fix(self, tool: str, arguments: dict[str, Any]) -> list[str]:
        """The tools that have fixed this call's failure, which a model would read from the context."""
        playbook = self._run.check(tool, arguments).playbook
        return [step.tool for step in playbook.fixes[0].steps] if playbook and playbook.fixes else []

    def watch(self, subject: str) -> None:
        self._updates = self._client.watch(subject)

    def await_push(self, text: str) -> float:
        """When an update of the watched subject that holds this text arrived."""
        while update := self._updates.get(PATIENCE):
            if text in update.text:
                return time.time()
        raise TimeoutError(f"{text!r} was never pushed")

    def await_context(self, text: str) -> float:
        """When this text was first in the run's context."""
        return _when(lambda: text in self._client.context(self._run.subject).text)

    def await_allowed(self, tool: str) -> None:
        _when(lambda: self._run.check(tool).action == "allow")

    def close(self) -> None:
        self._client.close()


def _when(condition: Callable[[], bool]) -> float:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing came in {PATIENCE} s")
        time.sleep(0.005)
    return time.time()
