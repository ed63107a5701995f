"""Running Helm on the chart."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm" / "contextloop"
SETUPS = ("plain", "trial", "secured")


def run(program, *arguments, check=True, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH; `make tools` installs it")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, **options)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def values(setup, *settings):
    return ["--values", CHART / "ci" / f"{setup}-values.yaml", *(f"--set={each}" for each in settings)]


def template(*arguments, release="demo", check=True):
    return run("helm", "template", release, CHART, "--namespace", "agents", *arguments, check=check)


def render(*arguments, release="demo"):
    return [each for each in yaml.safe_load_all(template(*arguments, release=release).stdout) if each]


def find(objects, kind, suffix=""):
    (found,) = [each for each in objects if each["kind"] == kind and suffix in each["metadata"]["name"]]
    return found
