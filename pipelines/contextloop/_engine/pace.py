"""How long a loop that has caught up rests before its next fetch.

Waking up, fetching and folding cost several times more for one record than for each of many. So a loop rests
for a multiple of the time that its last fetch took to fold. That is next to nothing while it is quiet, and
gathers larger batches as it gets busier.
"""

from typing import NamedTuple

from contextloop._engine.options import Options


class Pace(NamedTuple):
    """Durations are in seconds."""

    rest_ratio: float
    longest_round: float
    """A fold and the rest after it take no longer than this together."""
    checkpoint_interval: float

    def rest(self, worked: float) -> float:
        return max(0.0, min(worked * self.rest_ratio, self.longest_round - worked))


def for_live_records(options: Options) -> Pace:
    """Readers wait for each live record, so the rests are short."""
    return Pace(3, 0.01, options.checkpoint_interval)


def for_checkpoints(options: Options) -> Pace:
    """Nothing is published between checkpoints, so a busy loop fetches once for each.

    The checkpoint's own interval is shorter than a round, so that it follows the fold at once.
    """
    return Pace(40, options.checkpoint_interval, options.checkpoint_interval / 2)
