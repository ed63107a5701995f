"""Test an agent with no broker: the real client and the real folds, in memory and at once."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from contextloop._client import client
from contextloop._errors import InvalidSetting
from contextloop._events.types import Share
from contextloop._recall.options import Recall
from contextloop._summaries.summariser import Summariser
from contextloop.pipeline._app import App
from contextloop.pipeline._loading import load
from contextloop.testing._faults import Crash, inject
from contextloop.testing._transport import MemoryTransport

__all__ = ["Client", "Crash", "connect", "inject"]


class Client(client.Client):
    """A client whose events are in the context as soon as they are emitted."""

    _transport: MemoryTransport

    @property
    def dead_letters(self) -> list[str]:
        """The reason for each event on which the app has failed, oldest first."""
        return self._transport.dead_letters.copy()

    def advance(self, seconds: float) -> None:
        """Move the clock forward: windows slide, blocks lapse, and idle subjects expire."""
        if not seconds >= 0:
            raise InvalidSetting(f"the clock only moves forward, not by {seconds!r} seconds")
        self._transport.advance(seconds)

    @contextmanager
    def stale(self, seconds: float = 60) -> Iterator[None]:
        """Within the block, the loops were last heard from this long ago. Past 5 s, context is stale."""
        before, self._transport.stale_for = self._transport.stale_for, seconds
        try:
            yield
        finally:
            self._transport.stale_for = before


def connect(
    *,
    source: str | None = None,
    share: Share = "common",
    holdout: float = 0.0,
    redact: Sequence[str] = (),
    receipts: bool = True,
    share_arguments: Sequence[str] = (),
    recall: Recall | None = None,
    summariser: Summariser | None = None,
    app: App | str | os.PathLike[str] | None = None,
) -> Client:
    """A client with a new, empty context of its own. For asyncio, wrap it in `contextloop.aio.Client`.

    `share_arguments` and `app` stand for the worker's `--share-arguments` and `--app`.
    """
    return Client(
        MemoryTransport(share_arguments, None if app is None else load(app)),
        source=source,
        share=share,
        holdout=holdout,
        redact=redact,
        receipts=receipts,
        recall=recall,
        summariser=summariser,
    )
