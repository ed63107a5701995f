"""One process's turn at a run: steps, until it is done or reaches its limit."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, assert_never

from contextloop._client.log import log
from contextloop._client.run import Run
from contextloop._client.subjects import Subjects
from contextloop._client.tools import copied
from contextloop._controller.actor import Actor, Outdated
from contextloop._controller.decision_inputs import UNKNOWN_CALL, DecisionInputs
from contextloop._controller.invoker import Invoker
from contextloop._controller.policy import Policy, pauses
from contextloop._controller.progress import Completion, Progress, encode_state
from contextloop._controller.steps import Call, Complete, Decision, Done, Outcome, Result, Step, Task, Wait
from contextloop._events import types
from contextloop._events.text import from_json
from contextloop._memory.keys import rule_key
from contextloop._memory.procedural.errors import replay
from contextloop._memory.procedural.fix_advice import Trouble
from contextloop._memory.procedural.rules import written
from contextloop._record import Time
from contextloop._wire.topics import Topic

DECISIONS = 5
"""How many decisions in a row may be outdated before the run gives up."""


@dataclass(frozen=True, slots=True)
class Plan:
    """What a controller was given. A list of policies is a function followed by its fallbacks."""

    decide: list[Policy]
    tools: dict[str, list[Policy]]
    replay: frozenset[str]
    volatile: frozenset[str]
    max_steps: int
    budget: int


class _AlwaysOutdated(Exception):
    """The context changes faster than `decide` answers."""


def result_of(run_id: str, progress: Progress, done: Done) -> Result:
    return Result(run_id, done.ok, done.summary, from_json(progress.state), progress.step)


class Loop:
    """`progress` changes only once a decision is acted on, and `save` follows each change."""

    def __init__(
        self, plan: Plan, run: Run, invoker: Invoker, progress: Progress, save: Callable[[Progress], None]
    ) -> None:
        self._plan, self._run, self._invoker = plan, run, invoker
        self._progress, self._save = progress, save
        self._transport = run._client._transport

    def run(self) -> Result:
        self._recover()
        done = self._steps()
        self._run.end(done.ok, done.summary)
        return result_of(self._run.id, self._progress, done)

    def _recover(self) -> None:
        """Finish the step that the last holder died in."""
        self._run._ensure_resumed()
        progress = self._progress
        if unknown := progress.pending:
            call = unknown.call
            self._run._emit(UNKNOWN_CALL, {"tool": call.tool, "arguments": call.arguments})
            self._run._warn(f"the outcome of the last {call.tool} call is unknown: {unknown.error}")
            self._finish_step(dataclasses.replace(progress, replay=[]), unknown)
        elif progress.completed:
            self._send_completion()
        elif progress.step == 0:
            self._save(progress)

    def _steps(self) -> Done:
        while self._progress.done is None:
            if self._progress.step >= self._plan.max_steps:
                return Done(f"stopped at the limit of {self._plan.max_steps} steps", ok=False)
            try:
                self._step()
            except _AlwaysOutdated as error:
                return Done(str(error), ok=False)
        return self._progress.done

    def _step(self) -> None:
        if self._progress.replay:
            call, *rest = self._progress.replay
            self._call(call, dataclasses.replace(self._progress, replay=rest), None, {})
            return
        for _ in range(DECISIONS):
            try:
                self._carry_out(*self._decide())
                return
            except Outdated as outdated:
                change = str(outdated)
        raise _AlwaysOutdated(
            f"{DECISIONS} decisions in a row were outdated, the last by {change}; "
            "name it in `volatile` if it changes all the time"
        )

    def _decide(self) -> tuple[Decision, Step, DecisionInputs]:
        """Ask `decide`, then its fallbacks, each time with a new step. Raises the last one's error."""
        tries = [(policy, pause) for policy in self._plan.decide for pause in pauses(policy)]
        while True:
            policy, pause = tries.pop(0)
            self._invoker.sleep(pause)
            # Taken before the context is read, so that no change can fall between the two unseen.
            seen = DecisionInputs(self._transport, self._run.subject, self._plan.volatile)
            step = Step(
                number=self._progress.step + 1,
                context=self._run.context(budget=self._plan.budget),
                facts=seen.facts(),
                task=seen.task(),
                last=self._progress.last,
                state=from_json(self._progress.state),
            )
            try:
                return _checked(self._invoker.invoke(policy.function, policy.timeout, step)), step, seen
            except Exception as error:
                if not tries:
                    raise
                log.warning("decide failed for %s, and will be tried again: %r", self._run.subject, error)

    def _carry_out(self, decision: Decision, step: Step, seen: DecisionInputs) -> None:
        if change := seen.change():
            raise Outdated(change)
        progress = dataclasses.replace(self._progress, state=encode_state(step.state), completed=None)
        match decision:
            case Call():
                self._call(decision, progress, seen, step.scratch)
            case Wait():
                self._finish_step(progress)
                self._wait(seen, decision.timeout)
            case Complete():
                self._complete(decision.task, progress)
            case Done():
                progress.done = decision
                self._finish_step(progress)
            case _:
                assert_never(decision)

    def _call(
        self, call: Call, progress: Progress, seen: DecisionInputs | None, scratch: dict[str, Any]
    ) -> None:
        """`seen` is None for a call that a playbook chose."""
        change = seen.change if seen else lambda: None
        actor = Actor(
            self._run, self._invoker, progress, lambda: self._save(progress), change, scratch, not seen
        )
        try:
            outcome = actor.act(call, self._plan.tools)
        except Outdated:
            self._save(self._progress)
            raise
        if not outcome.ok:
            progress.replay = self._proven_fix(outcome) if outcome.status == "failed" and seen else []
        self._finish_step(progress, outcome)

    def _proven_fix(self, failed: Outcome) -> list[Call]:
        if not self._plan.replay:
            return []
        playbook = self._run.check(failed.call.tool, failed.call.arguments).playbook
        snapshot = self._transport.snapshot(self._run.subject)
        failures = [each for each in snapshot.failures if each.origin is None] if snapshot else []
        names = Trouble.of(failures[-1]).names if failures else set()
        steps = (playbook and replay(playbook, copied(failed.call.arguments), names)) or []
        if any(tool not in self._plan.replay for tool, _ in steps):
            return []
        if steps and self._has_written_advice(failed, snapshot.scope if snapshot else None):
            return []
        if any(self._run.check(tool, arguments).rule == "written" for tool, arguments in steps):
            return []
        return [Call(tool, **arguments) for tool, arguments in steps]

    def _has_written_advice(self, failed: Outcome, scope: str | None) -> bool:
        """What a person wrote about the error outranks what was learned, so `decide` must be asked."""
        wanted = {rule_key("error", failed.call.tool, each) for each in (scope, None)}
        return any(
            (rule.when.error or "").lower() in (failed.error or "").lower()
            for playbook in self._transport.playbooks()
            if playbook.key in wanted
            for rule in written(playbook)
        )

    def _complete(self, task: Task, progress: Progress) -> None:
        """The checkpoint comes first and names the task, so that a resumer can send a lost event."""
        snapshot = self._transport.snapshot(task.subject)
        for each in snapshot.tasks if snapshot else ():
            if each.name == task.name:
                progress.completed = Completion(task.subject, task.name, each.time, each.owner)
        self._finish_step(progress)
        self._send_completion()

    def _send_completion(self) -> None:
        """It bears the task's own time, so it cannot close a task that has been set again since."""
        if self._progress.completed:
            subject, name, time, owner = self._progress.completed
            client = self._run._client
            client._send(
                types.Event("task", subject, types.Task(name, done=True), timestamp=Time(time), owner=owner)
            )
            client.flush()

    def _wait(self, seen: DecisionInputs, timeout: float | None) -> None:
        def hear(topic: Topic, _key: str) -> None:
            if topic is Topic.EPISODIC:
                self._invoker.wake()

        stop = self._transport.listen(hear, Subjects(seen.subjects()))
        try:
            self._invoker.sleep(timeout, until=lambda: seen.has_news(seen.again()))
        finally:
            stop()

    def _finish_step(self, progress: Progress, outcome: Outcome | None = None) -> None:
        self._progress = dataclasses.replace(progress, step=progress.step + 1, pending=None, last=outcome)
        self._save(self._progress)


def _checked(decision: object) -> Decision:
    if isinstance(decision, Complete) and not isinstance(decision.task, Task):
        raise TypeError(f"Complete takes `step.task`, not {decision.task!r}")
    if not isinstance(decision, Decision):
        raise TypeError(f"decide returned {decision!r}; expected a Call, Wait, Complete or Done")
    return decision
