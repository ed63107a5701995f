"""The faults. Each takes the campaign, and returns True only with proof that it landed."""

import json
import os
import shutil
import signal
import time
from contextlib import closing
from functools import partial

import psutil
from confluent_kafka import TopicPartition

from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.topics import PROGRESS, Topic
from tests.chaos.load import BUGS
from tests.chaos.reader import SCHEMAS
from tests.support.kafka import PATIENCE, read_topic
from tests.support.odd_records import produce_bad_header
from tests.support.workers import set_topic_config

_EAGER_COMPACTION = {"segment.ms": "3000", "delete.retention.ms": "10000"}


def kill(run):
    worker, _ = run.victim()
    time.sleep(run.chance.uniform(0, 0.2))
    landed = _kill(run, worker)
    worker.start()
    return landed


def kill_at(point, run, loop=None):
    worker, loop = run.victim(loop)
    if not _spring(run, worker, f"{loop} {point}", signal.SIGKILL):
        return False
    run.wait(lambda: worker.process.exitcode is not None, "the kill", besides=worker)
    landed = worker.process.exitcode == -signal.SIGKILL
    worker.start()
    return landed


def sigterm(run):
    worker, _ = run.victim()
    landed = _terminate(run, worker)
    worker.start()
    return landed


def freeze(run):
    worker, _ = run.victim()
    os.kill(worker.process.pid, signal.SIGSTOP)
    return _thaw_after_takeover(run, worker)


def freeze_at(point, run, loop=None):
    """The worker wakes with a stale checkpoint in hand, and only the fence keeps it from committing."""
    worker, loop = run.victim(loop)
    if not _spring(run, worker, f"{loop} {point}", signal.SIGSTOP):
        return False
    commits = getattr(worker.probe, loop)
    if not _thaw_after_takeover(run, worker):
        return False
    if run.crew.fencing:
        run.wait(lambda: worker.process.exitcode is not None, "the fenced worker to exit", besides=worker)
        return worker.process.exitcode == 1
    run.wait(lambda: getattr(worker.probe, loop) > commits, "the stale checkpoint to commit")
    return True


def scale_out(run):
    if len(run.crew.members) > 2:
        run.inject("scale in")
    run.victim()
    worker = run.crew.add(run.chance.choice(("fast", "slow", "all")))
    run.wait(lambda: worker.probe.fast or worker.probe.slow, "the new worker to commit rows")
    return True


def scale_in(run):
    if len(run.crew.members) == 2:
        run.inject("scale out")
    worker, _ = run.victim(among=run.crew.members[2:])
    landed = _terminate(run, worker)
    run.crew.members.remove(worker)
    run.wait_recovered()
    return landed


def wipe_disk(run):
    worker, loop = run.victim("fast")
    landed = _kill(run, worker)
    shutil.rmtree(worker.disk)
    worker.start()
    return _wait_restored(run, worker, loop) and landed


def stale_disk(run):
    """The disk is copied, the worker commits more, and the copy is put back."""
    worker, loop = run.victim()
    _kill(run, worker)
    old = shutil.copytree(worker.disk, worker.disk.with_suffix(".old"))
    worker.start()
    run.victim(loop, among=[worker])
    landed = _kill(run, worker)
    shutil.rmtree(worker.disk)
    old.rename(worker.disk)
    worker.start()
    return _wait_restored(run, worker, loop) and landed


def kill_in_recovery(run):
    worker, _ = run.victim("fast")
    _kill(run, worker)
    shutil.rmtree(worker.disk)
    worker.start("any in recovery", signal.SIGKILL)
    run.wait(lambda: worker.process.exitcode is not None or worker.probe.fast, "recovery", besides=worker)
    landed = worker.probe.sprung
    worker.kill()
    worker.start()
    return landed


def restore_compacted(run):
    """Once the cleaner has removed records that a reader saw, every disk is wiped."""
    topics = [*SCHEMAS, *PROGRESS.values()]
    for topic in topics:
        set_topic_config(run.settings, topic, _EAGER_COMPACTION)
    with closing(clients.consumer(run.settings, {"fetch.wait.max.ms": 10})) as reader:
        for place in run.observer.places:
            run.wait(partial(_is_compacted, run, reader, place), f"the compaction of {place}", interval=0.3)
    run.victim()
    for worker in run.crew.members:
        _kill(run, worker)
        shutil.rmtree(worker.disk, ignore_errors=True)
        worker.start()
    run.wait_recovered()
    return any(worker.probe.restored for worker in run.crew.members)


