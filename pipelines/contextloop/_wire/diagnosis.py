"""The checks of `contextloop doctor`. Each says what it found and, unless all is well, how to repair it."""

import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, TopicPartition
from confluent_kafka.admin import OffsetSpec

from contextloop._errors import ContextLoopError
from contextloop._record import SECOND
from contextloop._wire.admin import NO_TOPIC_ID, TopicAdmin
from contextloop._wire.admin_requests import TIMEOUT, ask
from contextloop._wire.dead_letters import DeadLetters
from contextloop._wire.heartbeats import HeartbeatListener
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.registry import Registry
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, SOURCES, Loop, Topic

_HIGH_LAG = 10_000


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    found: str
    cure: str = ""


def diagnose(settings: Settings, listen_seconds: float) -> Iterator[Finding]:
    """Run every check that the earlier ones leave possible."""
    if settings.registry_url:
        yield from _guarded("registry", lambda: _registry(settings))
    try:
        admin = TopicAdmin(settings)
    except ContextLoopError as error:
        yield Finding("brokers", "failed", str(error))
        return
    yield from _guarded("brokers", lambda: _brokers(admin))
    topics = _guarded("topics", lambda: _topics(admin))
    yield from topics
    if any(finding.status == "failed" for finding in topics):
        return
    yield from _guarded("fast loop", lambda: _lag(admin, Loop.FAST))
    yield from _guarded("slow loop", lambda: _lag(admin, Loop.SLOW))
    yield from _guarded("freshness", lambda: _freshness(admin, listen_seconds))
    yield from _guarded("dead letters", lambda: _dead_letters(admin))


def _guarded(name: str, check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    try:
        return list(check())
    except ContextLoopError as error:
        return [Finding(name, "failed", str(error))]


def _registry(settings: Settings) -> Iterator[Finding]:
    Registry(settings).ping(5)
    yield Finding("registry", "ok", f"{settings.registry_url} answers")


def _brokers(admin: TopicAdmin) -> Iterator[Finding]:
    settings = admin.settings
    yield Finding(
        "brokers", "ok", f"{admin.broker_count()} through {settings.brokers} ({settings.security_protocol})"
    )
    if settings.sasl_mechanism and not settings.uses_tls:
        yield Finding(
            "brokers", "warning", "credentials travel without TLS", "use a SASL_SSL listener, and set tls"
        )


def _topics(admin: TopicAdmin) -> Iterator[Finding]:
    states = admin.describe()
    if not states:
        found = f"namespace {admin.settings.namespace} has no topics"
        yield Finding("topics", "failed", found, "check --namespace, or run `contextloop topics`")
        return
    problems = admin.problems()
    for problem in problems:
        yield Finding(
            "topics",
            "failed" if problem.fatal else "warning",
            f"{problem.topic} {problem.found}",
            problem.cure,
        )
    if not problems:
        yield Finding("topics", "ok", f"{len(states)} topics, {states[Topic.EVENTS].partitions} partitions")
    if any(state.id == NO_TOPIC_ID for state in states.values()):
        found = "the brokers give topics no ids, so one that is deleted and made again passes for the old one"
        cure = "in place of that, use a new namespace, or a new `name` for a bridge; or upgrade to Kafka 2.8"
        yield Finding("topics", "warning", found, cure)
    if min(state.replicas for state in states.values()) < min(3, admin.broker_count()):
        found = "some topics have too few replicas to ride out the loss of a broker"
        yield Finding("topics", "warning", found, "raise them to 3 with kafka-reassign-partitions")


def _lag(admin: TopicAdmin, loop: Loop) -> Iterator[Finding]:
    check, group, source = f"{loop} loop", admin.settings.name(loop), SOURCES[loop]
    places = [
        TopicPartition(admin.settings.name(source), partition)
        for partition in range(admin.require([source])[source].partitions)
    ]
    state = ask(
        "describe group {}",
        lambda: admin.client.describe_consumer_groups([group], request_timeout=TIMEOUT),
        harmless=KafkaError.GROUP_ID_NOT_FOUND,
    )[group]
    workers = len(state.members) if state else 0
    request = [ConsumerGroupTopicPartitions(group, places)]
    saved = ask(
        "read the offsets of {}",
        lambda: admin.client.list_consumer_group_offsets(request, request_timeout=TIMEOUT),
    )[group]
    positions = {p.partition: p.offset for p in saved.topic_partitions}
    starts = admin.offsets(source, len(places), OffsetSpec.earliest())
    ends = admin.offsets(source, len(places), OffsetSpec.latest())

    lag = sum(max(0, end - max(positions[partition], starts[partition])) for partition, end in ends.items())
    found = f"workers: {workers}; lag: {lag:,} in {source}"
    if not workers:
        yield Finding(check, "failed", found, f"start one: contextloop worker {loop}")
    elif lag > _HIGH_LAG:
        cure = f"if the lag does not fall, add workers (up to {len(places)}) or look for one very busy key"
        yield Finding(check, "warning", found, cure)
    else:
        yield Finding(check, "ok", found)
    if missed := sum(max(0, starts[p] - position) for p, position in positions.items() if position >= 0):
        cure = "workers stop rather than skip them; accept the loss with `worker --accept-gap-until TIME`"
        yield Finding(
            check, "failed", f"{missed:,} offsets of {source} were deleted before they were read", cure
        )


def _freshness(admin: TopicAdmin, listen_seconds: float) -> Iterator[Finding]:
    deadline = time.monotonic() + listen_seconds
    with HeartbeatListener(admin) as heartbeats:
        while None in heartbeats.latest.values() and time.monotonic() < deadline:
            heartbeats.listen(0.1)
    for topic in CONTEXT_TOPICS:
        loop = Loop.FAST if topic is Topic.EPISODIC else Loop.SLOW
        beats = {partition: beat for (of, partition), beat in heartbeats.latest.items() if of is topic}
        if silent := [str(partition) for partition, beat in beats.items() if beat is None]:
            found = f"{topic} had no heartbeat in {listen_seconds:g} s on partitions {', '.join(silent)}"
            cure = f"the {loop} loop is stopped, restoring or stuck; see its workers' logs and readiness"
            yield Finding("freshness", "failed", found, cure)
            continue
        # Both times are a worker's, so this machine's clock does not matter.
        age = max(beat.time - beat.caught_up for beat in beats.values() if beat) / SECOND
        if age <= STALE_SECONDS:
            yield Finding("freshness", "ok", f"{topic} is {max(0, age):.1f} s behind")
        else:
            never = any(beat and not beat.caught_up for beat in beats.values())
            found = f"{topic} has not caught up yet" if never else f"{topic} is {age:,.0f} s behind"
            yield Finding("freshness", "failed", found, "let the lag drain, fast loop first, or add workers")


def _dead_letters(admin: TopicAdmin) -> Iterator[Finding]:
    with SchemaStore(admin.settings) as store:
        count = sum(1 for _ in DeadLetters(admin, store).waiting())
    if count:
        cure = "`contextloop dead-letters` gives the reasons; repair the cause, then add --resend"
        yield Finding("dead letters", "warning", f"{count:,} waiting", cure)
    else:
        yield Finding("dead letters", "ok", "none")
