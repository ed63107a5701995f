"""Creates the topics of a namespace, and verifies them."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire import clients
from contextloop._wire.admin_requests import TIMEOUT, ask, error_code, persist, result
from contextloop._wire.settings import Settings
from contextloop._wire.topic_problems import Problem, TopicState, config_problems, layout_problems
from contextloop._wire.topic_settings import Config, differences, nearest_allowed
from contextloop._wire.topics import CONFIGS, SINGLE_PARTITION, Topic

DEFAULT_PARTITIONS = 12
NO_TOPIC_ID = "A" * 22
"""The id of every topic on a broker that has no ids: Kafka before 2.8, and some that are compatible."""

_Futures = Mapping[Any, "Future[Any]"]
# A request with these settings. If the flag is set, the brokers only say whether they would carry it out.
_Request = Callable[[Config, bool], _Futures]
_Verdicts = dict[frozenset[tuple[str, str]], bool]
_EXISTS = KafkaError.TOPIC_ALREADY_EXISTS
# Hosted services use all three codes for a setting that they do not allow.
_REFUSALS = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
_DESCRIBE_TIMEOUTS = (1.0, 2.0, 3.0, 4.0, 5.0)


class TopicAdmin:
    """Raises `Unavailable` on creation if the brokers cannot be reached, and later if they refuse."""

    def __init__(self, settings: Settings, timeout: float = clients.REACH_TIMEOUT) -> None:
        self.settings = settings
        self.client = clients.reach(settings, timeout)
        self._refused: dict[Topic, Config] = {}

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
        """Each partition's offset, counting open transactions too. It needs only the Describe ACL."""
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

        By default they get the partitions of the topics that exist, and up to three replicas. Settings that
        the brokers refuse are left out or loosened, and `problems` then lists them.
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
        self._create_all(missing, partitions, replicas)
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
            found += layout_problems(name, topic, states)
            found += config_problems(name, config, CONFIGS[topic], self._refused.get(topic, {}))
        return found

    def verify(self) -> dict[Topic, TopicState]:
        """Describe all the topics, raising `InvalidSetting` if the loops cannot safely run on them."""
        states = self.require(Topic)
        if fatal := [str(problem) for problem in self.problems() if problem.fatal]:
            raise InvalidSetting("\n".join(fatal))
        return states

    def repair(self) -> None:
        """Put back every topic setting that `problems` reports, as far as the brokers allow."""
        for topic, config in self._configs(self.describe()).items():
            if wanted := differences(config, CONFIGS[topic]):
                name = self.settings.name(topic)
                request = functools.partial(self._alter, name)
                (answer,) = persist(functools.partial(request, wanted, False)).values()
                action = f"change the settings of topic {name}"
                changes = self._conclude(topic, wanted, answer, request, action, {})
                _wait(functools.partial(self._has, topic, changes), f"the brokers to change {name}")

    def broker_count(self) -> int:
        answers = ask("list the brokers", lambda: {0: self.client.describe_cluster(request_timeout=TIMEOUT)})
        return len(answers[0].nodes)

    def _create_all(self, topics: list[Topic], partitions: int, replicas: int) -> None:
        in_sync = {"min.insync.replicas": str(2 if replicas > 2 else 1)}

        def create(configs: dict[Topic, Config], trial: bool = False) -> _Futures:
            new = [
                NewTopic(
                    self.settings.name(topic),
                    1 if topic in SINGLE_PARTITION else partitions,
                    replicas,
                    config=config,
                )
                for topic, config in configs.items()
            ]
            return self.client.create_topics(new, validate_only=trial, request_timeout=TIMEOUT)

        def create_one(topic: Topic, config: Config, trial: bool) -> _Futures:
            return create({topic: config}, trial)

        wanted = {topic: CONFIGS[topic] | in_sync for topic in topics}
        futures = persist(lambda: create(wanted), _EXISTS)
        verdicts: _Verdicts = {}
        for topic in topics:
            name, request = self.settings.name(topic), functools.partial(create_one, topic)
            self._conclude(topic, wanted[topic], futures[name], request, f"create topic {name}", verdicts)

    def _conclude(
        self,
        topic: Topic,
        wanted: Config,
        answer: "Future[Any]",
        request: _Request,
        action: str,
        verdicts: _Verdicts,
    ) -> Config:
        """The settings in force, given the answer to a request for the wanted ones.

        If that is a refusal, the request is made again with the nearest settings that the brokers allow.
        Finding those can take a hundred trials, so new topics share their `verdicts`.
        """

        def allows(config: Config) -> bool:
            if (key := frozenset(config.items())) not in verdicts:
                futures = persist(lambda: request(config, True), _EXISTS)
                verdicts[key] = all(error_code(future) not in _REFUSALS for future in futures.values())
            return verdicts[key]

        if error_code(answer) not in _REFUSALS or (allowed := nearest_allowed(wanted, allows)) is None:
            result(answer, action, _EXISTS)
            return wanted
        ask(action, lambda: request(allowed, False), _EXISTS)
        self._refused[topic] = {name: value for name, value in wanted.items() if allowed.get(name) != value}
        return allowed

    def _alter(self, name: str, config: Config, trial: bool) -> _Futures:
        if not config:
            return {}
        changes = [
            ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
            for setting, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=changes)
        return self.client.incremental_alter_configs([resource], validate_only=trial, request_timeout=TIMEOUT)

    def _all_have_leaders(self) -> bool:
        states = self.describe()
        return len(states) == len(Topic) and not any(state.leaderless for state in states.values())

    def _has(self, topic: Topic, config: Config) -> bool:
        return not differences(self._configs([topic])[topic], config)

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
