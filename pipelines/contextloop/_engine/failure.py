"""The one answer to any failure: exit, and recover from the last checkpoint on the next start."""

import asyncio
import logging
import os
from collections.abc import Coroutine
from typing import Any, NoReturn

from aiokafka.errors import KafkaError, KafkaTimeoutError

from contextloop._errors import ContextLoopError

_log = logging.getLogger(__name__)


class Failure(ContextLoopError):
    """The worker cannot go on. The message is written for its operator."""


def fail(error: BaseException) -> NoReturn:
    """End the process from any thread. Nothing is cleaned up, since the caches may be half changed."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ContextLoopError):
        _log.critical("%s", error)
    elif _is_outage(error):
        _log.critical("Kafka stopped answering (%s); check the brokers, and restart", error)
    else:
        _log.critical("unexpected %s", type(error).__name__, exc_info=error)
    os._exit(1)


def _is_outage(error: BaseException) -> bool:
    """aiokafka tries its first connection only once, and a request for offsets only until its time-out."""
    return isinstance(error, KafkaTimeoutError) or (isinstance(error, KafkaError) and error.retriable)


def spawn(work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
    """Start a task whose failure ends the process."""
    task = asyncio.create_task(work)
    task.add_done_callback(_fail_on_error)
    return task


def _fail_on_error(task: "asyncio.Task[None]") -> None:
    if not task.cancelled() and (error := task.exception()):
        fail(error)
