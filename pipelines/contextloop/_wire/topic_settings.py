"""Which of a topic's settings fall short, and what to make do with where a hosted service refuses some."""

import itertools
from collections.abc import Callable

Config = dict[str, str]

ESSENTIAL = "cleanup.policy"
"""The loops lose data unless this setting is as they expect. The others tune sizes and times."""

_HOUR_MS = 3_600_000
# For these a service sets a minimum, and its default is usually far longer than that.
_DURATIONS = ("retention.ms", "segment.ms", "max.compaction.lag.ms")
_LONGER_MS = (_HOUR_MS, 4 * _HOUR_MS, 24 * _HOUR_MS, 7 * 24 * _HOUR_MS)


def differences(config: Config, expected: Config) -> Config:
    """The expected settings that `config` breaks. Larger messages and smaller segments do no harm."""

    def is_met(setting: str, wanted: str) -> bool:
        found = config.get(setting, wanted)
        if setting == "max.message.bytes":
            return int(found) >= int(wanted)
        if setting in ("segment.ms", "segment.bytes", "max.compaction.lag.ms"):
            return int(found) <= int(wanted)
        return found == wanted

    return {setting: wanted for setting, wanted in expected.items() if not is_met(setting, wanted)}


def nearest_allowed(wanted: Config, allows: Callable[[Config], bool]) -> Config | None:
    """As many of the wanted settings as are allowed together, or None if not even the essential one is.

    Services word their refusals in different ways, and some name no setting, so this finds out by asking.
    A time that is refused gets the shortest longer one that is allowed, if there is one.
    """
    optional = [setting for setting in wanted if setting != ESSENTIAL]
    omissions = (left for size in range(len(optional) + 1) for left in itertools.combinations(optional, size))
    subsets = ({name: value for name, value in wanted.items() if name not in left} for left in omissions)
    if (config := next(filter(allows, subsets), None)) is None:
        return None
    for setting in _DURATIONS:
        if setting in wanted and setting not in config:
            longer = [config | {setting: str(ms)} for ms in _LONGER_MS if ms > int(wanted[setting]) > 0]
            config = next(filter(allows, longer), config)
    return config
