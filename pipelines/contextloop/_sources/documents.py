"""A stream of text as JSON values with their lines: JSON Lines, arrays, or indented values in a row.

Streaming parsers neither give a value's line nor go on after a syntax error, so this walks the top level
and leaves each value to the standard decoder.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from contextloop._sources.extent import Extent

VALUE_CHARS = 256 * 1024 * 1024
VALUE_PARTS = 8_000_000
"""Decoded, each name and value takes up to about 100 bytes, however short its text is."""
LIST_NAMES = ("data", "simulations", "traces", "runs", "trajectories")
"""The names under which an export keeps its list of runs, traces or rows."""

_LONG_CHARS = 4 * 1024 * 1024
_CHUNK = 64 * 1024
_LONGEST_TOKEN = 16
_BETWEEN = re.compile("[\\s,\ufeff\x1a\x1e]*")
_INDENT = re.compile(r"[ \t]*")
_MEMBER = re.compile(r'\s*+[{,]\s*+"([^"\\]*+)"\s*+:\s*+')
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

    A long object around such an array, under one of `LIST_NAMES`, counts as that array.
    `stream` must decode with `surrogateescape`, so that one line of bad bytes spoils only itself.
    """
    text = _Window(stream)
    opened, is_wrapped = 0, False
    while first := text.next_value():
        line = text.line
        if first == "[" and not opened:
            opened, is_wrapped = line, False
            text.move(1)
        elif first == "]":
            text.move(1)
            if opened and is_wrapped:
                text.pass_rest(Extent(depth=1), to_line_end=opened == line)
            opened = 0
            yield ArrayEnd(line)
        elif (item := text.read_value(may_enter=not opened)) is None:
            opened, is_wrapped = line, True
        else:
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

    def read_value(self, *, may_enter: bool) -> Document | Unreadable | None:
        """None if the value is a long object around a list, in which case the list has been entered."""
        line, is_whole, long = self.line, False, min(_LONG_CHARS, VALUE_CHARS)
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                fault = line + self._text.count("\n", self._at, error.pos)
                unfinished = error.msg.startswith("Unterm") or len(self._text) - error.pos < _LONGEST_TOKEN
                if unfinished and not is_whole and len(self._text) - self._at > long:
                    if may_enter and self._enter_list():
                        return None
                    if limit := self._hold_value():
                        return Unreadable(line, f"a value of over {limit} is skipped; split it into lines")
                    is_whole = True
                elif is_whole or not (unfinished and self._extend()):
                    return self._skip(self._explain(error), fault)
            except (RecursionError, ValueError):
                return self._skip("the JSON is nested too deeply, or has too long a number, to read")
            else:
                undecoded = not self._text.isascii() and _UNDECODED.search(self._text, self._at, end)
                self.move(end - self._at)
                if undecoded:
                    return Unreadable(line, "holds bytes that are not UTF-8; save the file as UTF-8")
                return Document(line, value)

    def pass_rest(self, extent: Extent, *, to_line_end: bool) -> None:
        for _ in self._pieces(extent, to_line_end):
            pass

    def _pieces(self, extent: Extent, to_line_end: bool) -> Iterator[str]:
        """Move to the end of the value, giving its text. If it is cut short, its line's end will do."""
        while not extent.has_ended and (self._at < len(self._text) or self._extend()):
            piece = self._text[self._at : self._at + _CHUNK]
            if not (piece := piece.partition("\n")[0] if to_line_end else piece):
                return
            piece = piece[: extent.take(piece)]
            self.move(len(piece))
            yield piece

    def _hold_value(self) -> str | None:
        """Bring all of a long value into the window, or else pass it and name the limit that it broke."""
        line, indent, extent, pieces = self.line, self._indent, Extent(), []
        is_one_line = self._text.find("\n", self._at, self._at + _LONG_CHARS) < 0
        for piece in self._pieces(extent, is_one_line):
            pieces.append(piece)
            if extent.chars > VALUE_CHARS or extent.parts > VALUE_PARTS:
                pieces.clear()
        if extent.chars > VALUE_CHARS:
            return f"{VALUE_CHARS:,} characters"
        if extent.parts > VALUE_PARTS:
            return f"{VALUE_PARTS:,} parts"
        self._text, self._at = "".join([*pieces, self._text[self._at :]]), 0
        self.line, self._indent = line, indent
        return None

    def _enter_list(self) -> bool:
        """Move into the member of this object that reaches past the window, if it is an export's list."""
        at = self._at
        while (member := _MEMBER.match(self._text, at)) and member[1] not in ("type", "specversion"):
            try:
                at = _decode(self._text, member.end())[1]
            except ValueError:
                if member[1] in LIST_NAMES and self._text.startswith("[", member.end()):
                    self.move(member.end() + 1 - self._at)
                    return True
                break
        return False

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
