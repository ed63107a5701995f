import json

import pytest

from contextloop._sources.files import Problem, read_log
from contextloop._sources.tally import Tally


@pytest.fixture
def events_in(tmp_path):
    """The events of a file with one of these values on each line. It must have no problem.

    `events_in.tally` is then what the readers had to say of it.
    """

    def events_in(*values):
        (tmp_path / "in").write_text("".join(f"{json.dumps(value)}\n" for value in values))
        events_in.tally = Tally()
        items = list(read_log([str(tmp_path / "in")], events_in.tally))
        assert [item for item in items if isinstance(item, Problem)] == []
        return items

    return events_in
