"""What `import` and `backtest` make of their arguments, and what they say of them."""

import json

from contextloop._cli.logs import Logs


def test_share_is_set_on_the_events_that_have_none(tmp_path):
    events = [{"type": "note", "subject": "a"}, {"type": "note", "subject": "a", "share": "common"}]
    (tmp_path / "in").write_text(json.dumps(events))
    assert [event.share for event in Logs([str(tmp_path) + "/in"], share="values").events()] == [
        "values",
        "common",
    ]
