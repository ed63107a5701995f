"""The subjects that a client keeps for the sake of one run."""

from collections.abc import Callable, Iterable

from contextloop._client.transport import Transport


class Holds:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._subjects: set[str] = set()
        self._releases: list[Callable[[], object]] = []
        self._is_released = False

    def add(self, subjects: Iterable[object]) -> None:
        """What is not text is passed over, since the run's first event will be refused for it."""
        new = {each for each in subjects if isinstance(each, str)} - self._subjects
        if new and not self._is_released:
            self._subjects |= new
            self._releases.append(self._transport.hold(new))

    def release(self) -> None:
        self._is_released = True
        while self._releases:
            self._releases.pop()()
