"""What the outside may know of a loop. The event loop writes it, and the threads of `health` read it."""

import logging
import time

from contextloop._engine import metrics
from contextloop._engine.metrics import State

_log = logging.getLogger(__name__)


class Status:
    def __init__(self, loop: str) -> None:
        self.loop = loop
        self.turned_at = self.moved_at = time.monotonic()
        self.is_ready = False
        """It stays so through rebalances, which would otherwise use up a disruption budget."""
        self.caught_up = time.time()
        metrics.CONTEXT_AGE.labels(loop).set_function(lambda: max(0.0, time.time() - self.caught_up))
        self.enter(State.STARTING)

    def enter(self, state: State, **fields: object) -> None:
        self.state = state
        self.is_ready = state is State.RUNNING or (self.is_ready and state is State.RESTORING)
        for each in State:
            metrics.STATE.labels(self.loop, each).set(each is state)
        _log.info("%s", state, extra={"fields": {"loop": self.loop, **fields}})
