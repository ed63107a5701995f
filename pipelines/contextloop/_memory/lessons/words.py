"""Splits text into words, and gives each word a shape that can stand in for it.

The marks made here are stored, so a change to the splitting keeps old lessons from matching new calls.
"""

import functools
import re
import zlib
from collections.abc import Iterable
from itertools import starmap
from typing import Any

import msgspec

from contextloop._events.text import as_text
from contextloop._memory.calls import is_wordless
from contextloop._memory.calls.memo import memoised

NAME = "<name>"
MARK_BYTES = 4
NOT_FOUND = re.compile(r"(?i)not[ _]?found|no such|n[o']t exist|\b404\b")

# An address, a grouped number and a full name are each one word, since only their parts may be common.
_KINDS = {
    "email": r"[\w.+%-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,8}",
    "uuid": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "figure": r"\d{1,20}(?:[-./:,T+ ]\d{1,20}){1,12}Z?(?!\w)",
    "flag": r"(?<![\w-])--?[A-Za-z][\w-]*",
    "word": r"[A-Z][a-z]+(?: [A-Z][a-z]+){1,4}(?!\w)|\w+|[^\x00-\x7f\w]+",
}
_NO_WORD = r'\[REDACTED\]|\\[nrt"\\]|…(?:\[cut \w{8}\]…)?'
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_WORD = re.compile(f"{_NO_WORD}|({'|'.join(_KINDS.values())})")
# Most texts have neither `@` nor `-`, and are split in half the time by an expression that knows it.
_PLAIN_WORD = re.compile(f"{_NO_WORD}|({_KINDS['figure']}|{_KINDS['word']})")
_YEAR_FIRST = re.compile(r"(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d(?!\d)")
_YEAR_LAST = re.compile(r"([0-3]?\d)([-./])([0-3]?\d)\2(?:19|20)\d\d(?!\d)")
_PACKED_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])")
_CLOCK = re.compile(r"(?<!\d)\d\d:\d\d(:\d\d)?")
_DECIMAL = re.compile(r"\d+([.,]\d+)")
_SHAPE = re.compile(r"<[\w./:,+ -]+>")
_DIGIT = re.compile(r"\d")
_DAY_OR_MONTH = re.compile("DD|MM")
# The folders of an absolute path differ from machine to machine.
_DIRECTORIES = re.compile(r"(?<![\w.])(?:/[\w.@-]++)+(?=/)")
_FILE = re.compile(r'(?<=["/])[\w-]*+\.[\w.]++(?=")|(?<=/)[\w-]++(?=/?")')
_ID = re.compile(r"(?<![\w.-])(?=[\w-]{3})[^\W\d]*+(?>(?:-[^\W\d]*+)*)\d[\w-]*+")
_MARK = re.compile(b"." * MARK_BYTES, re.DOTALL)
_MOST_IDS = 16
_SHORT_WORD = 40
_MOST_KNOWN = 8192
_LONGEST_TEXT = 2_000
_MOST_MARKS = 64


class Word(msgspec.Struct, frozen=True, gc=False):
    text: str
    lower: str
    shape: str
    """What kind of thing it is, such as `<n>`, `<email>` or `<DD.MM.YYYY>`."""
    is_value: bool
    """It is of a kind that differs from task to task: a number, a date, an address or an id."""
    gist: str
    """The word, or its shape if it is a value. Days and months count alike, as one date may show neither."""


@memoised
def words_in(text: str) -> tuple[Word, ...]:
    """The words of plain or JSON text. What lies between them is punctuation, which is nobody's data."""
    return tuple([_WORDS[each] for each in _splitter(text).findall(text) if each])


def placed_words(text: str) -> list[tuple[Word, tuple[int, int]]]:
    """The words, each with its start and end."""
    return [(_WORDS[found[1]], found.span()) for found in _splitter(text).finditer(text) if found[1]]


def _splitter(text: str) -> re.Pattern[str]:
    return _WORD if "@" in text or "-" in text else _PLAIN_WORD


def _word(text: str) -> Word:
    kind = found.lastgroup if (found := _KIND.fullmatch(text)) else "word"
    shape = _shape(text, kind)
    if kind == "word" and not text.isdecimal():
        is_id = len(text) > 5 and not text.isalpha() and len(_DIGIT.findall(text)) > 2
        return Word(text, text.lower(), shape, is_id, "<id>" if is_id else text)
    gist = text if kind == "flag" else _DAY_OR_MONTH.sub("NN", shape)
    return Word(text, text.lower(), shape, kind != "flag", gist)


