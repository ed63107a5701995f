"""One short seed, held against each promise of docs/guarantees.md."""

from contextlib import closing

import pytest

from tests.chaos.campaign import Campaign

pytestmark = pytest.mark.timeout(900)

KINDS = (
    "kill while forwarding",
    "kill after send",
    "kill after commit",
    "kill between tables",
    "kill in recovery",
    "sigterm",
    "freeze before send",
    "stale disk",
    "compacted changelog",
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with closing(Campaign(tmp_path_factory.mktemp("chaos"), seed=1)) as campaign:
        return campaign.run(len(KINDS), events=20_000, kinds=KINDS)


def test_every_fault_lands_and_no_worker_crashes_or_hangs(report):
    assert set(report.landed) == set(KINDS)
    assert report.events >= 20_000
    assert report.crashes == []


def test_no_acknowledged_event_is_lost(report):
    assert report.findings.lost == []


def test_no_event_is_counted_twice(report):
    assert report.findings.repeated == []


def test_a_committed_version_never_goes_back(report):
    assert report.records > report.subjects
    assert report.findings.setbacks == []


def test_a_late_reader_reaches_the_same_context(report):
    assert report.lean_subjects > 1
    assert report.findings.diverged == []


def test_the_events_of_one_partition_reach_a_subject_in_order(report):
    assert report.findings.reordered == []


def test_the_checker_fails_with_fencing_off(tmp_path):
    with closing(Campaign(tmp_path, seed=1, fencing=False)) as campaign:
        report = campaign.run(1, events=0, kinds=["freeze before send"])
    assert report.findings.setbacks
