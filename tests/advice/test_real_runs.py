"""The guard and the playbooks on public agent runs. The figures themselves are in docs/backtest.md."""

import functools
import math

import pytest

from contextloop._advice.backtest import Backtest, timed
from contextloop._sources.files import read_file
from tests.support.guarded import GuardedScene
from tests.support.shared import AGENT_SETS, agent_events, shared_data

pytestmark = pytest.mark.timeout(600)


@functools.cache
def replayed(path):
    replay = Backtest()
    for time, event in sorted(timed(read_file(str(path))), key=lambda each: each[0]):
        replay.take(time, event)
    return replay.report(), replay


def report(name):
    return replayed(agent_events(name))[0]


def told_after(name, query, error):
    """What the guard tells a new run that is about to repeat a failed query, once the set is replayed."""
    scene = GuardedScene()
    replay = replayed(agent_events(name))[1]
    scene.view, scene.now = replay.pipeline, replay._now
    scene.call(f"run/{query}", "sql", {"query": query}, f"Error executing query: {error}")
    return scene.check(f"run/{query}", "sql", {"query": query}).reason


@pytest.mark.parametrize("name", AGENT_SETS)
def test_playbooks_lose_to_the_baseline_by_no_more_than_noise(name):
    """A sign test on the cases where just one of the two was right, at two standard deviations."""
    steps = report(name).first_steps
    disputed = steps.right + steps.baseline_right - 2 * steps.both_right
    assert steps.predicted > 0
    assert steps.baseline_right - steps.right <= 2 * math.sqrt(disputed)


def test_sql_playbooks_look_at_the_schema_and_beat_the_baseline():
    sql = report("sql")
    no_table = told_after("sql", "SELECT 1 FROM zebras", "Table 'zoo.zebras' doesn't exist")
    assert "fixed by sql(SHOW TABLES)" in no_table
    assert sql.first_steps.right > 1.5 * sql.first_steps.baseline_right


def test_an_unknown_column_leads_to_describe():
    no_column = told_after("sql", "SELECT stripes FROM animals", "Unknown column 'stripes' in 'field list'")
    assert "fixed by sql:DESCRIBE" in no_column


def test_blocks_are_many_and_almost_never_wrong():
    blocks = [report(name).blocked for name in AGENT_SETS]
    assert sum(each.failed for each in blocks) >= 1800
    assert sum(each.succeeded for each in blocks) <= 0.005 * sum(each.calls for each in blocks)


def test_no_block_on_a_real_teams_logs_is_wrong():
    blocked = replayed(shared_data("claude-code/entireio-cli.events.jsonl.gz"))[0].blocked
    assert blocked.failed > 0
    assert blocked.succeeded == 0


def test_over_half_of_the_failures_are_flagged_and_nine_in_ten_flags_are_right():
    reports = [report(name) for name in AGENT_SETS]
    # A read that keeps giving one result is warned of as a waste, and is not expected to fail.
    flags = [flag for each in reports for rule, flag in each.rules.items() if rule != "warn: same result"]
    caught = sum(each.failed for each in flags)
    assert caught >= 0.55 * sum(each.failures for each in reports)
    assert caught >= 0.9 * sum(each.calls for each in flags)
