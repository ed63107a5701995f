"""The user's own retriever, behind the index."""

import itertools
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._memory.context.line import escape
from contextloop._recall.hits import Hit, Search

log = logging.getLogger("contextloop.recall")

Retriever = Callable[..., Iterable[str | Hit]]


def with_fallback(find: Callable[[], list[Hit]], fallback: Retriever | None, search: Search) -> list[Hit]:
    """What `find` gives or, if that is nothing or an error, what the fallback gives or raises."""
    if fallback is None:
        return find()
    try:
        if hits := find():
            return hits
    except (InvalidSetting, Unavailable) as error:
        log.warning("recall is using the fallback: %s", error)
    found = fallback(search.query, limit=search.limit, owner=search.owner, scope=search.scope)
    return [
        replace(each, text=escape(each.text))
        if isinstance(each, Hit)
        else Hit("fallback", "", escape(str(each)), 0.0)
        for each in itertools.islice([found] if isinstance(found, str) else found, search.limit)
    ]
