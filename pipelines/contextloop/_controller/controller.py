"""The controller that an agent's author holds."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Unpack

from contextloop._client.client import check_budget
from contextloop._client.reading import BUDGET
from contextloop._client.run import GuardMode, RunOptions, check_guard
from contextloop._client.tools import describe
from contextloop._client.unwrap import AnyClient, unwrap_client
from contextloop._controller.checkpoints import Checkpoints
from contextloop._controller.invoker import Invoker, in_thread
from contextloop._controller.loop import Loop, Plan, result_of
from contextloop._controller.policy import Policy, chain
from contextloop._controller.progress import Progress, encode_state
from contextloop._controller.steps import Decision, Result, Step
from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.validation import check_subject


class Controller:
    """Runs an agent's loop: read context, decide, guard, act, record, checkpoint.

    `decide` takes a `Step` and returns a `Call`, `Wait`, `Complete` or `Done`. It may be asked again for the
    same step, so it must have no side effects. It and the tools may be async, or wrapped in a `Policy`.

    `replay` names the tools that a proven playbook may call without asking `decide`. `volatile` names the
    facts that change too often to decide again for. With `checkpoints=False` a run cannot be resumed, and
    goes on while Kafka is away. One controller can serve many runs at once.
    """

    def __init__(
        self,
        client: AnyClient,
        decide: Callable[[Step], Decision | Awaitable[Decision]] | Policy,
        tools: Iterable[Callable[..., Any] | Policy] = (),
        *,
        max_steps: int = 100,
        budget: int = BUDGET,
        guard: GuardMode = "enforce",
        replay: Iterable[str] = (),
        volatile: Iterable[str] = (),
        checkpoints: bool = True,
    ) -> None:
        if not isinstance(max_steps, int) or max_steps < 1:
            raise InvalidSetting(f"max_steps is {max_steps!r}; expected a whole number, 1 or more")
        check_guard(guard)
        check_budget(budget)
        self._client = unwrap_client(client)
        self._guard = guard
        self._checkpoints = checkpoints
        self._plan = Plan(chain(decide), _by_name(tools), _names(replay), _names(volatile), max_steps, budget)
        if strangers := self._plan.replay - self._plan.tools.keys():
            raise InvalidSetting(f"replay names {min(strangers)!r}, which is not one of the tools")

    def run(
        self,
        id: str | int | None = None,
        *,
        state: dict[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Start the run `run/<id>` with `state`, or resume it from its checkpoint, and see it to its end.

        A run that has ended with `Done` returns its result again. Any exception leaves the run to be resumed:
        one from `decide`, `Unavailable` if a checkpoint cannot be stored, or `RunLost`.
        """
        return self._run(Invoker(self._client._transport.now), id, state, options)

    async def arun(
        self,
        id: str | int | None = None,
        *,
        state: dict[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """`run` for asyncio. Async functions run on the caller's event loop, and all else in a thread."""
        invoker = Invoker(self._client._transport.now, asyncio.get_running_loop())
        try:
            return await asyncio.wrap_future(in_thread(lambda: self._run(invoker, id, state, options)))
        finally:
            invoker.cancel()

    def _run(
        self, invoker: Invoker, id: str | int | None, state: dict[str, Any] | None, options: RunOptions
    ) -> Result:
        client = self._client
        run_id = client._new_id() if id is None else str(id)
        if not run_id:
            raise InvalidEvent("is empty; leave it out to get a new one", "id")
        check_subject(f"checkpoint/{run_id}", "id")
        progress = Progress(encode_state({} if state is None else state))
        with contextlib.ExitStack() as stack:
            stack.callback(invoker.close)
            save: Callable[[Progress], None] = _discard
            if self._checkpoints:
                checkpoints = Checkpoints(client, run_id)
                stack.callback(checkpoints.release)
                progress, save = checkpoints.claim() or progress, checkpoints.save
            if progress.done and not self._is_open(run_id):
                return result_of(run_id, progress, progress.done)
            described: RunOptions = {"tools": list(self._plan.tools), **options}
            run = client.run(run_id, guard=self._guard, **described)
            stack.callback(run._holds.release)
            return Loop(self._plan, run, invoker, progress, save).run()

    def _is_open(self, run_id: str) -> bool:
        """A process can die between its last checkpoint and the `run_ended` event."""
        snapshot = self._client._transport.snapshot(f"run/{run_id}")
        return snapshot is not None and snapshot.run is not None and snapshot.run.ended is None


def _by_name(tools: Iterable[Callable[..., Any] | Policy]) -> dict[str, list[Policy]]:
    named: dict[str, list[Policy]] = {}
    for policies in map(chain, tools):
        name = describe(policies[0].function).name
        if name in named:
            raise InvalidSetting(
                f"two tools are named {name!r}; rename one with `contextloop.tool(name=...)`"
            )
        named[name] = policies
    return named


def _names(names: Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


def _discard(_progress: Progress) -> None:
    """Stands in for a checkpoint."""
