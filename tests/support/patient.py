"""Longer limits, for tests that take a healthy pipeline for granted. Run as a program, it is `contextloop`.

On a busy machine a healthy pipeline can pause for seconds, and a client would rightly call that stale.
"""

import importlib

from contextloop._cli.main import main

SECONDS = 60.0
_LIMITS = (
    ("_client.client", "CLOSE_SECONDS"),
    ("_client.reading", "STALE_SECONDS"),
    ("_client.http.change_stream", "_OPEN_SECONDS"),
    ("_client.http.transport", "READ_SECONDS"),
    ("_wire.diagnosis", "STALE_SECONDS"),
)


def lengthen_limits(assign=setattr):
    for module, name in _LIMITS:
        assign(importlib.import_module(f"contextloop.{module}"), name, SECONDS)


if __name__ == "__main__":
    lengthen_limits()
    main(prog_name="contextloop")
