"""Carries out one decision to call: guard, checkpoint, act and record, with retries and fallbacks."""

import inspect
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from contextloop._client import tools
from contextloop._client.run import Blocked, OpenCall, Run
from contextloop._controller.invoker import Invoker
from contextloop._controller.policy import Policy, pauses
from contextloop._controller.progress import Progress
from contextloop._controller.steps import Call, Outcome, Status
from contextloop._events.text import to_json
from contextloop._memory.calls import error_kind
from contextloop._memory.calls.call import fingerprint
from contextloop._memory.calls.cures import stated_wait

_KEY_NAMESPACE = uuid.UUID("5d0c7f0e-8a53-4f4b-9f0b-6c1f6f0c9a21")  # Changing it changes every key.
_KEYS = 32
_LONGEST_TOLD_SECONDS = 60
"""A retry sits out a stated wait of up to this long, which the guard would otherwise block."""
_DIED = "its process stopped before the outcome was stored, so it may have had its effect"


class Outdated(Exception):
    """What the decision rested on has changed, and nothing has been done."""


@dataclass(slots=True)
class Actor:
    """`change` names what has changed since the decision, if anything, and `save` stores `progress`."""

    run: Run
    invoker: Invoker
    progress: Progress
    save: Callable[[], None]
    change: Callable[[], str | None]
    scratch: dict[str, Any]
    replayed: bool
    _acted: bool = False

    def act(self, call: Call, known: Mapping[str, list[Policy]]) -> Outcome:
        """Raises `Outdated`, and whatever is not an `Exception`; any other failure is an outcome."""
        if call in self.progress.damaged:
            error = "the checkpoint held its arguments redacted or cut; build the call again"
            return self._outcome(call, "failed", error=error)
        if call.tool not in known:
            error = f"no tool is named {call.tool!r}; the tools are {', '.join(known) or 'none'}"
            self.run.record(call.tool.strip() or "unknown", call.arguments, ok=False, error=error)
            return self._outcome(call, "failed", error=error)
        first, *fallbacks = known[call.tool]
        outcome = self._guarded(first, call)
        for policy in fallbacks:
            # After an unknown outcome, another tool could do the same thing a second time.
            if outcome.status in ("ok", "unknown") or self.change():
                break
            outcome = self._guarded(policy, Call(policy.function, **call.arguments))
        return outcome

    def _guarded(self, policy: Policy, call: Call) -> Outcome:
        tool = tools.describe(policy.function)
        try:
            self.run._guard(tool.name, call.arguments, tool.dependency)
        except Blocked as blocked:
            return self._outcome(call, "blocked", error=str(blocked))
        text = to_json(call.arguments)
        keys, identity = self.progress.keys, fingerprint(tool.name, text).hex()
        name = to_json([self.run.id, self.progress.step, tool.name, text])
        key = keys.get(identity) or str(uuid.uuid5(_KEY_NAMESPACE, name))
        if not tool.read_only:
            self.progress.keys = dict([*keys.items(), (identity, key)][-_KEYS:])
            self.progress.pending = self._outcome(call, "unknown", error=_DIED)
            self.save()
            # Storing the checkpoint took time, and this is the last moment at which to stop.
            if not self._acted and (change := self.change()):
                raise Outdated(change)
        self._acted = True
        outcome, in_doubt = self._retried(policy, call, key)
        if outcome.ok or not (in_doubt or identity in keys):
            self.progress.keys.pop(identity, None)
        return outcome

    def _retried(self, policy: Policy, call: Call, key: str) -> tuple[Outcome, bool]:
        """The last try's outcome, and whether some try may have reached the tool without an answer."""
        timed_out = in_doubt = False
        told = 0.0
        for tries, pause in enumerate(pauses(policy)):
            self.invoker.sleep(max(pause, told) if told <= _LONGEST_TOLD_SECONDS else pause)
            if tries and (self.change() or self._blocked(policy, call)):
                break
            try:
                return self._outcome(call, "ok", self._try(policy, call, key)), False
            except Exception as error:
                text = tools.error_text(error)
                kind = error_kind(tools.error_code(error), text)
                told = tools.retry_after(error) or stated_wait(text, time.time()) or 0.0
                timed_out |= _is_time_out(error)
                in_doubt |= timed_out or kind == "unavailable"
                if kind not in ("unavailable", "throttled"):
                    break
        unknown = timed_out and not tools.describe(policy.function).read_only
        return self._outcome(call, "unknown" if unknown else "failed", error=text), in_doubt

    def _try(self, policy: Policy, call: Call, key: str) -> Any:
        offered = {"idempotency_key": key, "scratch": self.scratch}
        given = {each: offered[each] for each in _parameters(policy.function) if each in offered}
        recording = OpenCall(self.run, tools.describe(policy.function), tools.copied(call.arguments))
        try:
            result = self.invoker.invoke(policy.function, policy.timeout, **{**call.arguments, **given})
        except Exception as error:
            recording.finish(error=error)
            raise
        recording.finish(result=result)
        return result

    def _blocked(self, policy: Policy, call: Call) -> bool:
        """Retries stop once the whole fleet has found the tool down."""
        if self.run._guard_mode != "enforce":
            return False
        dependency = tools.describe(policy.function).dependency
        return self.run.check(call.tool, call.arguments, dependency=dependency).action == "block"

    def _outcome(self, call: Call, status: Status, result: Any = None, error: str | None = None) -> Outcome:
        return Outcome(call, status, result, error, self.replayed)


def _is_time_out(error: Exception) -> bool:
    """Libraries have their own classes, such as `ReadTimeout` and `TimeoutExpired`."""
    return any("Timeout" in each.__name__ for each in type(error).__mro__)


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # A built-in.
        return {}
