"""How many lessons are kept, and for how long."""

from contextloop._memory.sizes import Cap
from contextloop._record import DAY

ROWS = {"lesson": Cap(40_000, 400_000)}
LESSON_LIFE = 60 * DAY
"""A lesson is dropped this long after the last run that taught it."""
CASES_PER_LESSON = 5
"""The most cases that a lesson keeps."""
SHELVES = 16
SLOTS = 128
TRAPS_PER_TOOL = 96
"""The most traps that a tool keeps."""
VOCABULARY_WORDS = 512
"""The most common words in a vocabulary, and also the most that are waiting for a third owner."""
