"""Finding the record behind an unexpected error, at no cost while there is none.

After an error the partition goes back to its last checkpoint, as it would after a crash, and folds the same
records again one at a time. The record that then fails is marked, and the partition goes back once more,
this time to make a dead letter of it.
"""

import logging
from collections import deque

from contextloop._engine.batch import Record
from contextloop._engine.failure import Failure

WINDOW = 100
"""The worker stops when more than half of this many records in a row have failed."""

_log = logging.getLogger(__name__)


class Quarantine:
    """`until` is the offset before which records are folded one at a time."""

    def __init__(self, place: str) -> None:
        self.until = 0
        self.reasons: dict[int, str] = {}
        """The reason for each record that is to become a dead letter, by its offset."""
        self.taken = 0
        """How many records the partition has taken. It goes back with the partition."""
        self.unswept: set[tuple[str, str]] = set()
        """The changelog and the key of each row whose expiry failed, which the sweep then passes over."""
        self._place = place
        self._failed_at: deque[int] = deque(maxlen=WINDOW // 2 + 1)

    def passed(self, position: int) -> None:
        """The partition will not go back before this offset."""
        self.reasons = {offset: reason for offset, reason in self.reasons.items() if offset >= position}

    def note_row(self, error: Exception, topic: str, key: str) -> None:
        _log.error("the row %r of %s could not be expired, and stays", key, topic, exc_info=error)
        self.unswept.add((topic, key))

    def note(self, error: Exception, alone: Record | None, position: int) -> None:
        """`alone` is the record in hand, if there was only one. Raises if no record is to blame."""
        if alone is None:
            if position <= self.until:
                raise error
            self.until = position
            return
        _log.error("offset %d of %s becomes a dead letter", alone.offset, self._place, exc_info=error)
        self.reasons[alone.offset] = f"unexpected {type(error).__name__}: {error}"
        self._failed_at.append(self.taken)
        if len(self._failed_at) == self._failed_at.maxlen and self.taken - self._failed_at[0] < WINDOW:
            raise Failure(
                f"over half of the last {WINDOW} records of {self._place} failed, which is a bug in "
                f"contextloop and not in them. The last failed with an {self.reasons[alone.offset]}"
            ) from error
