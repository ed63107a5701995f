"""Child processes that cannot outlive this one, and the ports that they listen on."""

import errno
import itertools
import os
import random
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from contextloop._errors import InvalidSetting

LOOPBACK = "127.0.0.1"

# Below the range of outgoing connections, one of which could take a port before its server has started.
_SPARE_PORTS = range(20_000, 32_768)
# Taken in turn, so that a port is not given out again while its server is starting or down.
_next_ports = itertools.cycle(random.sample(_SPARE_PORTS, len(_SPARE_PORTS)))

# The read returns only when our end of the pipe closes, which the kernel does even after `kill -9`.
_TETHER = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")


class Child:
    """A running program whose output is appended to `log`, and which is killed if this process dies.

    It has its own process group, so Ctrl-C reaches only us and we choose the order of stopping.
    """

    def __init__(self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._tether = subprocess.Popen(
            _TETHER,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        with ExitStack() as undo, log.open("ab") as output:
            undo.callback(self._tether.communicate)
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=env,
                process_group=self._tether.pid,
            )
            undo.pop_all()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        """None while the program runs."""
        return self._process.poll()

    def last_words(self, lines: int = 12) -> str:
        """The end of what the program has printed."""
        with self.log.open("rb") as output:
            output.seek(max(self._log_start, self.log.stat().st_size - 8192))
            return "\n".join(output.read().decode(errors="replace").splitlines()[-lines:])

    def terminate(self) -> None:
        """Ask the program to stop, without waiting."""
        self._process.terminate()

    def wait(self, timeout: float) -> None:
        """Give the program `timeout` seconds to end, then kill what is left of it."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        self.kill()

    def kill(self) -> None:
        """`kill -9` the program and whatever it started."""
        if self._tether.returncode is None:
            os.killpg(self._tether.pid, signal.SIGKILL)
            self._tether.communicate()
        self._process.wait()


def free_ports(count: int) -> list[int]:
    """Different loopback ports that nothing is listening on."""
    ports: set[int] = set()
    while len(ports) < count:
        port = next(_next_ports)
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            ports.add(port)
    return list(ports)


def require_free(port: int, cure: str) -> None:
    """Raise `InvalidSetting`, ending with `cure`, unless a server could listen on this loopback port."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InvalidSetting(f"cannot listen on port {port} of {LOOPBACK}: {cause}; {cure}") from None


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
