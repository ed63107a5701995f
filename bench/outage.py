"""Calls wasted on an API that is down, with and without the guard, and how soon calls resume.

Simulated workers run against the real folds and the real guard, on a simulated clock, so the figures do
not depend on the machine. A worker knows its own calls at once, and the fleet's only at each checkpoint.

    python bench/outage.py
"""

import heapq
import random
import statistics
from dataclasses import dataclass, replace

from contextloop._advice.guard import check
from contextloop._events.text import to_json
from contextloop._events.types import Event, ToolCall
from contextloop._record import SECOND, Time
from contextloop._topology.in_memory import Pipeline

SEEDS = 5
CALLS_PER_RUN = 10
CALL_SECONDS = 0.1


@dataclass(frozen=True)
class Scenario:
    """Times are in seconds. A worker thinks for about `pause` between calls, whether made or blocked."""

    workers: int = 20
    down_from: float = 20
    down_until: float = 320
    ends: float = 360
    pause: float = 1
    fails_after: float = CALL_SECONDS
    checkpoint: float = 0.5
    guard: bool = True
    seed: int = 0


@dataclass
class Outcome:
    """`resumed` is the time from the API's return to the last call that was blocked."""

    wasted: int = 0
    blocked_before: int = 0
    blocked_after: int = 0
    resumed: float = 0


class Simulation:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.outcome = Outcome()
        self._random = random.Random(scenario.seed)
        self._pipeline = Pipeline()
        self._turns = [0] * scenario.workers

    def run(self) -> Outcome:
        # Each entry is a worker's next moment, with the call that ends then, if one does.
        agenda: list[tuple[float, int, Event | None]] = [
            (self._random.random(), worker, None) for worker in range(self.scenario.workers)
        ]
        heapq.heapify(agenda)
        checkpoint = 0.0
        while agenda[0][0] < self.scenario.ends:
            time, worker, ending = heapq.heappop(agenda)
            while checkpoint <= time:
                self._pipeline.learn(_micros(checkpoint))
                checkpoint += self.scenario.checkpoint
            if ending is None:
                takes, ending = self._attempt(worker, time)
                heapq.heappush(agenda, (time + takes, worker, ending))
            else:
                self._pipeline.fold(ending, _micros(time))
                pause = self.scenario.pause * self._random.uniform(0.5, 1.5)
                heapq.heappush(agenda, (time + pause, worker, None))
        return self.outcome

    def _attempt(self, worker: int, time: float) -> tuple[float, Event]:
        """How long the worker's next call takes, and the event that it ends with."""
        scenario, outcome = self.scenario, self.outcome
        self._turns[worker] += 1
        subject = f"run/{worker}-{self._turns[worker] // CALLS_PER_RUN}"
        call = ToolCall("charge", True, to_json({"order": self._random.randrange(10**9)}))
        takes = CALL_SECONDS
        verdict = check(self._pipeline, subject, call.tool, call.arguments, _micros(time))
        if scenario.guard and verdict.action == "block":
            call.ok, call.blocked, takes = False, True, 0
            outcome.blocked_before += time < scenario.down_from
            if time >= scenario.down_until:
                outcome.blocked_after += 1
                outcome.resumed = time - scenario.down_until
        elif scenario.down_from <= time < scenario.down_until:
            call.ok, call.error, takes = False, "503 Service Unavailable", scenario.fails_after
            outcome.wasted += 1
        return takes, Event("tool_call", subject, call)


def _micros(seconds: float) -> Time:
    return Time(round(seconds * SECOND))


def main() -> None:
    print(f"Medians of {SEEDS} seeds.")
    print("workers  fails after  wasted, no guard  wasted, guard  blocked once back  resumed (worst)")
    for scenario in (Scenario(), Scenario(fails_after=10), Scenario(workers=4), Scenario(workers=100)):
        seeded = [replace(scenario, seed=seed) for seed in range(SEEDS)]
        bare = [Simulation(replace(each, guard=False)).run() for each in seeded]
        guarded = [Simulation(each).run() for each in seeded]
        resumed = [each.resumed for each in guarded]
        print(
            f"{scenario.workers:7}  {scenario.fails_after:9} s"
            f"  {statistics.median(each.wasted for each in bare):16,.0f}"
            f"  {statistics.median(each.wasted for each in guarded):13,.0f}"
            f"  {statistics.median(each.blocked_after for each in guarded):17,.0f}"
            f"  {statistics.median(resumed):.1f} s ({max(resumed):.1f} s)"
        )


if __name__ == "__main__":
    main()
