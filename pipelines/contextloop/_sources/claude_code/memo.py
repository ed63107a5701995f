"""What one hook leaves for the next. Each may be a new process, so this is kept as a subject's facts."""

from typing import Any, NamedTuple

from contextloop._events import types as t
from contextloop._events.text import from_json, to_json
from contextloop._memory.episodic.records import Snapshot
from contextloop._sources.claude_code.background import Notice
from contextloop._sources.claude_code.steps import SOURCE
from contextloop._sources.foreign import identifier

_TASK = "task "
_TOLD = "told"


class Launch(NamedTuple):
    """A call whose task is still in the background."""

    task: str
    use_id: str | None
    tool: str
    arguments: dict[str, Any]

    def is_meant_by(self, notice: Notice) -> bool:
        return self.task == notice.task or (self.use_id is not None and self.use_id == notice.use_id)


def memo_subject(run: str) -> str:
    return identifier(f"{run}/(hooks)")


class Memo:
    """Reads the memo of a run from its snapshot, and makes the events that change it."""

    def __init__(self, run: str, snapshot: Snapshot | None = None) -> None:
        self._run = run
        self._facts = [fact for fact in snapshot.facts if fact.value is not None] if snapshot else []

    def launches(self, since: int = 0) -> list[Launch]:
        facts = [fact for fact in self._facts if fact.name.startswith(_TASK) and fact.time >= since]
        found = []
        for fact in facts:
            match from_json(fact.value or "null"):
                case [str() | None as use_id, str(tool), dict(arguments)]:
                    found.append(Launch(fact.name.removeprefix(_TASK), use_id, tool, arguments))
        return found

    def keep(self, launch: Launch) -> t.Event:
        return self._set(_TASK + launch.task, [launch.use_id, launch.tool, launch.arguments])

    def drop(self, launch: Launch) -> t.Event:
        return self._set(_TASK + launch.task, None)

    def told(self) -> list[str]:
        """The digests of the lines that the session's transcript holds."""
        value = next((from_json(fact.value or "null") for fact in self._facts if fact.name == _TOLD), None)
        return value.split() if isinstance(value, str) else []

    def set_told(self, digests: list[str]) -> t.Event:
        return self._set(_TOLD, " ".join(digests) or None)

    def _set(self, name: str, value: object) -> t.Event:
        # The run owns its memo, so forgetting the run erases both.
        fact = t.Fact(name, None if value is None else to_json(value))
        return t.Event("fact", memo_subject(self._run), fact, source=SOURCE, owner=self._run)
