"""A stream of text as JSON values with their lines: JSON Lines, arrays, or indented values in a row.

Streaming parsers neither give a value's line nor go on after a syntax error, so this walks the top level
and leaves each value to the standard decoder.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

VALUE_CHARS = 256 * 1024 * 1024

_CHUNK = 64 * 1024
_LONGEST_TOKEN = 16
_BETWEEN = re.compile("[\\s,\ufeff\x1a\x1e]*")
_INDENT = re.compile(r"[ \t]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class Document(NamedTuple):
    line: int
    value: Any


class Unreadable(NamedTuple):
    line: int
    reason: str


class ArrayEnd(NamedTuple):
    line: int


def documents(stream: TextIO) -> Iterator[Document | Unreadable | ArrayEnd]:
    """Each top-level value, or each item of a top-level array. Holds one of them at a time.

    `stream` must decode with `surrogateescape`, so that one line of bad bytes spoils only itself.
    """
    text = _Window(stream)
    opened = 0
    while first := text.next_value():
        line = text.line
        if first == "[" and not opened:
            opened = line
            text.move(1)
        elif first == "]":
            opened = 0
            text.move(1)
            yield ArrayEnd(line)
        else:
            item = text.read_value()
            if isinstance(item, Unreadable) and opened == line and text.line > line:
                opened = 0
            yield item
    if opened:
        yield Unreadable(opened, "the array that starts here is never closed; is the file cut short?")


class _Window:
    """The part of the stream that is being read."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._at = 0
        self._indent = 0
        self.line = 1

    def move(self, count: int) -> None:
        end = self._at + count
        if lines := self._text.count("\n", self._at, end):
            self.line += lines
            self._indent = self._span(_INDENT, self._text.rindex("\n", self._at, end) + 1)
        self._at = end

    def next_value(self) -> str:
        """Move to the next value and return its first character, or "" at the end."""
        while True:
            self.move(self._span(_BETWEEN, self._at))
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._extend():
                return ""

    def read_value(self) -> Document | Unreadable:
        line = self.line
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                fault = line + self._text.count("\n", self._at, error.pos)
                unfinished = error.msg.startswith("Unterm") or len(self._text) - error.pos < _LONGEST_TOKEN
                if unfinished and len(self._text) - self._at > VALUE_CHARS:
                    return self._skip(f"one value is over {VALUE_CHARS:,} characters; split it into lines")
                if not (unfinished and self._extend()):
                    return self._skip(self._explain(error), fault)
            except (RecursionError, ValueError):
                return self._skip("the JSON is nested too deeply, or has too long a number, to read")
            else:
                undecoded = not self._text.isascii() and _UNDECODED.search(self._text, self._at, end)
                self.move(end - self._at)
                if undecoded:
                    return Unreadable(line, "holds bytes that are not UTF-8; save the file as UTF-8")
                return Document(line, value)

    def _explain(self, error: json.JSONDecodeError) -> str:
        if error.pos == self._at:
            start = self._text[self._at : self._at + _LONGEST_TOKEN].partition("\n")[0]
            return f"not JSON: expected an object or an array, found {start!r}"
        return f"not JSON: {error.msg.removesuffix(' at').lower()}"

    def _skip(self, reason: str, fault: int = 0) -> Unreadable:
        """Pass a broken value, which ends before the next line that is indented no deeper than its first."""
        first, indent = self.line, self._indent
        last = first
        while self._next_line():
            char = self._text[self._at + self._indent : self._at + self._indent + 1]
            if char.isspace() or not char:
                continue
            if self._indent <= indent and char != "}":
                break
            last = self.line
            if self._indent <= indent:
                self.move(self._indent + 1)
                break
        if last == first:
            return Unreadable(first, f"{reason}; the rest of the line is skipped")
        return Unreadable(
            fault if first < fault <= last else first, f"{reason}; lines {first} to {last} are skipped"
        )

    def _next_line(self) -> bool:
        while (end := self._text.find("\n", self._at)) < 0:
            self._at = len(self._text)
            if not self._extend():
                return False
        self.move(end + 1 - self._at)
        return self._at < len(self._text) or self._extend()

    def _extend(self) -> bool:
        """Read on. Doubling keeps the cost of decoding a long value again and again linear."""
        kept = self._text[self._at :]
        more = self._stream.read(max(len(kept), _CHUNK)) if kept else ""
        more += self._stream.readline(_CHUNK)
        starts_line = not kept and self._text[-1:] in ("", "\n")
        self._text, self._at = kept + more, 0
        if starts_line:
            self._indent = self._span(_INDENT, 0)
        return bool(more)

    def _span(self, pattern: re.Pattern[str], start: int) -> int:
        found = pattern.match(self._text, start)
        return found.end() - start if found else 0
