import shutil

import pytest

from bench.agents.explorer import make_history


@pytest.fixture(scope="session", autouse=True)
def _bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("bwrap is not on PATH; see .ci/tools/bubblewrap.sh")


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    make_history(folder, agents=1, seed=0)
    return folder
