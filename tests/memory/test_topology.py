"""The topology agrees with the topics, and the slow loop has a fold for all that it can be sent."""

from typing import get_args

import pytest

from contextloop._memory.impact.records import Cohort, Ruled
from contextloop._memory.observations import Delta, Observation
from contextloop._memory.semantic.records import IntentDelta, ToolDelta
from contextloop._memory.slow import SlowMemory
from contextloop._memory.table import DictTable
from contextloop._topology.app import declare
from contextloop._wire.topics import CONFIGS, CONTEXT_TOPICS, SOURCES, Topic
from tests.support.scene import START


def test_each_loop_reads_its_source_and_each_table_has_one_writer_and_a_compacted_topic():
    agents = declare()._batch_agents
    assert {name: agent.source.topic for name, agent in agents.items()} == SOURCES
    tables = [table for agent in agents.values() for table in agent.tables]
    assert len({table.topic for table in tables}) == len(tables)
    assert {CONFIGS[table.topic]["cleanup.policy"] for table in tables} == {"compact"}
    assert {table.topic for table in tables if table.heartbeats} == {*CONTEXT_TOPICS, Topic.STATS}


def test_every_type_of_news_has_a_fold():
    memory = SlowMemory(DictTable(), DictTable())
    assert memory._folds.keys() == {*get_args(Delta), list, Cohort, Ruled}


def test_news_that_fits_no_fold_or_not_its_row_is_refused():
    memory = SlowMemory(DictTable(), DictTable())
    memory.apply(Observation("tool/sql", None, ToolDelta("sql", False)), START, 0)
    with pytest.raises(TypeError, match="IntentDelta into tool/sql"):
        memory.apply(Observation("tool/sql", None, IntentDelta("refund")), START, 1)
    with pytest.raises(TypeError, match="str into tool/sql"):
        memory.apply(Observation("tool/sql", None, "unknown"), START, 2)
