"""The bridge as a process: its checks at the start, a thread for each feed, probes and signals."""

import logging
import signal
import threading
import time

from contextloop._bridge.config import Config
from contextloop._bridge.feed import Feed
from contextloop._bridge.kafka_feed import KafkaFeed
from contextloop._bridge.pump import Pump
from contextloop._bridge.redis_feed import RedisFeed
from contextloop._bridge.sender import Sender
from contextloop._bridge.translator import Translator
from contextloop._engine import health
from contextloop._engine.metrics import State
from contextloop._errors import ContextLoopError, InvalidSetting
from contextloop._events.validation import Validator
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

_GRACE_SECONDS = 20.0
_log = logging.getLogger(__name__)


def run(
    config: Config,
    settings: Settings,
    validator: Validator,
    redis_url: str | None,
    probes: tuple[str, int] | None,
) -> bool:
    """Bridge until SIGTERM or SIGINT, and return True; or until a failure, which is logged."""
    stop, failed = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    pumps = _pumps(config, settings, validator, redis_url, stop)
    if probes:
        health.serve(*probes, pumps)

    def pump_until_stopped(pump: Pump) -> None:
        try:
            pump.run()
        except Exception as error:
            _log.critical("%s", error, exc_info=not isinstance(error, ContextLoopError))
            failed.set()
            stop.set()

    threads = [threading.Thread(target=pump_until_stopped, args=[pump], daemon=True) for pump in pumps]
    for thread in threads:
        thread.start()
    _log.info("ready", extra={"fields": {"topics": list(config.topics), "streams": list(config.streams)}})
    stop.wait()
    _log.info("stopping")
    for pump in pumps:
        pump.state, pump.is_ready = State.STOPPING, False
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return not failed.is_set()


def _pumps(
    config: Config, settings: Settings, validator: Validator, redis_url: str | None, stop: threading.Event
) -> list[Pump]:
    _check(config, settings, redis_url)
    admin = TopicAdmin(settings)
    admin.require([Topic.EVENTS, Topic.DEAD_LETTERS, Topic.SCHEMAS])
    group = settings.name(f"bridge.{config.name}")
    feeds: list[Feed] = []
    if config.streams and redis_url:
        feeds.append(RedisFeed(config, group, redis_url))
    if config.topics:
        feeds.append(KafkaFeed(config, group, settings, admin.client))
    with SchemaStore(settings) as store:
        return [Pump(feed, Translator(settings, validator), Sender(settings, store), stop) for feed in feeds]


def _check(config: Config, settings: Settings, redis_url: str | None) -> None:
    if config.streams and not redis_url:
        raise InvalidSetting("the bridge's file lists a stream; give --redis-url or CONTEXTLOOP_REDIS_URL")
    for source in (*config.topics.values(), *config.streams.values()):
        if source.format == "avro" and not settings.registry_url:
            raise InvalidSetting(f"{source.name} has the format avro; set CONTEXTLOOP_REGISTRY_URL")
    for topic in (Topic.EVENTS, Topic.DEAD_LETTERS):
        if settings.name(topic) in config.topics:
            raise InvalidSetting(f"the bridge writes {settings.name(topic)}; reading it would never end")
