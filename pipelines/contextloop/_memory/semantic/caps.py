"""How much semantic memory holds, and for how long."""

from contextloop._memory.sizes import Cap
from contextloop._record import DAY

ROWS = {
    "tool": Cap(2_000, 50_000),
    "suspects": Cap(2_000, 50_000),
    "intent": Cap(2_000, 20_000),
    "incident": Cap(2_000, 20_000),
}
TOOL_IDLE = 7 * DAY
IDLE = 180 * DAY
"""How long a tool's row, and an intent's or an incident kind's, outlives its last change."""
SUSPECT_LIFE = 7 * DAY
"""A suspect that has not failed for this long is dropped."""
TOOL_SAMPLES = 100
"""How many of a tool's latest calls are kept."""
DEPENDENCY_USERS = 64
"""The most tools that are listed as using one dependency."""
TOOL_HOLDS = 16
SUSPECT_CALLS = 256
SUSPECT_NAMES = 512
CLEARED_SUSPECTS = 64
INTENT_RUNS = 100
INCIDENT_CASES = 100
