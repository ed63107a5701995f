"""A search, and what it finds."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from contextloop._errors import InvalidSetting
from contextloop._events.text import clip, well_formed

Kind = Literal["run", "incident", "playbook", "document"]
KINDS: tuple[Kind, ...] = ("run", "incident", "playbook", "document")
EVERY_OWNER = "*"
HITS = 5
MAX_HITS = 100
WAIT_SECONDS = 30.0
QUERY_CHARS = 2_000


@dataclass(frozen=True)
class Hit:
    """One item that recall found.

    `text` is escaped as the context is, so it can go into a prompt. `subject` is the playbook's key for a
    playbook, and empty for a hit from the fallback. `score` orders the hits of one search, and no more.
    """

    kind: Kind | Literal["fallback"]
    subject: str
    text: str
    score: float
    time: datetime | None = None


@dataclass(frozen=True)
class Search:
    """What to look for, and what the asker may see."""

    query: str
    limit: int
    owner: str | None
    scope: str | None
    kinds: tuple[str, ...]

    @classmethod
    def checked(
        cls, query: str, limit: int, owner: str | None, scope: str | None, kinds: Iterable[str] | None
    ) -> Self:
        """Raises `InvalidSetting`. A long query is cut."""
        if not isinstance(query, str):
            raise InvalidSetting(f"query is a {type(query).__name__}; expected text")
        if not isinstance(limit, int) or not 1 <= limit <= MAX_HITS:
            raise InvalidSetting(f"limit is {limit!r}; expected a whole number from 1 to {MAX_HITS}")
        for name, value in (("owner", owner), ("scope", scope)):
            if not isinstance(value, str | None):
                raise InvalidSetting(f"{name} is a {type(value).__name__}; expected text or None")
        chosen = KINDS if kinds is None else (kinds,) if isinstance(kinds, str) else tuple(kinds)
        if not chosen or any(kind not in KINDS for kind in chosen):
            raise InvalidSetting(f"kinds is {kinds!r}; expected one or more of {', '.join(KINDS)}")
        return cls(well_formed(clip(query.strip(), QUERY_CHARS)), limit, owner or None, scope or None, chosen)
