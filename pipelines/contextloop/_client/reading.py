"""Rendering a subject's context from a view, and saying how fresh it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from contextloop._advice.render import render
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.view import View
from contextloop._wire.records import STALE_SECONDS

BUDGET = 500
"""The tokens that a context may take, unless its reader says otherwise."""

Status = Literal["fresh", "stale", "loading", "empty"]


@dataclass(frozen=True, slots=True)
class Context:
    """What an agent is told about a subject.

    `age` is the seconds since the loops were last known to be caught up, and infinite if they never were.
    `snapshot` is None for an unknown subject. It is shared with other readers, so do not change it.
    """

    subject: str
    text: str
    tokens: int
    status: Status
    age: float
    snapshot: Snapshot | None = field(repr=False)

    def __str__(self) -> str:
        return self.text


class RenderOptions(NamedTuple):
    """The arguments of `render` that a reader chooses."""

    budget: int
    seen: Any = None
    warnings: Sequence[str] = ()
    summary: str | None = None
    news_only: bool = False


class Reading(NamedTuple):
    """A context, with what the next render needs to mark changes, and the record versions for a receipt."""

    context: Context
    seen: Any
    versions: dict[str, int]


class Freshness(NamedTuple):
    """Whether a view is up to date. `age` is the seconds since the loops were known to be caught up."""

    status: Literal["fresh", "stale", "loading"]
    age: float

    @classmethod
    def of(cls, age: float, loaded: bool) -> "Freshness":
        return cls("loading" if not loaded else "stale" if age > STALE_SECONDS else "fresh", age)


def read_view(view: View, freshness: Freshness, subject: str, now: int, options: RenderOptions) -> Reading:
    fresh = freshness.status == "fresh"
    stale_for = None if fresh else freshness.age
    rendered = render(view, subject, now, stale_for=stale_for, **options._asdict())
    snapshot = view.snapshot(subject)
    status: Status = "empty" if fresh and snapshot is None and not rendered.text else freshness.status
    context = Context(subject, rendered.text, rendered.tokens, status, freshness.age, snapshot)
    return Reading(context, rendered.seen, rendered.versions)
