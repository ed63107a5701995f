"""Installs the peers, each apart from the project, and gives the command that runs it."""

import os
import shutil
import subprocess
import sys

import jgo

from bench.rig import CACHE, ROOT
from contextloop._local.kafka import KAFKA_VERSION

QUIX = "quixstreams==3.28.1"
NEIGHBOURS = ("langgraph-checkpoint-sqlite==3.1.2", "mem0ai==2.2.1", "fastembed==0.10.0", "chromadb==1.5.9")


def python_with(name, *requirements):
    """The interpreter of a virtual environment that holds these packages and what our pure code needs."""
    directory = CACHE / name
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, directory], check=True)
    python = directory / "bin" / "python"
    subprocess.run(
        [*uv, "pip", "install", "--python", python, *requirements, "msgspec", "fastavro", "jmespath"],
        check=True,
    )
    return python


def quix():
    return [python_with("quix", QUIX), "-m", "bench.systems.quix"]


def neighbours():
    return python_with("neighbours", *NEIGHBOURS)


def kafka_streams():
    if not shutil.which("javac"):
        raise SystemExit("Kafka Streams needs a JDK, 17 or later, on the PATH")
    artifacts = [
        f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}",
        "org.apache.avro:avro:1.12.0",
        "org.slf4j:slf4j-simple:1.7.36",
    ]
    classes = CACHE / "streams"
    path = os.pathsep.join(map(str, [*jgo.build("+".join(artifacts)).all_jars, classes]))
    subprocess.run(["javac", "-cp", path, "-d", classes, ROOT / "bench/systems/Streams.java"], check=True)
    options = ["-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    return ["java", *options, "-cp", path, "Streams"]
