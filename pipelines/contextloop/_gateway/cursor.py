"""Names the writes of one request, so that a read on any replica can wait for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from contextloop._client.outbox import Position
from contextloop._events.types import Event, Forget
from contextloop._memory.keys import digest

PATTERN = r"^(p[0-9]{1,5}o[0-9]{1,18})*(-[0-9a-f]{16})?(-copied)?$"
_COPIED = "copied"


@dataclass(frozen=True)
class Cursor:
    """The last write on each partition. `copied` says that the fast loop sends copies of some elsewhere."""

    positions: list[Position]
    only_subject: str | None
    """The digest of the subject, if all the writes had the same one."""
    copied: bool

    @classmethod
    def of(cls, events: Sequence[Event], positions: Sequence[Position]) -> Self:
        subjects = {event.subject for event in events}
        return cls(
            [Position(*last) for last in dict(sorted(positions)).items()],
            digest(*subjects).hex() if len(subjects) == 1 else None,
            any(event.about or isinstance(event.payload, Forget) for event in events),
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """The text must match `PATTERN`."""
        places, *marks = text.split("-")
        positions = [Position(*map(int, place.split("o"))) for place in places.split("p")[1:]]
        return cls(positions, next((mark for mark in marks if mark != _COPIED), None), _COPIED in marks)

    def __str__(self) -> str:
        places = "".join(f"p{partition}o{offset}" for partition, offset in self.positions)
        return "-".join([places, *filter(None, (self.only_subject, _COPIED if self.copied else None))])

    def is_only(self, subject: str) -> bool:
        return self.only_subject == digest(subject).hex()
