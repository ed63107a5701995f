"""Outside programs that tests run on loopback, and the states of processes."""

import os
import shutil
import signal
from contextlib import contextmanager

import psutil
import pytest

from contextloop._local.process import Child, is_listening
from tests.support.kafka import wait_until


@contextmanager
def server(program, arguments, port, directory):
    """Runs the program, which listens on `port`, until the block ends. Skips if it is not installed."""
    if not (path := shutil.which(program)):
        pytest.skip(f"{program} is not on PATH; a script in .ci/tools installs it")
    child = Child([path, *map(str, arguments)], directory / f"{program}.log")
    try:
        wait_until(lambda: is_listening(port) or child.exit_code is not None, f"{program} to listen")
        assert child.exit_code is None, child.last_words()
        yield child
    finally:
        child.kill()


@contextmanager
def frozen(pid):
    """Stops a child process until the block ends. Its threads run on for a moment after the signal."""
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
