import json

from contextloop._wire.topics import Topic
from tests.support.kafka import produce, read_topic, wait_until
from tests.support.workers import latest, wait_folded


def test_progress_made_while_a_worker_was_frozen_in_recovery_is_no_gap(settings, counter, tmp_path):
    first = counter().wait_ready()
    wait_until(lambda: {m.partition() for m in read_topic(settings, Topic.FAST_PROGRESS)} == {0, 1})
    first.stop()
    frozen = counter("two", hold_fetching_until=str(tmp_path / "thawed"))
    wait_until(lambda: frozen.metric("restore_remaining_records"), "it to ask where the changelogs end")

    # What a newer owner would have read and written meanwhile.
    produce(settings, Topic.EVENTS, [b"x"] * 5, key="key", partition=0)
    saved = [m for m in read_topic(settings, Topic.FAST_PROGRESS) if m.partition() == 0][-1]
    newer = json.dumps({**json.loads(saved.value()), "position": 5})
    produce(settings, Topic.FAST_PROGRESS, [newer], key=saved.key(), partition=0)

    (tmp_path / "thawed").touch()
    frozen.wait_ready()
    wait_folded(settings)
    assert latest(settings, Topic.EPISODIC, int) == {}, "it folded the newer owner's records again"
