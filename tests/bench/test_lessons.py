from bench.lessons import tables_named
from tests.support.shared import shared_data


def test_most_sql_runs_are_told_their_tables_before_their_first_query():
    _, by_examples, good = tables_named(
        shared_data("intercode/sql/ic_sql_multiturn_gpt-4_10_turns.json.gz"), 7
    )
    assert by_examples >= 0.7 * good > 500
