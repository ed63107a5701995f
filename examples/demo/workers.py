"""An agent in another process, which the story tells what to do next."""

import multiprocessing
import os
import signal
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, Self

from examples.demo.agent import Agent
from examples.demo.world import Shop

_agent: Agent


def _set_up(name: str, shop: Shop) -> int:
    global _agent
    _agent = Agent(name, shop)
    return os.getpid()


def _act(method: str, *arguments: Any) -> Any:
    return getattr(_agent, method)(*arguments)


class Worker:
    def __init__(self, name: str, shop: Shop) -> None:
        self.name = name
        # On Ctrl-C the story's process stops the workers, so they need not each print a traceback.
        self._process = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
        )
        self.pid = self._process.submit(_set_up, name, shop)

    def begin(self, method: str, *arguments: Any) -> Future:
        """Have the agent start on one of its methods."""
        return self._process.submit(_act, method, *arguments)

    def do(self, method: str, *arguments: Any) -> Any:
        return self.begin(method, *arguments).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_details: object) -> None:
        if failure is None:
            self.do("close")
        else:
            for child in multiprocessing.active_children():
                child.kill()
        self._process.shutdown()
