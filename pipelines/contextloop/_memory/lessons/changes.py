"""What differs between a call that failed and the next one, down to the words."""

import functools
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from contextloop._events.text import as_text, clip, to_json
from contextloop._memory.calls import OPERATION_ARGUMENTS
from contextloop._memory.lessons import words
from contextloop._memory.lessons.risks import in_change
from contextloop._memory.lessons.sharing import Piece, Said

_MOST_CHANGES = 3
_MOST_TOKENS = 150
_WHOLE_CHARS = 24
_WHOLE_IF_TANGLED = 100
_SHOWN_CHARS = 160
_LEAST_ALIKE = 0.45
_TOKEN = re.compile(r"(?:\.{1,2}/)?[^\s/,&?]+[\s/,&?]*|[\s/,&?]+")


class Absent:
    """Stands for an argument that a call did not have."""


class Change(NamedTuple):
    """A changed argument, or a changed part of one. `path` leads into an object, as in `.due`."""

    name: str
    path: str
    before: Any
    after: Any
    is_part: bool = False

    def words(self, side: Any) -> tuple[words.Word, ...]:
        return () if side is Absent else words.words_in(as_text(side))

    def pieces(self) -> list[Piece]:
        label: list[Piece] = [self.name, Said(self.path, self.name)]
        before, after = (Said(clip(to_json(side), _SHOWN_CHARS), self.name) for side in self[2:4])
        if self.before is Absent:
            return ["add ", *label, "=", after]
        return ["drop ", *label] if self.after is Absent else [*label, " ", before, " -> ", after]

    def marks(self, *, literal: bool = False) -> tuple[set[bytes], set[bytes]]:
        """The marks that the change takes out of a call, and those that it puts in."""
        old, new = _forms(self.before), _forms(self.after)
        before, after = (old.texts, new.texts) if literal else (old.gists, new.gists)
        taken_out = {words.mark(word, self.name) for word in before - after}
        return taken_out, {words.mark(word, self.name) for word in after - before}

    def risks(self, operation: str) -> list[str]:
        before, after = (None if side is Absent else side for side in (self.before, self.after))
        return in_change(operation, self.name + self.path, before, after)

    def names(self, side: Any, other: Any) -> frozenset[str]:
        """The words by which an error could blame one side of the change."""
        own = _forms(side).lowered - _forms(other).lowered
        if self.name in OPERATION_ARGUMENTS and not self.path:
            return own
        return own | {(self.path.rpartition(".")[2] or self.name).lower()}

    def is_blamed(self, said: frozenset[str]) -> bool:
        """Whether an error with these words names either side of the change."""
        return not said.isdisjoint(self.names(self.before, self.after) | self.names(self.after, self.before))

    def is_own_text(self, in_edit: bool) -> bool:
        """Whether it changes the run's own code or prose, from which another run learns nothing."""
        texts = [side for side in (self.before, self.after) if isinstance(side, str)]
        if in_edit and texts and "path" not in self.name.lower():
            return True
        return self.name not in OPERATION_ARGUMENTS and any("\n" in text for text in texts)

    @property
    def is_another_value(self) -> bool:
        """Whether only a number or an id differs, with its shape the same."""
        old, new = _forms(self.before), _forms(self.after)
        return type(self.before) is type(self.after) and old.gists == new.gists and old.texts != new.texts


class _Forms(NamedTuple):
    """The words on one side of a change, in each form in which they are compared."""

    texts: frozenset[str]
    lowered: frozenset[str]
    gists: frozenset[str]


def _forms(side: Any) -> _Forms:
    return _forms_in("" if side is Absent else as_text(side))


@functools.lru_cache(maxsize=32)
def _forms_in(text: str) -> _Forms:
    found = words.words_in(text)
    texts, lowered = frozenset([word.text for word in found]), frozenset([word.lower for word in found])
    return _Forms(texts, lowered, frozenset([word.gist for word in found]))


def changes(before: dict[str, Any], after: dict[str, Any], said: frozenset[str]) -> list[Change] | None:
    """The changes that bear on an error with the words `said`, or None if the calls have little in common.

    Where the error blames some of the changes, the rest only came along with those.
    """
    found = [
        change
        for name in sorted(before.keys() | after.keys())
        for change in _compare(name, "", before.get(name, Absent), after.get(name, Absent))
    ]
    if any(each.name in OPERATION_ARGUMENTS and _is_rewrite(each) for each in found):
        return None
    if len(found) <= 1:
        return found
    blamed = [each for each in found if each.is_blamed(said)]
    chosen = blamed or [each for each in found if not each.is_another_value] or found
    return chosen if len(chosen) <= _MOST_CHANGES else None


def _is_rewrite(change: Change) -> bool:
    is_whole = not change.is_part and isinstance(change.before, str) and isinstance(change.after, str)
    return (
        is_whole
        and max(len(change.before), len(change.after)) > _WHOLE_CHARS
        and " " in change.before.strip()
    )


def _compare(name: str, path: str, before: Any, after: Any) -> Iterator[Change]:
    if name in OPERATION_ARGUMENTS and isinstance(before, list) and isinstance(after, list):
        before, after = (" ".join(map(str, side)) for side in (before, after))
    if type(before) is type(after) and before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from _compare(name, f"{path}.{key}", before.get(key, Absent), after.get(key, Absent))
    elif isinstance(before, str) and isinstance(after, str) and (parts := _changed_parts(before, after)):
        yield from (Change(name, path, old, new, True) for old, new in parts)
    else:
        yield Change(name, path, before, after)


def _changed_parts(before: str, after: str) -> list[tuple[str, str]]:
    """The stretches that differ. None are given for a short text, or for one that was mostly rewritten."""
    if max(len(before), len(after)) <= _WHOLE_CHARS:
        return []
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if max(len(old), len(new)) > _MOST_TOKENS:
        return []
    edits = _edits([each.strip() for each in old], [each.strip() for each in new])
    alike = len(old) - sum(end - start for _, start, end, _, _ in edits)
    if alike < _LEAST_ALIKE * min(len(old), len(new)) or not alike:
        return []
    only_replaces = all(edit[0] == "replace" for edit in edits)
    # Words that were moved or added in several places are easier to follow in the whole text.
    if len(edits) > 1 and not only_replaces and max(len(before), len(after)) <= _WHOLE_IF_TANGLED:
        return [(before, after)]
    parts = []
    for kind, old_start, old_end, new_start, new_end in edits:
        if kind != "replace":
            # A neighbouring word shows where the words go, or where they were.
            if old_start and new_start:
                old_start, new_start = old_start - 1, new_start - 1
            else:
                old_end, new_end = old_end + 1, new_end + 1
        if len(edits) == 1 and old[old_end - 1].endswith("/") and len(old) - old_end == 1:
            old_end, new_end = old_end + 1, new_end + 1  # A folder alone does not say which file is meant.
        parts.append(("".join(old[old_start:old_end]).strip(), "".join(new[new_start:new_end]).strip()))
    return list(dict.fromkeys(parts))


def _edits(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    """The opcodes of `difflib`, but for `equal`. It is slow, so it gets only what lies between equal ends."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if old and new and set(old).isdisjoint(new):
        return [("replace", head, head + len(old), head, head + len(new))]
    return [
        (kind, head + old_start, head + old_end, head + new_start, head + new_end)
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes()
        if kind != "equal"
    ]


def _shared_start(old: list[str], new: list[str]) -> int:
    count = 0
    for ours, theirs in zip(old, new, strict=False):
        if ours != theirs:
            break
        count += 1
    return count
