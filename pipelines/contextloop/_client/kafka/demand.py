"""What a client needs of its mirror just now, which decides how much of Kafka it has to read."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from contextloop._client.subjects import Subjects
from contextloop._wire.partitioner import partition_of

HURRY_SECONDS = 60.0
"""How long a mirror stays prompt after the last reason to be. Each change of pace costs a reconnection."""


class Demand:
    """Any thread may use it, but `held` is changed only under the mirror's lock.

    A prompt mirror takes each live record as it comes. A relaxed one takes only committed records, in a few
    batches a second, which costs far less. A lean mirror keeps only the subjects that are held.
    """

    def __init__(self, subjects: Subjects | None) -> None:
        self.subjects = subjects
        self.is_lean = subjects is not None and not subjects.patterns
        self.held: Counter[str] = Counter()
        self.relaxed_subjects: set[str] = set()
        """The held subjects whose readers can wait for a checkpoint."""
        self.unconfirmed: Callable[[], Iterable[str]] = tuple
        """Lists the subjects with own writes that the fast loop is not known to have folded."""
        self._may_relax = self.is_lean
        self._hurried_until = 0.0
        self._watchers: set[object] = set()
        self._waiters: set[object] = set()

    def keeps(self, subject: str) -> bool:
        return self.subjects is not None and (subject in self.held or subject in self.subjects)

    @property
    def is_prompt(self) -> bool:
        return not self._may_relax or bool(self._watchers) or time.monotonic() < self._hurried_until

    def relax(self, subject: str) -> None:
        """From now on the mirror is prompt only on demand, and reading this held subject is no demand."""
        self.relaxed_subjects.add(subject)
        self._may_relax = True

    def hurry(self) -> None:
        self._hurried_until = time.monotonic() + HURRY_SECONDS

    def note_read(self, subject: str) -> None:
        if not self.is_lean and subject not in self.relaxed_subjects:
            self.hurry()

    def watch(self) -> Callable[[], None]:
        """Be prompt at least until the function returned is called."""
        self._watchers.add(ticket := object())

        def stop() -> None:
            self.hurry()
            self._watchers.discard(ticket)

        return stop

    @contextlib.contextmanager
    def every_partition(self) -> Iterator[None]:
        """Within this block, even a lean mirror hears the heartbeats of all the fast loop's partitions."""
        self._waiters.add(ticket := object())
        try:
            yield
        finally:
            self._waiters.discard(ticket)

    def partitions(self, count: int) -> set[int]:
        """The partitions of the snapshots that the mirror has to follow."""
        if not self.is_lean or self._waiters:
            return set(range(count))
        found: set[int] = set()
        # A run writes before it lets go of its subject, so in this order the subject is in one of the lists.
        for subject in itertools.chain(list(self.held), self.unconfirmed()):
            found.add(partition_of(subject.encode(errors="replace"), count))
            if len(found) == count:
                break
        return found
