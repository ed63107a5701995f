"""Where an example keeps its context: in memory, or on Kafka with `--brokers`."""

import argparse
import time

import contextloop
from contextloop import testing

PATIENCE = 60


def connect(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--brokers", help="Kafka brokers or a gateway's URL; in memory by default")
    parser.add_argument("--namespace", help="the prefix of the topics")
    options = parser.parse_args()
    if options.brokers is None:
        return testing.connect()
    return contextloop.connect(options.brokers, namespace=options.namespace)


def wait_for(client, subject, *phrases):
    """On Kafka, what the loops make of an event takes a moment to come back."""
    wait_until(
        lambda: all(phrase in client.context(subject).text for phrase in phrases),
        lambda: f"{phrases} in:\n{client.context(subject).text}",
    )


def wait_until(condition, describe):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Are the loops running? Waited {PATIENCE} s for {describe()}")
        time.sleep(0.02)
