"""One run of an agent: what it is told, what it calls and how it ends."""

import inspect
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Self, TypedDict, TypeVar, cast, get_args

from contextloop._advice.guard import Verdict
from contextloop._client import impact_events, tools
from contextloop._client.holds import Holds
from contextloop._client.log import log
from contextloop._client.reading import BUDGET, Context
from contextloop._errors import ContextLoopError, InvalidEvent, InvalidSetting
from contextloop._events.json_form import parse_event
from contextloop._events.types import NOTE, ErrorKind, Event, Share
from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.arms import arm_of, is_held_out
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.receipts import Receipt
from contextloop._recall.hits import HITS, WAIT_SECONDS, Hit, Search

if TYPE_CHECKING:
    from contextloop._client.client import Client

P = ParamSpec("P")
T = TypeVar("T")
GuardMode = Literal["off", "warn", "enforce"]

_WARNINGS = 5
_LEARNED_KINDS = ("run", "playbook")
_COUNT = re.compile(r"(?: \d+ times|\d+)")


class RunOptions(TypedDict, total=False):
    """What `Client.run` takes to describe a run."""

    goal: str | None
    tools: Sequence[str] | None
    share: Share | None
    intent: str | None
    about: Sequence[str]
    reads: Sequence[str]
    scope: str | None
    owner: str | None


def check_guard(guard: str) -> None:
    if guard not in get_args(GuardMode):
        raise InvalidSetting(f"guard is {guard!r}; expected one of {', '.join(get_args(GuardMode))}")


def check_share(share: str) -> None:
    if share not in get_args(Share):
        raise InvalidSetting(f"share is {share!r}; expected one of {', '.join(get_args(Share))}")


