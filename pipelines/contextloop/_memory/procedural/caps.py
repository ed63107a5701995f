"""How much procedural memory holds, and for how long."""

from contextloop._memory import sizes
from contextloop._memory.sizes import Cap
from contextloop._record import DAY

ROWS = {"error": Cap(20_000, 200_000), "signal": Cap(2_000, 50_000), "rule": Cap(20_000, 100_000)}
"""`signal` counts the rows of written rules for signals, and `rule` those of all other written rules."""
IDLE = 180 * DAY
"""How long a learned playbook outlives its last change."""
RULES_BYTES = 2 * sizes.RECORD_BYTES
RULES_PER_ROW = 32
FIXES_PER_PLAYBOOK = 16
TALLIES = 128
"""How many of a playbook's dropped fixes keep their counts."""
REVIEWS = 1_000
REVIEWS_BYTES = 500_000
"""The most reviews that a scope keeps, and the most that they may weigh."""
