"""Live context for AI agents.

with contextloop.connect("localhost:9092") as client, client.run("4711", intent="refund") as run:
    prompt = run.context().text
    order = run.call(get_order, order_id=7)
"""

import importlib
from typing import TYPE_CHECKING

from contextloop._errors import ContextLoopError, InvalidEvent, InvalidSetting, Unavailable

if TYPE_CHECKING:
    from contextloop import aio as aio
    from contextloop import testing as testing
    from contextloop._advice.guard import Verdict
    from contextloop._client.client import Client
    from contextloop._client.connection import connect
    from contextloop._client.reading import Context
    from contextloop._client.run import Blocked, Run
    from contextloop._client.tools import tool
    from contextloop._client.watch import Watch
    from contextloop._controller.checkpoints import RunLost
    from contextloop._controller.controller import Controller
    from contextloop._controller.policy import Policy
    from contextloop._controller.steps import Call, Complete, Done, Outcome, Result, Step, Task, Wait
    from contextloop._recall.hits import Hit
    from contextloop._recall.options import Recall
    from contextloop._summaries.summariser import Summariser

__all__ = [
    "Blocked",
    "Call",
    "Client",
    "Complete",
    "Context",
    "ContextLoopError",
    "Controller",
    "Done",
    "Hit",
    "InvalidEvent",
    "InvalidSetting",
    "Outcome",
    "Policy",
    "Recall",
    "Result",
    "Run",
    "RunLost",
    "Step",
    "Summariser",
    "Task",
    "Unavailable",
    "Verdict",
    "Wait",
    "Watch",
    "connect",
    "tool",
]

# Every module of the package passes through this one, and most need none of the client.
_HOMES = {
    "Blocked": "_client.run",
    "Call": "_controller.steps",
    "Client": "_client.client",
    "Complete": "_controller.steps",
    "Context": "_client.reading",
    "Controller": "_controller.controller",
    "Done": "_controller.steps",
    "Hit": "_recall.hits",
    "Outcome": "_controller.steps",
    "Policy": "_controller.policy",
    "Recall": "_recall.options",
    "Result": "_controller.steps",
    "Run": "_client.run",
    "RunLost": "_controller.checkpoints",
    "Step": "_controller.steps",
    "Summariser": "_summaries.summariser",
    "Task": "_controller.steps",
    "Verdict": "_advice.guard",
    "Wait": "_controller.steps",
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
