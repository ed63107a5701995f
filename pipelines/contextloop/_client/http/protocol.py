"""What this client and the gateway say to each other, as JSON.

The client renders and guards by itself, over the records that it asks for. So it sees its own writes, and
can still answer when the gateway is gone. Either side may be newer: only add fields, with defaults.
"""

from typing import Any, get_args, get_type_hints

import msgspec

from contextloop._client.log import log
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic import records as semantic
from contextloop._memory.stats.records import Stat
from contextloop._wire.topics import Topic

PREFIX = "/v1/client"
KEEP_ALIVE_SECONDS = 15.0
MAX_PATTERNS = 100


class Stats(msgspec.Struct):
    """All of a subject's statistics and lines. `version` is a digest, and so has no order."""

    version: int
    records: list[Stat]

    @classmethod
    def of(cls, records: list[Stat]) -> "Stats | None":
        names = sorted(f"{r.name} {r.part} {r.owner} {r.scope} {r.version}" for r in records)
        return cls(int.from_bytes(digest(*names)[:6]), records) if records else None


Stored = Snapshot | semantic.Semantic | Playbook | Stats


class SendRequest(msgspec.Struct):
    """The body of `POST /send`, which answers with the partition and offset of each event."""

    events: list[Any] = []
    receipts: list[Receipt] = []


class ReadRequest(msgspec.Struct):
    """The body of `POST /read`. `held` gives each key wanted, with the version that the client has of it."""

    held: list[tuple[Topic, str, int | None]] = []
    failing_since: int | None = None
    all_of: Topic | None = None
    stats: dict[str, int | None] = {}
    """Like `held`, for statistics by subject. An older gateway would refuse their topic in `held`."""
    failing_in: list[str | None] | None = None
    """The scopes that `failing_since` is for. With an older client or gateway, it is for all."""
    under: str = ""
    """With `all_of`, only the keys that start with this are wanted."""
    context_of: str = ""
    """Also wanted is whatever this subject's context draws on. Finding that out here takes many requests."""


class Change(msgspec.Struct):
    """A record that differs from the one held. `kind` is its class, and None if there is no record."""

    topic: Topic
    key: str
    kind: str | None
    record: msgspec.Raw


class ReadResponse(msgspec.Struct):
    """`folded` gives, for each subject asked for, the last offset that its snapshot is known to cover.

    `also` has the keys that `context_of` added. Those that are not among the changes have no record.
    """

    loaded: bool
    age: float | None
    folded: dict[str, int] = {}
    failing: list[str] = []
    changes: list[Change] = []
    also: list[tuple[Topic, str]] = []


def change(topic: Topic, key: str, record: Stored | None) -> Change:
    named = record.stats if isinstance(record, semantic.Semantic) else record
    kind = None if record is None else type(named).__name__
    return Change(topic, key, kind, msgspec.Raw(msgspec.json.encode(record)))


class _SemanticWithRawStats(semantic.Semantic):
    """msgspec cannot tell which class of a union an untagged record is, so `stats` is decoded later."""

    stats: msgspec.Raw  # type: ignore[assignment]


_STATS = {kind.__name__: kind for kind in get_args(get_type_hints(semantic.Semantic)["stats"])}


def record_of(change: Change) -> Stored | None:
    """The record in the change. It is None if there is none, or if only a newer client can read it."""
    try:
        if change.kind in _STATS:
            shell = msgspec.json.decode(change.record, type=_SemanticWithRawStats)
            shell.stats = msgspec.json.decode(shell.stats, type=_STATS[change.kind])
            return semantic.Semantic(*msgspec.structs.astuple(shell))
        kind = {"Snapshot": Snapshot, "Playbook": Playbook, "Stats": Stats}.get(change.kind or "")
        return msgspec.json.decode(change.record, type=kind) if kind else None
    except msgspec.ValidationError as error:
        log.warning("cannot read the record %r; upgrade this client: %s", change.key, error)
        return None
