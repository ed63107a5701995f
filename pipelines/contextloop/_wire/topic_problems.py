"""How the topics that exist differ from what the loops expect."""

from collections.abc import Iterator
from typing import NamedTuple

from contextloop._wire.topic_settings import ESSENTIAL, Config, differences
from contextloop._wire.topics import SINGLE_PARTITION, Topic

_REPAIR = "run `contextloop topics --mend`"
_SLOWER_ERASURE = "forgotten data may stay longer on their disks"
_COSTS = {
    "max.message.bytes": "a record over their limit stops a worker",
    "min.insync.replicas": "their own setting decides whether a write outlives a broker",
}


class TopicState(NamedTuple):
    id: str
    """Kafka's id, which changes when a topic is deleted and made again."""
    partitions: int
    replicas: int
    leaderless: int
    under_replicated: int


class Problem(NamedTuple):
    topic: str
    found: str
    cure: str
    fatal: bool
    """The loops would lose or misplace data. Otherwise it is a warning, and may be the operator's choice."""

    def __str__(self) -> str:
        return f"topic {self.topic} {self.found}; {self.cure}"


def layout_problems(name: str, topic: Topic, states: dict[Topic, TopicState]) -> Iterator[Problem]:
    state = states[topic]
    expected = 1 if topic in SINGLE_PARTITION else states.get(Topic.EVENTS, state).partitions
    # Dead letters are found by reading every partition, so their count is free.
    if state.partitions != expected and topic is not Topic.DEAD_LETTERS:
        rule = "it must have 1" if topic in SINGLE_PARTITION else f"events has {expected}"
        cure = "create it again with the right count, or use a new namespace"
        yield Problem(name, f"has {state.partitions} partitions but {rule}", cure, fatal=True)
    if state.leaderless or state.under_replicated:
        found = (
            f"has {state.leaderless} partitions with no leader and {state.under_replicated} short of replicas"
        )
        yield Problem(name, found, "bring back the brokers that are down", fatal=False)


def config_problems(name: str, config: Config, expected: Config, refused: Config) -> Iterator[Problem]:
    for setting, wanted in differences(config, expected).items():
        if setting not in refused:
            found = f"has {setting}={config[setting]}, expected {wanted}"
            yield Problem(name, found, _REPAIR, fatal=setting == ESSENTIAL)
    if refused:
        lacks = ", ".join(
            f"{setting}={value} (it has {config.get(setting, 'their own')})"
            for setting, value in refused.items()
        )
        costs = sorted({_COSTS.get(setting, _SLOWER_ERASURE) for setting in refused})
        cure = f"it works without, but {', and '.join(costs)}"
        yield Problem(name, f"lacks what the brokers refuse: {lacks}", cure, fatal=False)
