"""What the readers have to say of a file, beside its events and its problems."""

from collections import Counter
from dataclasses import dataclass, field

# Each reason reads well after "Left out: ", and before a count.
NO_RESULT = "calls with no result"
NO_REQUEST = "results with no call"
NEVER_RAN = "calls that were refused or cancelled"
STILL_RUNNING = "commands whose outcome never came"
BAD_TIME = "times that could not be read"
BY_THE_USER = "calls that the user made"
COPIED = "calls copied from another run"

_MOST_KINDS = 20


@dataclass
class Tally:
    formats: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)
    not_understood: Counter[str] = field(default_factory=Counter)
    """What looks like a tool call and could not be read, by the name that the log has for it."""
    has_broken_json: bool = False
    is_unreadable: bool = False
    """The system would not let us read the file, so its format is beside the point."""

    def misunderstand(self, kind: str) -> None:
        kind = kind[:60]
        has_room = kind in self.not_understood or len(self.not_understood) < _MOST_KINDS
        self.not_understood[kind if has_room else "others"] += 1
