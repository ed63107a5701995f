import pytest

from contextloop._engine.failure import Failure
from contextloop._engine.progress import Progress, ProgressCodec, Source, resume

IDS = {"events": "e1", "rows": "r1"}
SOURCE = Source("events", 10, 100, 2, IDS)
SAVED = Progress(position=50, partitions=2, topic_ids=IDS, highest={"e1:1": (7, 0)})


def test_a_first_start_begins_at_the_oldest_record():
    progress, gaps = resume(None, SOURCE, has_rows=False)
    assert (progress.position, gaps) == (10, [])


@pytest.mark.parametrize("change", [{}, {"start": 50}, {"end": 50}])
def test_an_unbroken_source_goes_on_from_the_saved_position(change):
    assert resume(SAVED, SOURCE._replace(**change), has_rows=True) == (SAVED, [])


@pytest.mark.parametrize(
    ("change", "gap", "position", "version_base"),
    [
        ({"start": 60}, "offsets 50 to 59 of events were deleted unread", 60, 0),
        ({"end": 40}, "ends at offset 40", 40, 50),
        ({"topic_ids": {**IDS, "events": "e2"}}, "topic events was deleted", 10, 50),
        ({"topic_ids": {**IDS, "rows": "r2"}}, "topic rows was deleted", 50, 0),
    ],
)
def test_a_gap_is_named_and_versions_never_go_back(change, gap, position, version_base):
    source = SOURCE._replace(**change)
    progress, (found,) = resume(SAVED, source, has_rows=True)
    assert gap in found
    assert (progress.position, progress.version_base) == (position, version_base)
    assert resume(progress, source, has_rows=True) == (progress, [])


def test_rows_without_progress_are_not_folded_over():
    progress, (gap,) = resume(None, SOURCE, has_rows=True)
    assert "progress is gone" in gap
    assert progress.position == SOURCE.end


def test_a_new_partition_count_cannot_be_accepted():
    with pytest.raises(Failure, match="has 3 partitions but had 2"):
        resume(SAVED, SOURCE._replace(partitions=3), has_rows=True)


def test_the_stored_form():
    stored = (
        b'{"position":50,"partitions":2,"topic_ids":{"events":"e1","rows":"r1"},'
        b'"version_base":0,"upstream_caught_up":0,"marks":{"e1:1":[7,0]}}'
    )
    assert ProgressCodec().decode(stored) == SAVED
    assert ProgressCodec().encode(SAVED) == stored
