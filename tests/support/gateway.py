"""A real gateway process."""

import httpx

import contextloop
from contextloop._local.process import free_ports
from tests.support import patient
from tests.support.kafka import PATIENCE, wait_until
from tests.support.workers import Worker


class Gateway(Worker):
    """`contextloop serve`, on one port however often it is started. `env` holds its tokens."""

    def __init__(self, settings, data, *arguments, env=None):
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self._env = env or {}
        self.token = self._env.get("CONTEXTLOOP_TOKEN")
        super().__init__(settings, data, *arguments, module=(patient.__name__, "serve"))

    def start(self):
        return self._launch([*self._command, "--port", str(self.port), *self._arguments], self._env)

    def wait_fresh(self):
        with self.wait_ready().http() as http:
            wait_until(lambda: http.get("/v1/status").json()["status"] == "fresh", "fresh context")
        return self

    def http(self, token=...):
        """An HTTP client with this token, or none for None; by default, with CONTEXTLOOP_TOKEN."""
        token = self.token if token is ... else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)

    def connect(self, **options):
        return contextloop.connect(self.url, **{"token": self.token, "timeout": PATIENCE, **options})
