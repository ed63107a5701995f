"""The lines that statistics offer to a context."""

from collections.abc import Iterator

from contextloop._advice.lines import Line
from contextloop._advice.reach import Reached
from contextloop._memory.view import View


def stat_lines(view: View, reached: Reached, now: int) -> Iterator[Line]:
    yield from ()
