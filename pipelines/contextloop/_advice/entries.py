"""An entry of a snapshot's history, for a model that embeds or summarises it. The text is not escaped."""

from contextloop._memory.episodic.records import Entry, Snapshot


def history(snapshot: Snapshot) -> list[Entry]:
    """The window, with the longer text that `messages` has of the latest messages."""
    longer = {(entry.time, entry.type, entry.text[:64]): entry for entry in snapshot.messages}
    return [longer.get((entry.time, entry.type, entry.text[:64]), entry) for entry in snapshot.recent]


def describe_entry(entry: Entry) -> str:
    if entry.type != "tool_call":
        return joined(entry.type, entry.name) + (f": {entry.text}" if entry.text else "")
    mark = "blocked:" if entry.blocked else "failed:" if not entry.ok else entry.outcome and "->"
    return joined(f"{entry.name}({entry.text})", mark, entry.outcome)


def joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))
