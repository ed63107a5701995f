"""The worker's process: it runs loops until it is told to stop, or until anything fails."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import uvloop

from contextloop._engine import health
from contextloop._engine.app import App
from contextloop._engine.failure import Failure, fail, spawn
from contextloop._engine.options import Options
from contextloop._errors import ContextLoopError
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import ADDED_TOPICS, Loop, Topic

Wiring = Callable[[App], object]
"""Declares a loop's tables and its agent."""

# A partition takes a few sockets for each broker, and a few files for each table.
_OPEN_FILES = 65_536

_log = logging.getLogger(__name__)


def run(loops: Mapping[Loop, Wiring], settings: Settings, options: Options) -> NoReturn:
    """Exit with 0 after SIGTERM or SIGINT, and with 1 after any failure."""
    _tune_process()
    uvloop.run(_run_and_exit(loops, settings, options))
    raise AssertionError("the event loop outlived the process")


async def _run_and_exit(loops: Mapping[Loop, Wiring], settings: Settings, options: Options) -> None:
    """Faust's own shutdown is skipped: after the last checkpoint there is nothing left to save."""
    asyncio.get_running_loop().set_exception_handler(_on_loop_error)
    try:
        await _serve(_build(loops, settings, options), options)
    except Exception as error:
        fail(error)
    _log.info("stopped")
    os._exit(0)


def _build(loops: Mapping[Loop, Wiring], settings: Settings, options: Options) -> list[App]:
    # This comes before Faust connects, whose only word for any trouble is "Unable to bootstrap".
    admin = TopicAdmin(settings)
    _complete_namespace(admin)
    admin.verify()
    schemas = SchemaStore(settings)
    apps = []
    for loop, wire in loops.items():
        apps.append(App(loop, admin, schemas, options))
        wire(apps[-1])
    schemas.close()
    return apps


def _complete_namespace(admin: TopicAdmin) -> None:
    """Add the topics that an earlier release's namespace lacks. If Kafka refuses, `verify` names them."""
    states = admin.describe()
    if (missing := set(Topic) - states.keys()) and missing <= ADDED_TOPICS:
        try:
            admin.create(replicas=states[Topic.EVENTS].replicas)
        except ContextLoopError as error:
            _log.warning("could not create the topics that this release adds: %s", error)


async def _serve(apps: list[App], options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    statuses = [app.status for app in apps]
    if options.health_port is not None:
        health.serve(options.health_host, options.health_port, statuses)
    health.watch(statuses, options.stall_timeout)
    await asyncio.gather(*(app.start() for app in apps))
    gc.freeze()
    announcing = spawn(_announce(apps))
    await stop.wait()
    announcing.cancel()
    await asyncio.gather(*(app.finish() for app in apps))


async def _announce(apps: list[App]) -> None:
    while not all(app.status.is_ready for app in apps):
        await asyncio.sleep(0.05)
    _log.info("ready")


def _on_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A callback that raised is a failure. aiokafka also drops futures that hold errors it has dealt with."""
    if "future" in context or "task" in context or "transport" in context:
        _log.debug("%s: %r", context["message"], context.get("exception"))
    else:
        fail(context.get("exception") or Failure(context["message"]))


def _tune_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    # A commit's thread needs the interpreter several times, and by default waits 5 ms for each.
    sys.setswitchinterval(0.001)
    # Rows live long and hold no cycles, so frequent collections would only walk the cache.
    gc.set_threshold(50_000, 20, 50)
