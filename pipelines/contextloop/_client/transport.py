"""What a `Client` needs of the place where its context is kept: Kafka, a gateway or memory."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from contextloop._advice.guard import Proposed, Verdict
from contextloop._client.listeners import Listener
from contextloop._client.reading import Freshness, Reading, RenderOptions, read_view
from contextloop._client.subjects import ALL, Subjects
from contextloop._errors import InvalidSetting
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.lines import stat_numbers
from contextloop._memory.view import View
from contextloop._recall.hits import Hit, Search
from contextloop._record import Time


class Transport(ABC):
    """It is safe for threads. A method that takes a time-out raises `Unavailable` when that passes."""

    remote = False
    """Whether `read`, `check` and `snapshot` wait for the network, so that asyncio needs a thread."""

    def now(self) -> Time:
        return Time(time.time_ns() // 1000)

    @abstractmethod
    def send(self, event: Event) -> None:
        """Take a validated event that has an id, without waiting. A full buffer raises `Unavailable`."""

    @abstractmethod
    def send_receipt(self, receipt: Receipt) -> None:
        """Store the receipt if there is room. Never waits or raises."""

    @abstractmethod
    def flush(self, timeout: float) -> None:
        """Wait until all that was sent is stored. Raises if an event was lost since the last flush."""

    @abstractmethod
    def wait_until_folded(self, subject: str, timeout: float) -> None:
        """Flush, and wait until the fast loop has folded all that was sent to this subject."""

    @abstractmethod
    def wait_until_processed(self, timeout: float) -> None:
        """Flush, and wait until every event stored so far is in all three memories, as read here.

        The time-out starts again whenever the loops make progress.
        """

    @abstractmethod
    def read(self, subject: str, options: RenderOptions) -> Reading:
        """Render the subject, own writes included. In an outage it answers `stale`, and does not raise."""

    @abstractmethod
    def check(self, subject: str, call: Proposed) -> Verdict:
        """Judge a call by the records at hand. In an outage it does not raise."""

    @abstractmethod
    def snapshot(self, subject: str) -> Snapshot | None:
        """The subject's snapshot, own writes included."""

    @abstractmethod
    def stats(self, subject: str) -> dict[str, float]:
        """The subject's statistics by name."""

    @abstractmethod
    def semantics(self) -> list[Semantic]: ...

    @abstractmethod
    def playbooks(self) -> list[Playbook]: ...

    @abstractmethod
    def playbooks_under(self, prefix: str) -> list[Playbook]:
        """The procedural records whose keys have this prefix, even those that `playbooks` leaves out."""

    @abstractmethod
    def receipts(self, subject: str) -> list[Receipt]:
        """The receipts that the subject's present snapshot may show, oldest first. This waits."""

    @abstractmethod
    def listen(self, listener: Listener, subjects: Subjects = ALL) -> Callable[[], object]:
        """Call the listener, on any thread, after each change, until the function returned is called.

        A listener must be quick. `subjects` filters only the topics in `BY_SUBJECT`.
        """

    def listen_in_background(self, listener: Listener) -> Callable[[], object]:
        """As `listen`, for a listener that can wait for each change to be committed."""
        return self.listen(listener)

    def recall(self, search: Search, timeout: float) -> list[Hit]:
        """Search an index that is kept elsewhere. A `LocalTransport` is indexed by its client."""
        raise InvalidSetting("this connection offers no recall; connect to Kafka instead")

    def hold(self, subjects: Iterable[str]) -> Callable[[], object]:
        """Keep these subjects, whatever the client's filter, until the function returned is called."""
        return lambda: None

    def relax(self, subject: str) -> None:  # noqa: B027
        """Say that while this subject is held, its reader can wait for others' changes to be committed."""

    @abstractmethod
    def close(self) -> None:
        """Release threads and connections, dropping whatever is unsent."""


class LocalTransport(Transport):
    """A transport that has the context in this process, and so renders and guards here."""

    @property
    @abstractmethod
    def view(self) -> View:
        """The three memories, own writes included."""

    @property
    def loaded(self) -> bool:
        return True

    @abstractmethod
    def age(self) -> float:
        """Seconds since both loops were last known to be caught up."""

    @abstractmethod
    def subjects(self) -> Iterable[str]:
        """Every subject held, erased ones included."""

    def freshness(self) -> Freshness:
        return Freshness.of(self.age(), self.loaded)

    def read(self, subject: str, options: RenderOptions) -> Reading:
        return read_view(self.view, self.freshness(), subject, self.now(), options)

    def check(self, subject: str, call: Proposed) -> Verdict:
        view, stale = self.view, self.freshness().status != "fresh"
        return call.check(view, subject, self.now(), stale)

    def snapshot(self, subject: str) -> Snapshot | None:
        return self.view.snapshot(subject)

    def stats(self, subject: str) -> dict[str, float]:
        return stat_numbers(self.view, subject, self.now())
