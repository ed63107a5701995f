"""How much is kept of a holdout and of the guard's log, and for how long."""

from contextloop._memory.sizes import Cap
from contextloop._record import DAY

ROWS = {"impact": Cap(2_000, 20_000)}
COHORTS = 720
"""Enough for both arms of four different shares on every day that is kept."""
RULED_RUNS = 250
RULED_LIFE = 30 * DAY
