import json

import pytest

from contextloop._sources.files import Problem, read_file


@pytest.fixture
def events_in(tmp_path):
    """The events of a file with one of these values on each line. It must have no problem."""

    def events_in(*values):
        (tmp_path / "in").write_text("".join(f"{json.dumps(value)}\n" for value in values))
        items = list(read_file(str(tmp_path / "in")))
        assert [item for item in items if isinstance(item, Problem)] == []
        return items

    return events_in
