"""The guard and the playbooks on public agent runs. The figures themselves are in docs/backtest.md."""

import functools
import math

import pytest

from contextloop._advice.backtest import Backtest, in_order
from contextloop._sources.files import read_file
from tests.support.shared import AGENT_SETS, agent_events

pytestmark = pytest.mark.timeout(600)


@functools.cache
def report(name):
    replay = Backtest()
    for time, event in in_order(read_file(str(agent_events(name)))):
        replay.take(time, event)
    return replay.report()


@pytest.mark.parametrize("name", AGENT_SETS)
def test_playbooks_lose_to_the_baseline_by_no_more_than_noise(name):
    """A sign test on the cases where just one of the two was right, at two standard deviations."""
    steps = report(name).first_steps
    disputed = steps.right + steps.baseline_right - 2 * steps.both_right
    assert steps.predicted > 0
    assert steps.baseline_right - steps.right <= 2 * math.sqrt(disputed)


def test_sql_playbooks_look_at_the_schema_and_beat_the_baseline():
    sql = report("sql")
    advice = {each.template: each.advice for each in sql.playbooks if each.operation == "sql:SELECT"}
    assert advice["Error executing query: Table <name> doesn't exist"].startswith("fixed by sql(SHOW TABLES)")
    assert advice["Error executing query: Unknown column <name> in <name>"].startswith(
        "fixed by sql:DESCRIBE"
    )
    assert sql.first_steps.right > 1.5 * sql.first_steps.baseline_right


def test_blocks_are_many_and_almost_never_wrong():
    blocks = [report(name).blocked for name in AGENT_SETS]
    assert sum(each.failed for each in blocks) >= 1700
    assert sum(each.succeeded for each in blocks) <= 0.005 * sum(each.calls for each in blocks)


def test_over_half_of_the_failures_are_flagged_and_nine_in_ten_flags_are_right():
    reports = [report(name) for name in AGENT_SETS]
    flags = [flagged for each in reports for flagged in (each.blocked, each.warned)]
    caught = sum(each.failed for each in flags)
    assert caught >= 0.55 * sum(each.failures for each in reports)
    assert caught >= 0.9 * sum(each.calls for each in flags)
