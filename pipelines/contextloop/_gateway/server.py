"""The gateway's process: it loads, serves until SIGTERM or Ctrl-C, and then ends its streams."""

import contextlib
import logging
import resource
import signal
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from contextloop._errors import InvalidSetting
from contextloop._gateway import metrics
from contextloop._gateway.access import Access
from contextloop._gateway.app import create_app
from contextloop._gateway.backend import Backend
from contextloop._gateway.disk import Disk
from contextloop._gateway.services import Services
from contextloop._gateway.subscriptions import Subscriptions
from contextloop._recall.options import Recall
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import CONTEXT_TOPICS, Topic

GRACE_SECONDS = 12
"""How long open requests get to finish: more than a write waits for Kafka."""
_KEEP_ALIVE_SECONDS = 75
_OPEN_FILES = 65_536

_log = logging.getLogger("contextloop.gateway")


@dataclass(frozen=True, kw_only=True)
class Options:
    """`recall` is None to start the index on its first use."""

    host: str
    port: int
    data: Path
    max_body: int
    max_traces: int
    redact: Sequence[str]
    recall: bool | None
    recall_model: str


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services, url: str) -> None:
        super().__init__(config)
        self._services = services
        self._url = url
        self._ready = False

    async def on_tick(self, counter: int) -> bool:
        if not self._ready and self._services.backend.mirror.loaded:
            self._ready = True
            _log.info("ready", extra={"fields": {"url": self._url}})
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        _log.info("stopping")
        self._services.subscriptions.close()
        await super().shutdown(sockets)


def run(settings: Settings, access: Access, options: Options) -> None:
    """Raises a `ContextLoopError` if the port, the directory, Kafka or the topics cannot be used."""
    _allow_many_connections()
    with contextlib.ExitStack() as cleanup:
        listener = cleanup.enter_context(_bind(options.host, options.port))
        disk = cleanup.enter_context(contextlib.closing(Disk(options.data)))
        TopicAdmin(settings).require([Topic.EVENTS, *CONTEXT_TOPICS])
        recall = Recall(directory=options.data / "recall", model=options.recall_model)
        backend = Backend(settings, disk, options.redact, recall, index_now=bool(options.recall))
        cleanup.callback(backend.console.close)
        cleanup.enter_context(backend.client)
        backend.transport.start(0)
        metrics.CONTEXT_AGE.set_function(backend.transport.age)
        metrics.STORE_BYTES.set_function(disk.size)
        recalls = options.recall is not False
        services = Services(
            backend, Subscriptions(backend), access, options.max_body, recalls, options.max_traces
        )
        config = uvicorn.Config(
            create_app(services),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=options.max_body,
            ws_per_message_deflate=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        host = f"[{options.host}]" if ":" in options.host else options.host
        server = _Server(config, services, f"http://{host}:{options.port}")
        # Once it has stopped, uvicorn raises the signal again for the handler that it found.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        reason = f"could not listen on {host}:{port}: {error.strerror}; choose another --host or --port"
        raise InvalidSetting(reason) from None
    return listener


def _allow_many_connections() -> None:
    """Each subscriber takes a file, and many systems start a process with a limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
