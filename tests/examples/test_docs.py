"""The Python blocks of a page run as one program, in order, against a real stack."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def program(page):
    """The page's Python blocks, each on its own line numbers, so that a traceback points into the page."""
    text, source = page.read_text(), ""
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    return source


@pytest.mark.parametrize(
    "page", ["README.md", "docs/controller.md", "docs/lessons.md", "docs/apps.md", "docs/testing.md"]
)
def test_the_code_runs(page, stack, tmp_path):
    source = program(ROOT / page)
    assert source, f"{page} has no Python block"
    (tmp_path / "page.py").write_text(source)
    environment = {**os.environ, **stack.settings.environment()}

    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    # The block of text that follows a block of code is what that code prints.
    for shown in re.findall(
        r"^```\n\n```text\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    ):
        assert shown in done.stdout
