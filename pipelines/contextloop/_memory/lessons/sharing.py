"""Who may see which words of a lesson. Nothing else decides that.

A run that shares its `values` has its text stored for its owner. If it has none, the text is for the owner of
what it was about, whom the reader looks up, or else for everyone.
Every other reader gets the common view: the words that three owners have used, and shapes for the
rest. A run that shares only what is `common` has nothing stored but shapes and marks.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from contextloop._memory.calls.templates import terse
from contextloop._memory.keys import digest
from contextloop._memory.lessons import words
from contextloop._memory.lessons.records import Case, Deed, Wording
from contextloop._record import Time

PROSE = ""
"""The vocabulary of goals and notes. Each tool has one of its own."""

_SEPARATOR = "\x1f"
_LONGEST_COMMON_WORD = 64
_HIDDEN_WORDS = re.compile(r"<name>(?: <name>)+", re.I)


class Said(NamedTuple):
    """Text that came from a run. `place` is where it stood, and `public` has words that are known already."""

    text: str
    place: str
    public: Collection[str] = ()


Piece = str | Said
"""A plain string is our own text, or a name that the whole fleet knows."""


class Author:
    """A run as it writes a lesson. `used` gathers its owner's words for each vocabulary."""

    def __init__(self, run: bytes, owners: list[bytes], about: list[str], shares_values: bool) -> None:
        self.run = run
        self.owners = owners
        self.about = [digest(subject) for subject in about]
        self.keeps_text = shares_values and len(owners) <= 1
        self.subjects = about if self.keeps_text and not owners else []
        self.is_open = self.keeps_text and not owners and not about
        self.used: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def case(self, time: Time, heading: Wording, deeds: list[Deed]) -> Case:
        return Case(time, self.run, self.owners, self.about, heading, deeds, subjects=self.subjects)

    def quote(self, line: str, template: str) -> Wording:
        """An error, whose common view is its template, less any sentence of an owner's."""
        template = terse(template) if self.owners else template
        return Wording(line if self.keeps_text else None, template.replace(_SEPARATOR, " "))

    def write(self, vocabulary: str, pieces: Iterable[Piece]) -> Wording:
        pieces = list(pieces)
        text = "".join(each if isinstance(each, str) else each.text for each in pieces)
        if self.is_open:
            return Wording(text)
        layout, marks = [], []
        for piece in pieces:
            if isinstance(piece, str):
                layout.append(piece.replace(_SEPARATOR, " "))
                continue
            said, position = piece.text.replace(_SEPARATOR, " "), 0
            for word, (start, end) in words.placed_words(said):
                if word.text not in piece.public:
                    layout += [said[position:start], _SEPARATOR, word.shape, _SEPARATOR]
                    marks.append(words.mark(word.text, piece.place))
                    position = end
                    if len(self.owners) == 1 and len(word.text) <= _LONGEST_COMMON_WORD:
                        self.used[vocabulary][marks[-1].hex()] = word.text
            layout.append(said[position:])
        return Wording(text if self.keeps_text else None, "".join(layout), b"".join(marks))


class Told(NamedTuple):
    """A wording as one reader gets it, with counts of the run's words that it shows and hides.

    A layout, such as a date's, counts as both.
    """

    text: str
    shown: int
    hidden: int


def sees_values(case: Case, reader: bytes | None) -> bool:
    """`reader` is the digest of the reader's one owner, if it has just one."""
    return case.heading.text is not None and case.owners in ([], [reader])


def common_view(wording: Wording, common: Mapping[str, str]) -> Told:
    parts, shown, hidden = wording.layout.split(_SEPARATOR), 0, 0
    for index, mark in enumerate(wording.words.hex(" ", words.MARK_BYTES).split()):
        if mark in common:
            parts[2 * index + 1] = common[mark]
            shown += 1
        else:
            shown += words.is_layout(parts[2 * index + 1])
            hidden += 1
    return Told(_HIDDEN_WORDS.sub("<text>", "".join(parts)), shown, hidden)
