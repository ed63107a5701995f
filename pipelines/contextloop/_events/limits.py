"""The limits on an event. What identifies something is refused past its limit; what describes it is cut."""

# Refused past these.
EVENT_BYTES = 16 * 1024 * 1024
SUBJECT_CHARS = 256
ID_CHARS = 512
ABOUT = 16
READS = 32
LABELS = 32
STEPS = 16
STATE_BYTES = 256 * 1024
SECONDS = 100 * 365 * 86_400

# Past this many, a run's tools count as unknown.
TOOLS = 1_000

# Cut at these.
NAME_CHARS = 128
SUMMARY_CHARS = 1_000
RESULT_CHARS = 300
ERROR_CHARS = 4_000
JSON_CHARS = 4_000
JSON_DEPTH = 32
