"""The parameters that the console's routes share, and the records that several of them read."""

from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator

from contextloop._client.kafka.mirror import Mirror
from contextloop._events.times import LATEST, parse_time
from contextloop._gateway.backend import Backend
from contextloop._gateway.console.paging import Wanted
from contextloop._gateway.console.tables import Condition
from contextloop._gateway.services import Limit, services
from contextloop._memory import keys
from contextloop._memory.semantic.records import Semantic

_QUERY_CHARS = 500


class _Route(APIRoute):
    """An empty parameter, as a form sends for a filter that is not set, is the same as none."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def without_empty(request: Request) -> Response:
            query = urlencode([pair for pair in request.query_params.multi_items() if pair[1]])
            return await handle(Request({**request.scope, "query_string": query.encode()}, request.receive))

        return without_empty


def private_router() -> APIRouter:
    return APIRouter(prefix="/private", include_in_schema=False, route_class=_Route)


async def _backend(request: Request) -> Backend:
    return services(request).backend


def _time(text: str) -> int:
    return min(parse_time(text), LATEST)


Given = Annotated[Backend, Depends(_backend)]
Moment = Annotated[str | None, AfterValidator(_time)]
"""A time in any spelling, which the route gets in microseconds."""


def paged(default: str, sorts: Collection[str]) -> Any:
    """The dependency that reads which page is wanted."""

    async def wanted(
        q: Annotated[str, Query(max_length=_QUERY_CHARS)] = "",
        sort: str = default,
        limit: Limit = 50,
        cursor: str = "",
    ) -> Wanted:
        return Wanted.parse(q, sort, limit, cursor, sorts)

    return Depends(wanted)


@dataclass
class InScope:
    """One scope, the rows that have none, or by default all."""

    scope: str = ""
    unscoped: bool = False

    def holds(self, scope: str | None) -> bool:
        return scope is None if self.unscoped else self.scope in ("", scope)

    def conditions(self) -> list[Condition]:
        return [Condition("scope IS NULL")] if self.unscoped else given(("scope = ?", self.scope))


Scope = Annotated[InScope, Depends()]


def given(*filters: tuple[str, object]) -> list[Condition]:
    """A condition for each piece of SQL whose one value the request has given."""
    return [Condition(sql, [value]) for sql, value in filters if value not in (None, "")]


def semantics(mirror: Mirror, is_wanted: Callable[[str], bool]) -> list[Semantic]:
    """The records are chosen by key, so that no other is decoded."""
    return list(filter(None, map(mirror.semantic, filter(is_wanted, list(mirror.semantics.rows)))))


def tool_records(mirror: Mirror, *, dependencies: bool = False) -> list[Semantic]:
    """A name in a key is quoted, so the last slash ends the key's prefix."""
    prefix = (keys.dependency_key if dependencies else keys.tool_key)("", None)
    return semantics(mirror, lambda key: key[: key.rfind("/") + 1] == prefix)
