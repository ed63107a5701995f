"""What the read routes answer. These shapes are public, but for those that only private routes use."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from contextloop._advice.guard import Action
from contextloop._advice.reports import PlaybookRow, ToolRow
from contextloop._advice.timeline import Outcome
from contextloop._client.reading import Status

Instant = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Age = Annotated[float | None, Field(description="Seconds since the loops were caught up; null if never.")]
Total = Annotated[int, Field(description="How many there are, before `limit`.")]


@dataclass
class Freshness:
    status: Literal["fresh", "stale", "loading"]
    age: Age
    namespace: str


@dataclass
class Stored:
    """Kafka has stored every event of the request."""

    ids: Annotated[list[str], Field(description="The events' ids, in order; made up where none was given.")]
    after: Annotated[str, Field(description="Pass it to a read, on any replica, to see these events.")]


@dataclass
class Context:
    """What an agent is told about a subject."""

    subject: str
    text: Annotated[str, Field(description="For the end of a prompt. Empty if nothing is known.")]
    tokens: int
    status: Status
    age: Age
    version: Annotated[int | None, Field(description="Of the subject's snapshot; null if it has none.")]


@dataclass
class Stats:
    """A subject's statistics."""

    subject: str
    stats: dict[str, float]
    status: Status
    age: Age


@dataclass
class Playbooks:
    playbooks: list[PlaybookRow]
    total: Total


@dataclass
class Verdict:
    """The guard's answer."""

    action: Action
    reason: str | None
    playbook: PlaybookRow | None
    retry_after: Annotated[float | None, Field(description="Seconds, where waiting would lift a block.")]


@dataclass
class Series:
    """Calls in equal steps of time, oldest first. The last step holds the present."""

    step_seconds: int
    calls: list[int]
    failures: list[int]


@dataclass(frozen=True)
class Tool(ToolRow):
    """A tool or a dependency in one scope: its health now, and its figures over the window."""

    series: Series


@dataclass
class Tools:
    tools: Annotated[list[Tool], Field(description="The least healthy first, then most failures first.")]
    total: Total


@dataclass
class Incident:
    id: str
    subject: str
    kind: str
    opened: Instant
    resolved: Instant | None
    summary: str | None
    cause: str | None


@dataclass
class IncidentKind:
    """The last 100 incidents of one kind and class."""

    kind: str
    subject_class: str | None
    scope: str | None
    incidents: int
    after_change: Annotated[int, Field(description="How many began within 30 minutes after a change.")]
    base_rate: Annotated[float | None, Field(description="The share of all time that is so close after one.")]
    summary: str


@dataclass
class Incidents:
    incidents: Annotated[list[Incident], Field(description="Open ones first, then the newest.")]
    total: Total
    kinds: list[IncidentKind]


@dataclass
class Subject:
    subject: str
    events: int
    updated: Instant | None


@dataclass
class Subjects:
    subjects: list[Subject]


@dataclass
class Node:
    subject: str
    hops: int
    open_incidents: int


@dataclass
class Edge:
    source: str
    relation: str
    target: str


@dataclass
class Graph:
    """Outgoing links for two hops. A run also has edges to what it is `about` and what it `reads`."""

    nodes: list[Node]
    edges: list[Edge]
    is_cut: bool = False


@dataclass
class Run:
    intent: str | None
    started: Instant
    ended: Instant | None
    ok: bool | None
    calls: int
    failures: int


@dataclass
class Moment:
    """A call or another event, in short."""

    time: Instant
    kind: Annotated[str, Field(description="`call` or `event`.")]
    name: Annotated[str, Field(description="The tool, or the event's type.")]
    text: Annotated[str, Field(description="The call's arguments, or the event's gist.")]
    outcome: Outcome | None
    detail: Annotated[str | None, Field(description="The call's error or result.")]
    receipt: Annotated[str | None, Field(description="The receipt of the context that led to the call.")]
    origin: Annotated[str | None, Field(description="The event's subject, where it came through `about`.")]


@dataclass
class Timeline:
    """A subject's last 100 events, oldest first."""

    subject: str
    labels: dict[str, str]
    updated: Instant | None
    run: Run | None
    moments: list[Moment]


@dataclass
class Receipt:
    """The exact text that a run was given."""

    id: str
    time: Instant
    text: str
    tokens: int
    status: str


@dataclass
class Receipts:
    receipts: Annotated[list[Receipt], Field(description="The latest, oldest first.")]


@dataclass
class Hit:
    kind: str
    subject: str
    text: str
    score: float
    time: Instant | None


@dataclass
class Hits:
    hits: list[Hit]
