"""Patterns of subjects."""

from collections.abc import Iterable

from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.validation import check_subject


class Subjects:
    """The subjects that some patterns match. A pattern is a subject, or a prefix and a trailing `*`."""

    def __init__(self, patterns: Iterable[str] = ("*",)) -> None:
        self.patterns = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        for pattern in self.patterns:
            if not isinstance(pattern, str):
                raise InvalidSetting(f"expected a subject such as 'run/4711' or 'run/*', found {pattern!r}")
            try:
                check_subject(pattern, f"the pattern {pattern[:40]!r}")
            except InvalidEvent as error:
                raise InvalidSetting(str(error)) from None
        self._exact = frozenset(self.patterns)
        self._prefixes = tuple(pattern[:-1] for pattern in self.patterns if pattern.endswith("*"))

    def __contains__(self, subject: str) -> bool:
        return subject in self._exact or subject.startswith(self._prefixes)


ALL = Subjects()
