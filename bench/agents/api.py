"""A real HTTP API on loopback, and the tool that calls it."""

import http.client
import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from bench.agents.loopback import Refusal, Request, serving
from bench.agents.tools import TEXT, Result, Tool, parameters

Routes = dict[str, Callable[[Request], Any]]

_PARAMETERS = parameters(
    {"method": {"enum": ["GET", "POST", "PUT", "PATCH", "DELETE"]}, "path": TEXT},
    {"body": {"type": "object"}, "headers": {"type": "object", "additionalProperties": TEXT}},
)


@contextmanager
def api_tool(name: str, description: str, routes: Routes) -> Iterator[Tool]:
    """A route's key is its method and path. The agent chooses the path, but never the host."""

    def answer(request: Request) -> Any:
        if route := routes.get(f"{request.method} {request.path}"):
            return route(request)
        raise Refusal(404, "not_found")

    def send(method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Result:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
            try:
                connection.request(method, path, None if body is None else json.dumps(body), headers or {})
                response = connection.getresponse()
                text = f"{response.status} {response.read().decode().rstrip()}"
            except (ValueError, OSError, http.client.HTTPException) as error:
                return Result(False, str(error), type(error).__name__)
        return Result(True, text) if response.status < 400 else Result(False, text, str(response.status))

    with serving(answer) as port:
        yield Tool(name, description, _PARAMETERS, send)
