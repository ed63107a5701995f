"""Keeps programs running, as Kubernetes does for workers, which exit on any failure."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from contextloop._errors import ContextLoopError
from contextloop._local.process import Child

_STEADY_SECONDS = 30.0
_LONGEST_PAUSE = 10.0


@dataclass
class Service:
    name: str
    launch: Callable[[], Child]
    process: Child
    failures: int = 0
    """Exits since it last ran steadily."""
    last_words: str = ""
    started: float = field(default_factory=time.monotonic)
    restart_at: float | None = None


class Supervisor:
    """Restarts each service that exits, pausing longer each time that it does so soon, and tells `report`."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self.services: dict[str, Service] = {}
        self._report = report
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="supervisor", daemon=True)
        self._thread.start()

    def add(self, name: str, launch: Callable[[], Child], running: Child | None = None) -> None:
        self.services[name] = Service(name, launch, running or launch())

    def stop(self) -> None:
        """Restart nothing from now on. The programs themselves keep running."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(0.1):
            for service in list(self.services.values()):
                self._tend(service, time.monotonic())

    def _tend(self, service: Service, now: float) -> None:
        if service.restart_at is None and (code := service.process.exit_code) is not None:
            service.process.kill()
            service.last_words = service.process.last_words()
            service.failures = 1 if now - service.started > _STEADY_SECONDS else service.failures + 1
            service.restart_at = now + min(_LONGEST_PAUSE, 0.5 * (service.failures - 1) ** 2)
            self._report(
                f"{service.name} exited with status {code} and will restart; see {service.process.log}"
            )
        if service.restart_at is not None and now >= service.restart_at:
            try:
                service.process, service.started, service.restart_at = service.launch(), now, None
            except (ContextLoopError, OSError) as error:
                service.restart_at = now + _LONGEST_PAUSE
                self._report(f"{service.name} could not restart, and will try again: {error}")
