"""The whole topology: every topic, table and agent of the two loops.

    events -> fast -> context.episodic, context.live, owners
                `-> observations -> slow -> context.semantic, context.procedural, context.stats, app.tables

The engine also copies the semantic and procedural rows to context.bundles.
Readers mirror the tables that have heartbeats. `_loops` runs this on Kafka, and `in_memory` without it.
"""

from collections.abc import Collection

from contextloop._events.types import Event
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import SlowMemory
from contextloop._memory.stats.app_records import KEY_PREFIX, AppEvent, AppRow
from contextloop._memory.stats.records import Stat
from contextloop._topology.fast import FastAgent
from contextloop._topology.slow import SlowAgent
from contextloop._wire.topics import Topic
from contextloop.pipeline._app import App
from contextloop.pipeline._batches import Partition
from contextloop.pipeline._runtime import Runtime, event_types


def declare(user_app: App | None = None, shared_arguments: Collection[str] = ()) -> App:
    app = App()

    events = app._channel(Topic.EVENTS, Event)
    observations = app._channel(Topic.OBSERVATIONS, Observation, guests={KEY_PREFIX: AppEvent})

    snapshots = app._table(Topic.EPISODIC, Snapshot, heartbeats=True, live=Topic.LIVE)
    owners = app._table(Topic.OWNERS, Ownership)
    stats = app._table(Topic.STATS, Stat, heartbeats=True)
    app_rows = app._table(Topic.APP_TABLES, AppRow)
    semantic = app._table(Topic.SEMANTIC, Semantic, heartbeats=True)
    playbooks = app._table(Topic.PROCEDURAL, Playbook, heartbeats=True)

    @app._agent(events, snapshots, owners, sink=observations)
    def fast(partition: Partition) -> FastAgent:
        """Folds each event into its subjects' snapshots, and passes on those that the user's app asks for."""
        memory = FastMemory(partition.rows(snapshots), partition.rows(owners), shared_arguments)
        return FastAgent(partition, memory, observations, event_types(user_app))

    @app._agent(observations, stats, app_rows, semantic, playbooks)
    def slow(partition: Partition) -> SlowAgent:
        """Learns from all subjects together, and runs the user's app."""
        memory = SlowMemory(partition.rows(semantic), partition.rows(playbooks), partition.count)
        tables = partition.rows(app_rows), partition.rows(stats)
        runtime = Runtime(user_app, *tables, partition.number, partition.count, partition.home)
        return SlowAgent(partition, memory, runtime, observations)

    return app
