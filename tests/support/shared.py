"""Real logs, which live beside the checkout in `../shared/data` and are not part of the project."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
AGENT_SETS = {
    "airline": "tau-bench/airline/*.json.gz",
    "retail": "tau-bench/retail/*.json.gz",
    "tau2": "tau2-bench/*.json.gz",
    "sql": "intercode/sql/*.json*",
    "bash": "intercode/bash/*.json*",
    "swe": "mini-swe-agent/*.tar.gz",
}


def shared_data(relative=""):
    """A path in the data. Skips the test where the data is absent."""
    if not _DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return _DATA / relative


@functools.cache
def agent_events(name):
    """A JSON Lines file of one set's agent runs as events, converted once per test session."""
    path = Path(_scratch().name) / f"{name}.jsonl"
    command = [sys.executable, shared_data("to_events.py"), *sorted(shared_data().glob(AGENT_SETS[name]))]
    with path.open("wb") as file:
        subprocess.run(command, stdout=file, check=True)
    return path


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="contextloop-events-")
