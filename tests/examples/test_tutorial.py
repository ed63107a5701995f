"""docs/tutorial.md, step by step: its files are saved, its commands run, and their output compared."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx

from contextloop._client.kafka.loader import Loader
from contextloop._local.process import free_ports
from contextloop._local.stack import LocalStack
from tests.support.commands import run
from tests.support.kafka import PATIENCE, wait_until

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def shows(output, expected):
    """Each expected line is a line of the output, where `...` stands for anything."""
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in expected)
    return all(re.search(f"^{pattern}$", output, re.MULTILINE) for pattern in patterns)


class Shell:
    """In place of `dev`, it runs the same stack on the tests' broker."""

    def __init__(self, settings, cleanup):
        self._settings, self._cleanup = settings, cleanup
        (self._port,) = free_ports(1)

    def run(self, command, expected):
        match shlex.split(command):
            case ["contextloop", "dev", "--app", app]:
                self._cleanup.close()
                options = {"own_kafka": False, "http_port": self._port, "env": {"CONTEXTLOOP_APP": app}}
                self._cleanup.enter_context(LocalStack(Path("data"), self._settings, **options))
            case ["contextloop", *arguments]:
                output = run(self._settings, *arguments).stdout
                assert shows(output, expected), output
            case ["python", file]:
                output = subprocess.run([sys.executable, file], stdout=subprocess.PIPE, text=True, check=True)
                assert shows(output.stdout, expected), output.stdout
                with Loader(self._settings, PATIENCE) as loader:  # A person takes a moment to type.
                    loader.wait_until_processed()
            case ["curl", "-s", address]:
                url = address.replace("localhost:8080", f"http://127.0.0.1:{self._port}")
                wait_until(lambda: shows(httpx.get(url, trust_env=False).text, expected), expected)
            case unknown:
                raise AssertionError(f"this test cannot run {unknown}")


def test_the_tutorial(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    commands = 0
    with ExitStack() as cleanup:
        shell = Shell(settings, cleanup)
        for language, text in re.findall(
            r"^```(yaml|python|console)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE
        ):
            if language != "console":
                Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
                continue
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *expected = step.splitlines()
                shell.run(command, expected)
                commands += 1
    assert commands == PAGE.count("\n$ ") > 0
