"""The whole product on one machine: Kafka, both loops and the gateway."""

import dataclasses
import fcntl
import functools
import http.client
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._local.kafka import LIGHT_JVM, LocalKafka
from contextloop._local.process import LOOPBACK, Child, require_free
from contextloop._local.supervisor import Service, Supervisor
from contextloop._record import SECOND
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.catalog import publish_schemas
from contextloop._wire.heartbeats import HeartbeatListener
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Loop

_READY_TIMEOUT = 180.0
_STOP_TIMEOUT = 10.0
_FAILURES_TO_GIVE_UP = 3

_log = logging.getLogger("contextloop.local")


class LocalStack:
    """As a context manager, it is entered once events become context, and leaves no process when it exits.

    It starts its own Kafka on `port` (by default a free one), or with `own_kafka=False` uses that of
    `settings`. The gateway runs only if given an `http_port`. `env` is added to that of the loops and the
    gateway. Data and logs stay in `directory`, and `report` hears of progress and restarts.
    """

    def __init__(
        self,
        directory: Path,
        settings: Settings | None = None,
        *,
        own_kafka: bool = True,
        port: int | None = None,
        http_port: int | None = None,
        partitions: int = 2,
        env: Mapping[str, str] | None = None,
        jvm: Sequence[str] = LIGHT_JVM,
        report: Callable[[str], None] = _log.info,
    ) -> None:
        self.directory = directory.resolve()
        self.settings = settings or Settings()
        self.kafka = LocalKafka(self.directory / "kafka", port=port, jvm=jvm) if own_kafka else None
        if self.kafka:
            self.settings = dataclasses.replace(self.settings, brokers=self.kafka.brokers)
        self.services: Mapping[str, Service] = {}
        self._http_port = http_port
        self._partitions = partitions
        self._env = {**os.environ, **self.settings.environment(), **(env or {})}
        self._report = report
        self._cleanup = ExitStack()

    @property
    def gateway_url(self) -> str | None:
        return f"http://{LOOPBACK}:{self._http_port}" if self._http_port else None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _start(self, cleanup: ExitStack) -> None:
        self._lock_directory(cleanup)
        if self._http_port:
            require_free(self._http_port, "stop what is using it, or choose another with --http-port")
        if self.kafka:
            first = "" if self.kafka.nodes[0].directory.exists() else " (a first start may download it)"
            self._report(f"starting Kafka on {self.kafka.brokers}{first}")
            cleanup.enter_context(self.kafka)
        admin = TopicAdmin(self.settings, _READY_TIMEOUT)
        admin.create(None if admin.describe() else self._partitions)
        publish_schemas(self.settings)

        self._report("starting the loops")
        supervisor = Supervisor(self._report)
        self.services = supervisor.services
        cleanup.callback(self._stop_services, supervisor)
        if self.kafka:
            node = self.kafka.nodes[0]
            supervisor.add("kafka", node.launch, running=node.process)
        for name, arguments in self._commands().items():
            supervisor.add(name, functools.partial(self._launch, name, arguments))
        self._wait_until_ready(admin)

    def _lock_directory(self, cleanup: ExitStack) -> None:
        try:
            if not self.directory.exists():
                self.directory.mkdir(parents=True, exist_ok=True)
                # It is often made inside a project, and it holds every event.
                (self.directory / ".gitignore").write_text("*\n")
            (self.directory / "logs").mkdir(exist_ok=True)
            lock = cleanup.enter_context((self.directory / "dev.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            busy = isinstance(error, BlockingIOError)
            cause = "is in use by another `contextloop dev`" if busy else f"cannot be used: {error.strerror}"
            raise InvalidSetting(
                f"the data directory {self.directory} {cause}; choose another with --data"
            ) from None

    def _commands(self) -> dict[str, list[str]]:
        stores = str(self.directory / "stores")
        commands = {str(loop): ["worker", loop, "--data", stores] for loop in Loop}
        if self._http_port:
            commands["gateway"] = ["serve", "--host", LOOPBACK, "--port", str(self._http_port)]
            commands["gateway"] += ["--data", str(self.directory / "gateway")]
        return commands

    def _launch(self, name: str, arguments: Iterable[str]) -> Child:
        # With -P, a file in the working directory cannot shadow one of our imports.
        command = [sys.executable, "-P", "-m", "contextloop", *arguments]
        return Child(command, self.directory / "logs" / f"{name}.log", self._env)

    def _wait_until_ready(self, admin: TopicAdmin) -> None:
        """Wait until every context partition says, in a committed heartbeat, that it has read all events."""
        since, deadline = time.time() * SECOND, time.monotonic() + _READY_TIMEOUT
        with HeartbeatListener(admin) as heartbeats:
            while not all(beat and beat.caught_up >= since for beat in heartbeats.latest.values()):
                self._raise_if_hopeless(deadline)
                heartbeats.listen(0.1)
        while self._http_port and not _is_ready(self._http_port):
            self._raise_if_hopeless(deadline)
            time.sleep(0.1)

    def _raise_if_hopeless(self, deadline: float) -> None:
        for service in self.services.values():
            if service.failures >= _FAILURES_TO_GIVE_UP:
                raise Unavailable(
                    f"{service.name} keeps exiting; {service.process.log} ends:\n{service.last_words}"
                )
        if time.monotonic() > deadline:
            raise Unavailable(
                f"not ready after {_READY_TIMEOUT:g} s; see the logs in {self.directory / 'logs'}"
            )

    def _stop_services(self, supervisor: Supervisor) -> None:
        """The loops go before Kafka, so that they can commit their last checkpoint."""
        supervisor.stop()
        processes = [service.process for service in self.services.values() if service.name != "kafka"]
        deadline = time.monotonic() + _STOP_TIMEOUT
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(max(0, deadline - time.monotonic()))


def _is_ready(port: int) -> bool:
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
