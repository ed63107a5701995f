"""Start `contextloop dev` on free ports, tell the story, and leave nothing behind."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from examples.demo import story


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


@contextmanager
def local_contextloop(directory: Path) -> Iterator[str]:
    """Yields the address of Kafka, once events become context."""
    port, http_port = free_ports()
    options = ["--port", str(port), "--http-port", str(http_port), "--data", str(directory / "data")]
    log = directory / "dev.log"
    with log.open("w") as errors:
        dev = subprocess.Popen([*story.CONTEXTLOOP, "dev", *options], stdout=subprocess.PIPE, stderr=errors)
    with dev:
        try:
            if not any(line.startswith(b"ready") for line in dev.stdout or ()):
                sys.exit(f"`contextloop dev` did not start:\n{log.read_text()}")
            yield f"127.0.0.1:{port}"
        finally:
            dev.terminate()


def main() -> None:
    # The demo has a Kafka of its own, whatever the shell says of another.
    for name in [name for name in os.environ if name.startswith("CONTEXTLOOP_")]:
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    story.say("Starting Apache Kafka and both loops. The first run downloads Kafka (44 MB).")
    with tempfile.TemporaryDirectory() as directory, local_contextloop(Path(directory)) as brokers:
        os.environ["CONTEXTLOOP_BROKERS"] = brokers
        story.tell(Path(directory))
    story.say("\nTo try your own agent: run `contextloop dev`, and read docs/client.md.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
