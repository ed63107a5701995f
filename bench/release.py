"""Release 0.1.0 as a peer. It is taken from this repository's history, and runs on our dependencies."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.rig import CACHE, ROOT

COMMIT = "7047148"


@functools.cache
def checkout():
    """A folder that holds the release's `pipelines`, compiled as an installed package would be."""
    directory = CACHE / f"release-{COMMIT}"
    if not directory.is_dir():
        archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "pipelines"], capture_output=True)
        if archive.returncode:
            raise SystemExit(
                f"this part runs beside the release, commit {COMMIT}, which git cannot find here "
                f"({archive.stderr.decode().strip()}). In a shallow clone, run `git fetch --unshallow`"
            )
        CACHE.mkdir(parents=True, exist_ok=True)
        unpacked = Path(tempfile.mkdtemp(dir=CACHE))
        subprocess.run(["tar", "-xC", unpacked], input=archive.stdout, check=True)
        unpacked.rename(directory)
    subprocess.run([sys.executable, "-m", "compileall", "-q", directory], check=True)
    return directory


def versions():
    """Each version's checkout, by the prefix of its figures."""
    return {"": ROOT, "release_": checkout()}


def side_by_side(measure, *compared):
    """Each version's figures from `measure(checkout)`, and ours over the release's for those `compared`."""
    figures = {
        prefix + name: value for prefix, each in versions().items() for name, value in measure(each).items()
    }
    return figures | ratios(figures, *compared)


def ratios(figures, *names):
    """A figure that is 0 for the release has none."""
    return {
        f"{name}_vs_release": figures[name] / theirs
        for name in names
        if (theirs := figures[f"release_{name}"])
    }
