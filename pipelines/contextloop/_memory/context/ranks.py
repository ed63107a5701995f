"""The rank of every kind of line. When a context cannot hold them all, the lowest ranks stay."""

from typing import NamedTuple


class Rank(NamedTuple):
    """The first line of a kind has the rank `first`, and each further one ranks `step` later."""

    first: float
    step: float = 0

    def at(self, index: int = 0) -> float:
        return self.first + self.step * index


WARNING = Rank(0)
OPEN_INCIDENT_COUNT = Rank(0.9)
OPEN_INCIDENT = Rank(1)
TOOL_DOWN = Rank(1.5)
FAILURE = Rank(2, 1.2)
APP_LINE = Rank(2, 0.5)
EXAMPLE = Rank(2.2, 1.1)
INCIDENT_RULE = Rank(2.3)
CHANGE = Rank(2.5, 2.5)
NEAR_TRAP = Rank(2.7, 0.7)
INCIDENT_FIXES = Rank(2.8)
INCIDENT_CAUSES = Rank(2.9)
NEAR_NOTE = Rank(2.9, 0.8)
SIGNAL_RULE = Rank(3)
MESSAGE = Rank(3, 1.2)
STAT = Rank(3, 0.25)
FACT = Rank(3.5, 0.1)
TASK = Rank(3.5, 0.5)
TOOL_DEGRADED = Rank(3.8)
DROPPED = Rank(4)
METRIC = Rank(4, 0.25)
FLEET_ERROR_WITH_FIX = Rank(4, 1.2)
ACTION = Rank(4.2, 0.4)
FAR_NOTE = Rank(4.3, 0.8)
SUMMARY = Rank(4.4)
LOG = Rank(4.5, 1)
FAR_TRAP = Rank(4.6, 0.7)
FLEET_ERROR = Rank(4.8, 1.2)
LINK = Rank(5, 0.3)
EVENT = Rank(5, 0.4)
RESOLVED_INCIDENT = Rank(5.5)
INTENT = Rank(5.5)
OLD_FAILURE = Rank(6, 1.2)
OLD_CHANGE = Rank(6, 2.5)
LAPSED_FACT = Rank(6)
OLD_EVENT = Rank(8, 0.4)

PER_HOP = 1
"""What each link between the root and a line's subject adds."""
FIX_AFTER_FAILURE = 0.01
"""What a fix adds to the rank of its failure, so that the two are kept together."""
NEWS_GAIN = 2
BEST_NEWS = 0.5
"""A line that is new to a run ranks earlier by the gain, but never ahead of a warning."""