class Blocked(ContextLoopError):
    """The guard stopped a call, which was not made. `verdict` says why, and what has worked instead."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return self.verdict.reason or "the guard blocked this call"


class Run:
    """A run, from `Client.run`. Leaving its `with` block ends it, unless `end` has.

    Its methods never raise because Kafka is away. If the buffer is full, its events are dropped and logged,
    and the client's next `flush` raises.
    """

    def __init__(
        self,
        client: "Client",
        id: str,
        *,
        goal: str | None,
        tools: Sequence[str] | None,
        share: Share | None,
        intent: str | None,
        about: Sequence[str],
        reads: Sequence[str],
        scope: str | None,
        owner: str | None,
        guard: GuardMode,
    ) -> None:
        check_guard(guard)
        if share is not None:
            check_share(share)
        if not id:
            raise InvalidEvent("is empty; leave it out to get a new one", "id")
        self.id = id
        self.subject = f"run/{id}"
        self._client = client
        self._guard_mode = guard
        self._about = [about] if isinstance(about, str) else list(about)
        self._scope, self._owner = scope, owner
        self._share = share or client._share
        self._warnings: dict[str, str] = {}
        self._seen: frozenset[object] | None = None
        self._receipt: str | None = None
        self._ended = False
        self._has_arm = False
        self._unsent_tokens = 0
        self._last_call_failed = False
        transport = client._transport
        self._holds = Holds(transport)
        # Starting a run never waits, so a gateway's client resumes it only at the first read.
        self._resumed = False
        if not transport.remote:
            self._ensure_resumed()
        self._holds.add(
            [self.subject, *self._about, *(reads if isinstance(reads, list | tuple) else [reads])]
        )
        try:
            self._emit(
                "run_started", {"intent": intent, "reads": reads, "goal": goal, "tools": _tool_names(tools)}
            )
        except ContextLoopError:
            self._holds.release()
            raise

    def context(self, *, budget: int = BUDGET) -> Context:
        """The run's context, marking what changed since it last looked. It leaves a receipt."""
        context = self._context(budget, news_only=False)
        self._add_told_tokens(context.tokens)
        return context

    def _news(self, budget: int) -> Context:
        """The context without the run's own history, for an agent that has that in its transcript."""
        return self._context(budget, news_only=True)

    def _context(self, budget: int, news_only: bool) -> Context:
        client = self._client
        warnings, self._warnings = list(self._warnings.values()), {}
        context, self._seen, versions = client._read(self.subject, budget, self._seen, warnings, news_only)
        self._resume_from(context.snapshot)
        self._has_arm = arm_of(context.snapshot) is not None
        if client._receipts:
            self._receipt = identity = client._new_id()
            client._transport.send_receipt(
                Receipt(
                    identity,
                    self.subject,
                    client._next_time(),
                    context.text,
                    context.tokens,
                    context.status,
                    versions,
                )
            )
        return context

    def check(self, tool: str, arguments: Any = None, *, dependency: str | None = None) -> Verdict:
        """Whether this run should make the call. Nothing is recorded."""
        self._ensure_resumed()
        return self._client._check(self.subject, tool, arguments, dependency, self._scope)

    def recall(
        self,
        query: str,
        *,
        limit: int = HITS,
        kinds: Sequence[str] | None = None,
        timeout: float = WAIT_SECONDS,
    ) -> list[Hit]:
        """`Client.recall` for this run's owner and scope. Unlike the rest, it waits and may raise."""
        self._ensure_resumed()
        if is_held_out(self._client._transport.snapshot(self.subject)):
            asked = Search.checked(query, limit, self._owner, self._scope, kinds).kinds
            if not (kinds := [kind for kind in asked if kind not in _LEARNED_KINDS]):
                return []
        return self._client.recall(
            query, limit=limit, owner=self._owner, scope=self._scope, kinds=kinds, timeout=timeout
        )

    def call(self, tool: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Guard, make, time and record a call, and return its result or raise its exception.

        An async tool's result is to be awaited, as ever. If the guard stops it, this raises `Blocked`.
        """
        call = self._begin_call(tool, args, kwargs)
        try:
            result = tool(*args, **kwargs)
        except Exception as error:
            call.finish(error=error)
            raise
        if inspect.iscoroutine(result):
            return cast(T, call.wait_for(result))
        call.finish(result=result)
        return result

    def record(
        self,
        tool: str,
        arguments: Any = None,
        *,
        ok: bool,
        error: str | BaseException | None = None,
        code: str | int | None = None,
        error_kind: ErrorKind | None = None,
        result: Any = None,
        duration_ms: float | None = None,
        read_only: bool | None = None,
        dependency: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        """Record a call that was made elsewhere. `retry_after` is the wait it was told of, in seconds."""
        if isinstance(error, BaseException):
            retry_after = tools.retry_after(error) if retry_after is None else retry_after
            code = tools.error_code(error) if code is None else code
            error = tools.error_text(error)
        self._record(
            tool,
            arguments,
            ok=ok,
            error=error,
            code=code,
            error_kind=error_kind,
            result=result,
            duration_ms=duration_ms,
            read_only=read_only,
            dependency=dependency,
            retry_after=retry_after,
        )

    def note(self, text: str) -> None:
        """Write down what this run learned, for later runs with a goal like its own."""
        if not isinstance(text, str) or not text.strip():
            raise InvalidEvent("expected the note, as text that is not blank", "text")
        self._emit(NOTE, {"text": text})

    def end(self, ok: bool | None = True, summary: str | None = None) -> None:
        """End the run, saying whether it reached its goal (None if unknown). Only the first call counts."""
        if not self._ended:
            self._emit("run_ended", {"ok": ok, "summary": summary})
            self._ended = True
            self._holds.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._client._closed:
            return
        if error is None:
            self._end_normally()
        else:
            # An interruption, such as Ctrl-C or a cancelled task, says nothing of how the run was going.
            self.end(False if isinstance(error, Exception) else None, tools.error_text(error))

    def _end_normally(self) -> None:
        # After a failed call the agent may have given up. A success would teach that the error needs no fix.
        self.end(None if self._last_call_failed else True)

    def _begin_call(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> "OpenCall":
        if not callable(function):
            raise TypeError(
                f"run.call takes a function, not {function!r}; record a named tool with run.record"
            )
        tool = tools.describe(function)
        arguments = tools.copied(tools.named_arguments(function, args, kwargs))
        self._guard(tool.name, arguments, tool.dependency)
        return OpenCall(self, tool, arguments)

    def _guard(self, tool: str, arguments: Any, dependency: str | None) -> None:
        """Apply the guard's mode to a call about to be made: record and raise a block, or note a warning."""
        if self._guard_mode == "off":
            self._ensure_resumed()
            return
        verdict = self.check(tool, arguments, dependency=dependency)
        enforced = verdict._stops(self._guard_mode)
        if verdict.action != "allow":
            self._send_to_run_only(
                impact_events.ruling(
                    self._client._validator, self.subject, tool, arguments, verdict, enforced
                )
            )
        if enforced:
            self._record(tool, arguments, ok=False, blocked=True, error=verdict.reason, dependency=dependency)
            raise Blocked(verdict)
        if verdict.action != "allow" and verdict.reason:
            self._warn(verdict.reason)

    def _warn(self, warning: str) -> None:
        """Keep a warning for the next context. It replaces one that differs only in its numbers."""
        warnings = {**self._warnings, _COUNT.sub("", warning): warning}
        self._warnings = dict(list(warnings.items())[-_WARNINGS:])

    def _record(self, tool: str, arguments: Any, **outcome: Any) -> None:
        self._last_call_failed = not outcome["ok"]
        given = {name: value for name, value in outcome.items() if value is not None}
        self._emit("tool_call", {"tool": tool, "arguments": arguments, "receipt": self._receipt, **given})

    def _add_told_tokens(self, tokens: int) -> None:
        """Count the context that the agent was given. The count is sent later, so a read wakes no watch."""
        if self._has_arm:
            self._unsent_tokens += tokens

    def _send_told_tokens(self) -> None:
        tokens, self._unsent_tokens = self._unsent_tokens, 0
        if tokens:
            self._send_to_run_only(impact_events.tokens_told(self.subject, tokens))

    def _send_to_run_only(self, event: Event) -> None:
        """Send an event that concerns this run alone, and not the subjects that it is about."""
        event.scope, event.owner, event.share = self._scope, self._owner, self._share
        self._client._send_or_drop(event)

    def _emit(self, type: str, payload: Any) -> None:
        if self._unsent_tokens:
            self._send_told_tokens()
        if not self._client._transport.remote:
            self._inherit_owner()
        envelope = {"about": self._about, "scope": self._scope, "owner": self._owner, "share": self._share}
        event = parse_event({"type": type, "subject": self.subject, "payload": payload, **envelope})
        self._client._send_or_drop(event)

    def _ensure_resumed(self) -> None:
        """Resume from the run's snapshot, unless a read has done so. This may wait for a gateway."""
        if not self._resumed:
            self._resume_from(self._client._transport.snapshot(self.subject))

    def _resume_from(self, snapshot: Snapshot | None) -> None:
        """Take `about`, `scope` and `owner` from the snapshot, where `Client.run` was not given them."""
        is_first, self._resumed = not self._resumed, True
        if snapshot is not None and snapshot.run is not None:
            self._about = self._about or list(snapshot.run.about)
            self._holds.add([*snapshot.run.about, *snapshot.run.reads])
            self._scope = self._scope or snapshot.scope
            self._owner = self._owner or ownership.owner_of(snapshot)
        if is_first:
            self._inherit_owner()

    def _inherit_owner(self) -> None:
        """A run about one owner's subjects reads that owner's data, so its events get the same owner."""
        if self._owner is None and self._about:
            served = ownership.served_by(filter(None, map(self._client._transport.snapshot, self._about)))
            self._owner = served.pop() if len(served) == 1 else None


def _tool_names(given: Any) -> Any:
    """Tools may be given by name, or as the functions that `Run.call` takes."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return given
    return [tools.describe(each).name if callable(each) else each for each in given]


class OpenCall:
    """A call that the guard has let through, and whose outcome is still to come."""

    def __init__(self, run: Run, tool: tools.Tool, arguments: Any) -> None:
        self._run, self._tool, self._arguments = run, tool, arguments
        self._started = time.perf_counter()

    async def wait_for(self, outcome: Awaitable[T]) -> T:
        self._started = time.perf_counter()
        try:
            result = await outcome
        except Exception as error:
            self.finish(error=error)
            raise
        self.finish(result=result)
        return result

    def finish(self, result: Any = None, error: Exception | None = None) -> None:
        self._record(ok=error is None, error=error, result=result)

    def _record(self, **outcome: Any) -> None:
        """Log a failure to record instead of raising: the call was made, and its caller needs the result."""
        duration_ms = (time.perf_counter() - self._started) * 1000
        name, dependency, read_only = self._tool
        try:
            self._run.record(
                name,
                self._arguments,
                duration_ms=duration_ms,
                read_only=read_only,
                dependency=dependency,
                **outcome,
            )
        except Exception:
            log.exception("could not record a call of %s", name)
