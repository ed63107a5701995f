"""Where an example keeps its context: in memory, or on Kafka with `--brokers`."""

import argparse
import time

import contextloop
from contextloop import testing


def connect(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--brokers", help="Kafka brokers or a gateway's URL; in memory by default")
    parser.add_argument("--namespace", help="the prefix of the topics")
    options = parser.parse_args()
    if options.brokers is None:
        return testing.connect()
    return contextloop.connect(options.brokers, namespace=options.namespace)


def wait_for(client, subject, *phrases, patience=60):
    """On Kafka, what the loops make of an event takes a moment to come back."""
    deadline = time.monotonic() + patience
    while not all(phrase in (text := client.context(subject).text) for phrase in phrases):
        if time.monotonic() > deadline:
            raise SystemExit(
                f"waited {patience} s for {phrases}; are the loops running? The context:\n{text}"
            )
        time.sleep(0.05)
