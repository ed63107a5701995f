"""What an agent is told. An arm is made anew for each run, so that all runs have the same history."""

import json

from bench.agents.records import Call, Record
from bench.agents.wiki import words
from contextloop import Run, testing

BUDGET = 500
_HOUR = 3600


class Nothing:
    def __init__(self, history: list[Record], run: Record) -> None:
        pass

    def first(self) -> str:
        """What the agent is told with its goal."""
        return ""

    def after(self, call: Call) -> str:
        """What the agent is told with a call's result."""
        return ""

    def close(self) -> None:
        pass


class Transcript(Nothing):
    """The whole last run of this task or, failing that, of the task that had the nearest goal."""

    def __init__(self, history: list[Record], run: Record) -> None:
        def overlap(earlier: Record) -> float:
            return len(words(earlier.goal) & words(run.goal)) / len(words(earlier.goal) | words(run.goal))

        last = {earlier.task: earlier for earlier in history}
        self._last = last.get(run.task) or last[max(history, key=overlap).task]

    def first(self) -> str:
        last = self._last
        lines = [f"An earlier run, which {'succeeded' if last.success else 'failed'}. Goal: {last.goal}"]
        for call in last.calls:
            lines += [
                f"{call.tool} {json.dumps(call.arguments)}",
                f"{'ok' if call.ok else 'failed'}: {call.output}",
            ]
        return "\n".join([*lines, f"Answer: {last.answer}"])


class ContextLoop(Nothing):
    """The real client and folds, in memory. The history's runs are an hour apart, and end a day ago."""

    def __init__(self, history: list[Record], run: Record) -> None:
        self._client = client = testing.connect(share="values")
        for earlier in history:
            replay = client.run(goal=earlier.goal, tools=earlier.tools)
            for call in earlier.calls:
                _record(replay, call)
            replay.end(ok=earlier.success)
            client.advance(_HOUR)
        client.advance(23 * _HOUR)
        self._run = client.run(goal=run.goal, tools=run.tools)
        self._told: set[str] = set()

    def first(self) -> str:
        return self._untold()

    def after(self, call: Call) -> str:
        _record(self._run, call)
        return "" if call.ok else self._untold()

    def close(self) -> None:
        self._client.close()

    def _untold(self) -> str:
        lines = [
            line for line in self._run.context(budget=BUDGET).text.splitlines() if line not in self._told
        ]
        self._told.update(lines)
        return "\n".join(lines)


def _record(run: Run, call: Call) -> None:
    outcome = {"result": call.output} if call.ok else {"error": call.output, "code": call.code}
    run.record(call.tool, call.arguments, ok=call.ok, **outcome)


ARMS = {"nothing": Nothing, "contextloop": ContextLoop, "transcript": Transcript}
