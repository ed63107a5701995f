"""The words of a name. This imports no library, because `contextloop hook` loads it with the redactor."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def name_words(name: str) -> list[str]:
    """The words of a name in any style, such as `getHTTPStatus` or `get_http_status`, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]
