"""The HTTP interface through which any agent plays."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from bench.agents.loopback import Refusal, Request, serving
from bench.agents.session import Session

_ROUTES = "use GET /AGENT, POST /AGENT/call/TOOL or POST /AGENT/finish"


@contextmanager
def playing(sessions: Mapping[int, Session], port: int = 0) -> Iterator[str]:
    """Serve each session at /<its number>, and give the server's address."""
    seats = {str(number): (session, threading.Lock()) for number, session in sessions.items()}

    def answer(request: Request) -> Any:
        # Only a browser sends this header, and a web page must not be able to run commands here.
        if "Origin" in request.headers:
            raise Refusal(403, "this interface is not for browsers")
        agent, *rest = request.path.removeprefix("/").split("/")
        if agent not in seats:
            raise Refusal(404, f"no such agent; {_ROUTES}")
        session, lock = seats[agent]
        with lock:
            match request.method, rest:
                case "GET", []:
                    return session.task()
                case "POST", ["call", tool] if tool:
                    return session.call(tool, request.json())
                case "POST", ["finish"]:
                    return session.finish(request.text.strip())
        raise Refusal(404, _ROUTES)

    with ExitStack() as stack:
        for session in sessions.values():
            stack.callback(session.close)
        yield f"http://127.0.0.1:{stack.enter_context(serving(answer, port))}"