def kill_brokers(count, run):
    """With one of three away, the context must go on. With more, it must stop until they are back."""
    nodes = run.kafka.nodes
    run.wait(partial(_is_replicated, run), "every replica to be in sync", interval=0.5)
    run.victim()
    chosen = run.chance.sample(nodes, count)
    for node in chosen:
        node.kill()
    landed = all(node.process.exit_code == -signal.SIGKILL for node in chosen)
    if count * 2 < len(nodes):
        run.wait_recovered()
    else:
        killed_at = time.time()
        time.sleep(run.chance.uniform(1, 4))
        landed &= not run.beating_since(killed_at)
    for node in chosen:
        node.launch()
    for node in chosen:
        node.wait_until_listening()
    run.wait_recovered()
    return landed


def poison(run):
    """One event for each planted bug, and one with a header that cannot be read."""
    run.victim("fast")
    for bug in BUGS:
        run.load.poison(bug, "item/0")
    value = json.dumps({"type": "step", "subject": "item/0", "payload": {"n": 0}}).encode()
    offset = produce_bad_header(run.settings, 0, value)
    run.load.ledger.malformed.append((0, offset))
    origin = f"{run.settings.name(Topic.EVENTS)}/0/{offset}".encode()

    def is_dead():
        return any(letter.key() == origin for letter in read_topic(run.settings, Topic.DEAD_LETTERS))

    run.wait(is_dead, "the dead letter", interval=0.5)
    return True


def roll(run):
    """Replace the workers one at a time, on their disks: the release by this checkout, or the other way."""
    crew = run.crew
    crew.is_old = not crew.is_old
    for worker in crew.members:
        run.victim(among=[worker])
        run.chance.choice((_terminate, _kill))(run, worker)
        worker.is_old = crew.is_old
        worker.start()
        run.victim(among=[worker])
        assert worker.probe.source.startswith(os.fsencode(crew.release)) == crew.is_old, worker.probe.source
        run.wait_recovered()
    return True


def _kill(run, worker):
    if worker.kill() == -signal.SIGKILL:
        return True
    run.crew.note_exit(worker)
    return False


def _terminate(run, worker):
    worker.process.terminate()
    run.wait(lambda: worker.process.exitcode is not None, "a graceful stop", besides=worker)
    if worker.process.exitcode != 0:
        run.crew.note_exit(worker)
    return worker.process.exitcode == 0


def _spring(run, worker, trap, number):
    worker.set_trap(trap, number)
    run.wait(lambda: worker.probe.sprung or worker.process.exitcode is not None, trap, besides=worker)
    return worker.probe.sprung


def _thaw_after_takeover(run, worker):
    run.wait_recovered(besides=worker)
    if worker.process.exitcode is not None:
        return False
    process = psutil.Process(worker.process.pid)
    landed = process.status() == psutil.STATUS_STOPPED
    process.resume()
    return landed


def _wait_restored(run, worker, loop):
    run.victim(loop, among=[worker])
    return worker.probe.restored > 0


def _is_compacted(run, reader, place):
    (topic, number), offset = place, run.observer.first_heartbeats[place]
    reader.assign([TopicPartition(run.settings.name(topic), number, offset)])
    message = reader.poll(PATIENCE)
    reader.unassign()
    return message is not None and not message.error() and message.offset() > offset


def _is_replicated(run):
    try:
        states = TopicAdmin(run.settings, PATIENCE).describe().values()
    except Unavailable:
        return False
    return not any(state.under_replicated or state.leaderless for state in states)


_POINTS = ("after confirm_forwards", "after send", "during commit", "after commit", "between tables")
_WORKER_FAULTS = {
    "kill": kill,
    "kill while forwarding": partial(kill_at, "forwarding", loop="fast"),
    **{f"kill {point}": partial(kill_at, point) for point in (*_POINTS, "after store")},
    "kill in recovery": kill_in_recovery,
    "sigterm": sigterm,
    "freeze": freeze,
    "freeze before send": partial(freeze_at, "alone before send"),
    "freeze after send": partial(freeze_at, "after send"),
    "scale out": scale_out,
    "scale in": scale_in,
    "wiped disk": wipe_disk,
    "stale disk": stale_disk,
    "compacted changelog": restore_compacted,
    "poison": poison,
    "kill one broker": partial(kill_brokers, 1),
}
FAULTS = {1: _WORKER_FAULTS, 3: {**_WORKER_FAULTS, "kill two brokers": partial(kill_brokers, 2)}}
"""By the number of brokers, and then by name."""
