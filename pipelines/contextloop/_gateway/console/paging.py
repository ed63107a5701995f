"""Searching, sorting and paging, alike for every list.

A cursor names a place in an order and holds no state. So new rows never shift a page, and any replica can
go on from where another stopped.
"""

import base64
import operator
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar

import msgspec

from contextloop._gateway.refusals import Refusal

Value = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | str
Place = tuple[Value, str]
"""The value that a row is sorted by, and its key, which breaks ties."""
Side = Literal["after", "from", "before", "through"]

_OTHER_SIDE: dict[Side, Side] = {"after": "through", "from": "before", "before": "from", "through": "after"}
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def folded(text: str) -> str:
    """The text as searches compare it. Turkish has two letters i, whose capitals would otherwise differ."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return plain.replace("i\N{COMBINING DOT ABOVE}", "i").replace("\u0131", "i").replace("\0", " ")


def searchable(*parts: str | None) -> str:
    return folded("\n".join(dict.fromkeys(filter(None, parts))))


class Cursor(NamedTuple):
    sort: str
    side: Side
    place: Place

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")

    @property
    def goes_back(self) -> bool:
        return self.side in ("before", "through")

    @property
    def earlier(self) -> str:
        """How the rows on the near side of it compare with its place: the one operator that finds them."""
        return (">" if self.sort.startswith("-") else "<") + "=" * (self.side in ("after", "through"))


@dataclass
class Page:
    """`offset` counts the rows before these, and `indexing` the subjects that the list has yet to take in."""

    rows: list[Any]
    total: int
    offset: int
    next: str | None
    previous: str | None
    here: str | None
    indexing: int = 0


@dataclass(frozen=True)
class Wanted:
    """The page that a request asks for. `sort` starts with `-` for a descending order."""

    words: Sequence[str]
    sort: str
    limit: int
    cursor: Cursor | None

    @classmethod
    def parse(cls, query: str, sort: str, limit: int, cursor: str, sorts: Collection[str]) -> "Wanted":
        if sort.removeprefix("-") not in sorts:
            raise Refusal(422, f"sort: expected one of {', '.join(sorts)}, perhaps after `-`", field="sort")
        try:
            found = _decode(base64.urlsafe_b64decode(cursor + "==")) if cursor else None
        except ValueError:
            raise _bad_cursor() from None
        if found and found.sort != sort:
            raise _bad_cursor()
        return cls(list(dict.fromkeys(folded(query).split())), sort, limit, found)

    @property
    def column(self) -> str:
        return self.sort.removeprefix("-")

    @property
    def descends(self) -> bool:
        return self.sort.startswith("-")

    def matches(self, text: str) -> bool:
        return all(word in text for word in self.words)

    def page(self, rows: list[Any], places: Sequence[Place], total: int, earlier: int) -> Page:
        """`places` are those of the page's rows, and `earlier` counts the rows that precede the cursor."""
        cursor = self.cursor
        offset = earlier - len(places) if cursor and cursor.goes_back else earlier
        if places:
            ends: list[tuple[Side, Place]] = [("before", places[0]), ("after", places[-1])]
            previous, following = (str(Cursor(self.sort, *end)) for end in ends)
            here = str(Cursor(self.sort, "from", places[0]))
        elif cursor:
            previous = following = str(cursor._replace(side=_OTHER_SIDE[cursor.side]))
            here = str(cursor)
        else:
            return Page(rows, total, offset, None, None, None)
        has_more = offset + len(places) < total
        return Page(rows, total, offset, following if has_more else None, previous if offset else None, here)


_decode = msgspec.json.Decoder(Cursor).decode


def _bad_cursor() -> Refusal:
    return Refusal(422, "cursor: it is not one of this list and sort; start again with none", field="cursor")


class Listed(Protocol):
    @property
    def key(self) -> str: ...

    def text(self) -> str:
        """What a search looks in, from `searchable`."""


Row = TypeVar("Row", bound=Listed)


def page_of(rows: Iterable[Row], wanted: Wanted, sorts: Mapping[str, Callable[[Row], Value]]) -> Page:
    """A page of a list that is in memory."""
    value, cursor = sorts[wanted.column], wanted.cursor
    found = {(value(row), row.key): row for row in rows if not wanted.words or wanted.matches(row.text())}
    places = sorted(found, reverse=wanted.descends)
    try:
        earlier = sum(_COMPARE[cursor.earlier](place, cursor.place) for place in places) if cursor else 0
    except TypeError:
        raise _bad_cursor() from None
    goes_back = cursor and cursor.goes_back
    chosen = places[:earlier][-wanted.limit :] if goes_back else places[earlier : earlier + wanted.limit]
    return wanted.page([found[place] for place in chosen], chosen, len(places), earlier)
