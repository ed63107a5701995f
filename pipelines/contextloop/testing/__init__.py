"""Test an agent with no broker: the real client and the real folds, in memory and at once."""

from collections.abc import Sequence

from contextloop._client import client
from contextloop._errors import InvalidSetting
from contextloop._recall.options import Recall
from contextloop._summaries.summariser import Summariser
from contextloop.testing._transport import MemoryTransport

__all__ = ["Client", "connect"]


class Client(client.Client):
    """A client whose events are in the context as soon as they are emitted."""

    _transport: MemoryTransport

    def advance(self, seconds: float) -> None:
        """Move the clock forward: windows slide, blocks lapse, and idle subjects expire."""
        if not seconds >= 0:
            raise InvalidSetting(f"the clock only moves forward, not by {seconds!r} seconds")
        self._transport.advance(seconds)


def connect(
    *,
    source: str | None = None,
    redact: Sequence[str] = (),
    receipts: bool = True,
    recall: Recall | None = None,
    summariser: Summariser | None = None,
) -> Client:
    """A client with a new, empty context of its own. For asyncio, wrap it: `aio.Client(testing.connect())`."""
    return Client(
        MemoryTransport(),
        source=source,
        redact=redact,
        receipts=receipts,
        recall=recall,
        summariser=summariser,
    )
