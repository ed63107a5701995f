"""Creates the topics of a namespace, and verifies them."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire import clients
from contextloop._wire.admin_requests import TIMEOUT, ask, persist, result
from contextloop._wire.settings import Settings
from contextloop._wire.topics import CONFIGS, SINGLE_PARTITION, Topic

DEFAULT_PARTITIONS = 12
_DESCRIBE_TIMEOUTS = (1.0, 2.0, 3.0, 4.0, 5.0)
_MEND = "run `contextloop topics --mend`"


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


class TopicAdmin:
    """Raises `Unavailable` on creation if the brokers cannot be reached, and later if they refuse."""

    def __init__(self, settings: Settings, timeout: float = clients.REACH_TIMEOUT) -> None:
        self.settings = settings
        self.client = clients.reach(settings, timeout)

    def describe(self, topics: Iterable[Topic] = Topic) -> dict[Topic, TopicState]:
        """Those of the topics that exist."""
        names = {self.settings.name(topic): topic for topic in topics}
        return {names[name]: state for name, state in self.describe_named(list(names)).items()}

    def describe_named(self, names: list[str]) -> dict[str, TopicState]:
        """As `describe`, by full name, for any topic of the cluster."""
        # librdkafka asks the broker that it last heard called the controller, even once that one is dead.
        # So the first attempts are short, and between them any other broker's metadata names a new one.
        timeouts = itertools.chain(_DESCRIBE_TIMEOUTS, itertools.repeat(TIMEOUT / 2))
        answers = ask(
            "describe topic {}",
            lambda: self.client.describe_topics(TopicCollection(names), request_timeout=next(timeouts)),
            harmless=KafkaError.UNKNOWN_TOPIC_OR_PART,
            before_retry=lambda: self._look_up(names[0]),
        )
        return {
            name: TopicState(
                id=str(found.topic_id),
                partitions=len(found.partitions),
                replicas=min(len(partition.replicas) for partition in found.partitions),
                leaderless=sum(not partition.leader for partition in found.partitions),
                under_replicated=sum(len(p.isr) < len(p.replicas) for p in found.partitions),
            )
            for name, found in answers.items()
            if found
        }

    def _look_up(self, name: str) -> None:
        """Refresh what librdkafka remembers of the brokers, and of this topic's leaders."""
        with contextlib.suppress(KafkaException):
            self.client.list_topics(name, _DESCRIBE_TIMEOUTS[0])

    def offsets(self, topic: Topic, partitions: int, which: OffsetSpec) -> dict[int, int]:
        """By partition, counting open transactions too. Needs only the Describe ACL."""
        name = self.settings.name(topic)
        wanted = {TopicPartition(name, partition): which for partition in range(partitions)}
        answers = ask(
            f"list the offsets of {name}",
            lambda: self.client.list_offsets(
                wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=TIMEOUT
            ),
            before_retry=lambda: self._look_up(name),
        )
        return {place.partition: answer.offset for place, answer in answers.items()}

    def require(self, topics: Iterable[Topic]) -> dict[Topic, TopicState]:
        """Describe the topics, raising `InvalidSetting` if any is missing. Needs only the Describe ACL."""
        wanted = list(topics)
        states = self.describe(wanted)
        if missing := [self.settings.name(topic) for topic in wanted if topic not in states]:
            raise InvalidSetting(
                f"Kafka at {self.settings.brokers} has no topic {', '.join(missing)}; "
                "check the namespace, or create the topics with `contextloop topics`"
            )
        return states

    def create(self, partitions: int | None = None, replicas: int | None = None) -> list[Topic]:
        """Create the missing topics, and return them once their leaders serve them.

        By default they get the partitions of the topics that exist, and up to three replicas.
        """
        states = self.describe()
        existing = next((states[t].partitions for t in Topic if t in states.keys() - SINGLE_PARTITION), None)
        if partitions and existing and partitions != existing:
            raise InvalidSetting(
                f"namespace {self.settings.namespace} has {existing} partitions, not {partitions}; "
                "the count places every subject, so it cannot change. Use a new namespace"
            )
        missing = [topic for topic in Topic if topic not in states]
        if not missing:
            return []
        partitions = existing or partitions or DEFAULT_PARTITIONS
        replicas = replicas or min(3, self.broker_count())
        new = [self._new_topic(topic, partitions, replicas) for topic in missing]
        request = functools.partial(self.client.create_topics, new, request_timeout=TIMEOUT)
        ask("create topic {}", request, harmless=KafkaError.TOPIC_ALREADY_EXISTS)
        _wait(self._all_have_leaders, "the new topics to get leaders")
        # A broker names itself a partition's leader before it has opened the log.
        for topic, state in self.describe(missing).items():
            self.offsets(topic, state.partitions, OffsetSpec.latest())
        return missing

    def problems(self) -> list[Problem]:
        """What differs from what the loops expect."""
        states = self.describe()
        found = [
            Problem(self.settings.name(topic), "does not exist", "run `contextloop topics`", fatal=True)
            for topic in Topic
            if topic not in states
        ]
        for topic, config in self._configs(states).items():
            name = self.settings.name(topic)
            found += _layout_problems(name, topic, states)
            found += _config_problems(name, config, CONFIGS[topic])
        return found

    def verify(self) -> dict[Topic, TopicState]:
        """Describe all the topics, raising `InvalidSetting` if the loops cannot safely run on them."""
        states = self.require(Topic)
        if fatal := [str(problem) for problem in self.problems() if problem.fatal]:
            raise InvalidSetting("\n".join(fatal))
        return states

    def mend(self) -> None:
        """Put back every topic setting that `problems` reports."""
        for topic, config in self._configs(self.describe()).items():
            name = self.settings.name(topic)
            changes = [
                ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
                for setting, value in _differences(config, CONFIGS[topic]).items()
            ]
            if changes:
                resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=changes)
                request = functools.partial(
                    self.client.incremental_alter_configs, [resource], request_timeout=TIMEOUT
                )
                ask(f"change the settings of topic {name}", request)
                _wait(functools.partial(self._is_mended, topic), f"the brokers to change {name}")

    def broker_count(self) -> int:
        answers = ask("list the brokers", lambda: {0: self.client.describe_cluster(request_timeout=TIMEOUT)})
        return len(answers[0].nodes)

    def _new_topic(self, topic: Topic, partitions: int, replicas: int) -> NewTopic:
        config = {**CONFIGS[topic], "min.insync.replicas": str(2 if replicas > 2 else 1)}
        count = 1 if topic in SINGLE_PARTITION else partitions
        return NewTopic(self.settings.name(topic), count, replicas, config=config)

    def _all_have_leaders(self) -> bool:
        states = self.describe()
        return len(states) == len(Topic) and not any(state.leaderless for state in states.values())

    def _is_mended(self, topic: Topic) -> bool:
        return not _differences(self._configs([topic])[topic], CONFIGS[topic])

    def _configs(self, topics: Iterable[Topic]) -> dict[Topic, dict[str, str]]:
        resources = {ConfigResource(ResourceType.TOPIC, self.settings.name(topic)): topic for topic in topics}
        if not resources:
            return {}
        futures = persist(lambda: self.client.describe_configs(list(resources), request_timeout=TIMEOUT))
        return {
            topic: {
                name: entry.value
                for name, entry in result(futures[resource], f"read the settings of {resource.name}").items()
            }
            for resource, topic in resources.items()
        }


def _wait(condition: Callable[[], bool], what: str) -> None:
    """The brokers learn of a change a moment after the controller has accepted it."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise Unavailable(f"waited {TIMEOUT:g} s for {what}; check the brokers")
        time.sleep(0.02)


def _layout_problems(name: str, topic: Topic, states: dict[Topic, TopicState]) -> Iterator[Problem]:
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


def _differences(config: dict[str, str], expected: dict[str, str]) -> dict[str, str]:
    """The expected settings that `config` breaks. Larger messages and smaller segments do no harm."""

    def is_met(setting: str, wanted: str) -> bool:
        found = config.get(setting, wanted)
        if setting == "max.message.bytes":
            return int(found) >= int(wanted)
        if setting in ("segment.ms", "segment.bytes", "max.compaction.lag.ms"):
            return int(found) <= int(wanted)
        return found == wanted

    return {setting: wanted for setting, wanted in expected.items() if not is_met(setting, wanted)}


def _config_problems(name: str, config: dict[str, str], expected: dict[str, str]) -> Iterator[Problem]:
    for setting, wanted in _differences(config, expected).items():
        fatal = setting == "cleanup.policy"
        yield Problem(name, f"has {setting}={config[setting]}, expected {wanted}", _MEND, fatal)
