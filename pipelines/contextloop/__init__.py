"""Live context for AI agents.

with contextloop.connect("localhost:9092") as client, client.run("4711", intent="refund") as run:
    prompt = run.context().text
    order = run.call(get_order, order_id=7)
"""

import importlib
from typing import TYPE_CHECKING

from contextloop._errors import ContextLoopError, InvalidEvent, InvalidSetting, Unavailable

if TYPE_CHECKING:
    from contextloop._advice.guard import Verdict
    from contextloop._client.client import Client
    from contextloop._client.connection import connect
    from contextloop._client.run import Blocked, Run
    from contextloop._client.tools import tool
    from contextloop._client.transport import Context
    from contextloop._client.watch import Watch
    from contextloop._recall.hits import Hit
    from contextloop._recall.options import Recall
    from contextloop._summaries.summariser import Summariser

__all__ = [
    "Blocked",
    "Client",
    "Context",
    "ContextLoopError",
    "Hit",
    "InvalidEvent",
    "InvalidSetting",
    "Recall",
    "Run",
    "Summariser",
    "Unavailable",
    "Verdict",
    "Watch",
    "connect",
    "tool",
]

# Every module of the package passes through this one, and most need none of the client.
_HOMES = {
    "Blocked": "_client.run",
    "Client": "_client.client",
    "Context": "_client.transport",
    "Hit": "_recall.hits",
    "Recall": "_recall.options",
    "Run": "_client.run",
    "Summariser": "_summaries.summariser",
    "Verdict": "_advice.guard",
    "Watch": "_client.watch",
    "connect": "_client.connection",
    "tool": "_client.tools",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("aio", "testing"):
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return [*__all__, "aio", "testing"]
