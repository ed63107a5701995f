"""Which records each topic holds. `python -m contextloop._wire.catalog DIR` writes their schemas to DIR.

This is the only module of the package that knows the events and the memories.
"""

import json
import re
import sys
from pathlib import Path

from contextloop._events.types import Event
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.app_records import AppEvent, AppRow
from contextloop._memory.stats.records import Stat
from contextloop._record import Record
from contextloop._wire.records import Bundle, DeadLetter, Heartbeat
from contextloop._wire.schema import definition
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, Topic

RECORDS: dict[Topic, type[Record]] = {
    Topic.EVENTS: Event,
    Topic.EPISODIC: Snapshot,
    Topic.LIVE: Snapshot,
    Topic.SEMANTIC: Semantic,
    Topic.PROCEDURAL: Playbook,
    Topic.STATS: Stat,
    Topic.BUNDLES: Bundle,
    Topic.RECEIPTS: Receipt,
    Topic.DEAD_LETTERS: DeadLetter,
    Topic.OBSERVATIONS: Observation,
    Topic.OWNERS: Ownership,
    Topic.APP_TABLES: AppRow,
}

USES = [(cls, topic) for topic, cls in RECORDS.items()]
USES += [(Heartbeat, topic) for topic in (*CONTEXT_TOPICS, Topic.STATS, Topic.OBSERVATIONS)]
USES += [(AppEvent, Topic.OBSERVATIONS)]


def publish_schemas(settings: Settings) -> None:
    """After this, this release's writers need no right to write schemas, to the topic or the registry."""
    with SchemaStore(settings) as store:
        store.publish(USES)


def schema_files() -> dict[str, str]:
    """The name and text of each file in `schemas/`."""
    return {file_name(cls): json.dumps(definition(cls), indent=2) + "\n" for cls, _ in USES}


def file_name(cls: type[Record]) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower() + ".avsc"


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
