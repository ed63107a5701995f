"""A namespace with both loops running, and clients of it."""

from contextlib import contextmanager

import contextloop
from tests.support.kafka import PATIENCE, fresh_namespace, wait_until
from tests.support.workers import Worker


@contextmanager
def running_loops(brokers, directory, partitions=2):
    """The settings of a new namespace whose loops have caught up."""
    with (
        fresh_namespace(brokers, partitions) as settings,
        Worker(settings, directory / "worker", "all") as worker,
    ):
        worker.wait_ready()
        with connect(settings) as client:
            wait_fresh(client)
        yield settings


def connect(settings, **options):
    return contextloop.connect(
        settings.brokers, namespace=settings.namespace, **{"timeout": PATIENCE, **options}
    )


def settle(*clients):
    """Wait until each client has all that any of them has emitted."""
    for client in clients:
        client.flush(PATIENCE)
    for client in clients:
        client._transport.wait_until_processed(PATIENCE)


def wait_fresh(client):
    wait_until(lambda: client.context("nobody").status == "empty", "the context to be fresh")


def facts(client, subject):
    """The subject's facts, as JSON text by name."""
    snapshot = client.context(subject).snapshot
    return {fact.name: fact.value for fact in snapshot.facts} if snapshot else {}
