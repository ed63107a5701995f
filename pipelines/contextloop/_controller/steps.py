"""What `decide` is given, what it may answer, and what a run returns."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

from contextloop._client.reading import Context
from contextloop._client.tools import describe
from contextloop._errors import InvalidSetting

Status = Literal["ok", "failed", "blocked", "unknown"]


@dataclass(init=False, slots=True)
class Call:
    """The decision to call a tool, given by name or as the function itself."""

    tool: str
    arguments: dict[str, Any]

    def __init__(self, tool: str | Callable[..., Any], /, **arguments: Any) -> None:
        self.tool = tool if isinstance(tool, str) else describe(tool).name
        self.arguments = arguments


@dataclass(frozen=True, slots=True)
class Wait:
    """The decision to sleep until one of the run's subjects changes, or `timeout` seconds pass."""

    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not self.timeout >= 0:
            raise InvalidSetting(f"timeout is {self.timeout!r}; expected seconds, 0 or more, or None")


@dataclass(frozen=True, slots=True)
class Task:
    """A pending task of the run, or of a subject that it is about."""

    subject: str
    name: str
    priority: float
    due: datetime | None


@dataclass(frozen=True, slots=True)
class Complete:
    """The decision to take a task off its queue."""

    task: Task


@dataclass(frozen=True, slots=True)
class Done:
    """The decision to end the run. `ok` says whether it reached its goal."""

    summary: str | None = None
    _: KW_ONLY
    ok: bool = True


Decision = Call | Wait | Complete | Done


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a call.

    `unknown` means that it timed out or that its process died, so it may have had its effect.
    `replayed` means that a playbook chose the call, and `decide` did not.
    """

    call: Call
    status: Status
    result: Any = None
    error: str | None = None
    replayed: bool = False

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@dataclass(slots=True, kw_only=True)
class Step:
    """All that one decision is made from. Each call of `decide` gets a new one.

    Changes to `state` are kept, as JSON, if the decision is acted on. `scratch` is never kept: it reaches
    only the tool that this decision calls. `last` is None unless the step before made a call.
    """

    number: int
    context: Context
    facts: dict[str, dict[str, Any]]
    task: Task | None
    last: Outcome | None
    state: dict[str, Any]
    scratch: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Result:
    """How a run ended. `steps` counts those of every process that held it."""

    id: str
    ok: bool
    summary: str | None
    state: dict[str, Any]
    steps: int
