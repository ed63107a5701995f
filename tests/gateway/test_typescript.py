import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.gateway.samples import WRITE

EXAMPLE = Path(__file__).parents[2] / "examples" / "typescript"


def test_the_typescript_example_compiles_and_runs(gateway, tmp_path):
    if not shutil.which("npm"):
        pytest.skip("npm is not on PATH")
    copy = shutil.copytree(
        EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    subprocess.run(["npm", "ci", "--prefer-offline", "--no-audit", "--no-fund"], cwd=copy, check=True)
    env = {**os.environ, "CONTEXTLOOP_URL": gateway.url, "CONTEXTLOOP_TOKEN": WRITE}
    result = subprocess.run(["npm", "start"], cwd=copy, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    pushed, verdicts = result.stdout.rsplit("\n\n", 1)
    assert "already at maximum size" in pushed
    assert [line.split(": ")[1] for line in verdicts.splitlines()] == ["block", "warn"]