class _KnownWords(dict[str, Word]):
    """Gives the word for any text, and remembers the short ones. Most words come again and again."""

    def __missing__(self, text: str) -> Word:
        word = _word(text)
        if len(text) <= _SHORT_WORD:
            if len(self) >= _MOST_KNOWN:
                self.clear()
            self[text] = word
        return word


_WORDS = _KnownWords()


def _shape(text: str, kind: str | None) -> str:
    if kind == "figure":
        return f"<{_figure(text)}>"
    if kind != "word":
        return f"<{kind}>"
    if text.isdecimal():
        if _PACKED_DATE.fullmatch(text):
            return "<YYYYMMDD>"
        return f"<{len(text)} digits>" if len(text) > 9 or (len(text) > 1 and text[0] == "0") else "<n>"
    return "<bool>" if text in ("true", "false") else "<NAME>" if text.isupper() else NAME


def is_layout(shown: str) -> bool:
    """Whether a shape teaches something by itself, as that of a date does."""
    return "YYYY" in shown or "NN" in shown or "hh" in shown or shown.endswith("digits>")


def has_shapes(text: str) -> bool:
    return bool(_SHAPE.search(text))


def mark(word: str, place: str = "") -> bytes:
    """Stands for a word in one place, such as an argument, in fleet-wide records."""
    return zlib.crc32(f"{place}\0{word}".encode()).to_bytes(MARK_BYTES)


def packed(marks: Iterable[bytes]) -> bytes:
    return b"".join(sorted(set(marks))[:_MOST_MARKS])


def unpacked(marks: bytes) -> set[bytes]:
    return set(_MARK.findall(marks))


def call_marks(arguments: dict[str, Any]) -> bytes:
    """The marks of a call's first words, each value both as itself and as its shape."""
    used: dict[tuple[str, str], None] = {}
    for name, value in arguments.items():
        for word in words_in(as_text(value)[:_LONGEST_TEXT]):
            if len(used) >= _MOST_MARKS - 1:
                break
            used[word.text, name] = used[word.gist, name] = None
    return packed(starmap(mark, used))


def ids_in(text: str) -> set[bytes]:
    """The marks of the first words that have a digit, and so may identify something."""
    return {mark(each) for each in _ID.findall(text[:_LONGEST_TEXT])[:_MOST_IDS]}


@memoised
def said_in(line: str) -> frozenset[str]:
    """The words of an error, in lower case."""
    whole = [word.lower for word in words_in(line)]
    return frozenset(whole + " ".join(whole).split())


@functools.lru_cache(maxsize=16)
def names_in_error(line: str, template: str, call: str) -> frozenset[str]:
    """What tells an error from the others of its class: the names that its template masks.

    A failure that names no error is told by the words of its call, which is JSON text. So is a file that is
    not found, and not named.
    """
    fixed = said_in(template)

    def names(text: str) -> frozenset[str]:
        return frozenset([word.lower for word in words_in(text) if not word.is_value]) - fixed

    if is_wordless(template):
        return names(call)
    found = names(_DIRECTORIES.sub("", line) if "/" in line else line)
    return names(" ".join(_FILE.findall(call))) if not found and NOT_FOUND.search(template) else found


def marks_of(names: Iterable[str]) -> bytes:
    return packed(map(mark, names))


def _figure(text: str) -> str:
    date, rest = "", text
    if found := _YEAR_FIRST.match(text):
        date, rest = found[1].join(("YYYY", "MM", "DD")), text[found.end() :]
    elif found := _YEAR_LAST.match(text):
        first, separator, second = int(found[1]), found[2], int(found[3])
        if second > 12:
            order = ("MM", "DD")
        else:
            # Nobody puts the month first between dots. With another separator, the order may be either.
            order = ("DD", "MM") if first > 12 or separator == "." else ("NN", "NN")
        date, rest = separator.join((*order, "YYYY")), text[found.end() :]
    elif found := _DECIMAL.fullmatch(text):
        date, rest = "n", found[1]
    return date + _DIGIT.sub("N", _CLOCK.sub(lambda clock: "hh:mm:ss" if clock[1] else "hh:mm", rest))
