"""Where a long JSON value ends and how large it is, found without decoding it."""

import itertools
import re

_STEP = {"{": 1, "[": 1, "}": -1, "]": -1}
_BRACKET = re.compile(r"[\[\]{}]")
_NO_BRACKETS = re.compile(r"[^\[\]{}]+")


class Extent:
    """Takes the text of one string, array or object, a piece at a time.

    `depth` is the number of its brackets that are open already. `parts` counts the values in it, roughly.
    """

    def __init__(self, depth: int = 0) -> None:
        self.chars = self.parts = 0
        self.has_ended = False
        self._depth = depth
        self._in_string = self._is_escaped = False

    def take(self, piece: str) -> int:
        """How many characters of the piece belong to the value."""
        # With its escapes masked, the text's quotes open and close strings in turn.
        masked = ("_" + piece[1:] if self._is_escaped else piece).replace("\\\\", "__").replace('\\"', "__")
        self._is_escaped = masked.endswith("\\")
        spans = masked.split('"')
        outside = "".join(spans[self._in_string :: 2])
        steps = map(_STEP.__getitem__, _NO_BRACKETS.sub("", outside))
        depths = list(itertools.accumulate(steps, initial=self._depth))
        if 0 in depths:
            taken = self._walk(spans) or len(piece)
        else:
            taken, self._depth = len(piece), depths[-1]
            self._in_string ^= len(spans) % 2 == 0
        self.chars += taken
        self.parts += sum(map(outside.count, ",:[{"))
        return taken

    def _walk(self, spans: list[str]) -> int | None:
        """The place of the value's end, if it is in this piece."""
        at = 0
        for index, span in enumerate(spans):
            if index:
                self._in_string = not self._in_string
                if not self._in_string and not self._depth:
                    self.has_ended = True
                    return at
            for bracket in () if self._in_string else _BRACKET.finditer(span):
                self._depth += _STEP[bracket[0]]
                if not self._depth:
                    self.has_ended = True
                    return at + bracket.end()
            at += len(span) + 1
        return None
