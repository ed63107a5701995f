"""Counts the owners who have used each word, and publishes a word once there are three.

Until then only its mark is stored. Forgetting an owner takes her out of the count, and with that may take the
word back.
"""

import struct

from contextloop._memory.lessons.caps import LESSON_LIFE, VOCABULARY_WORDS
from contextloop._memory.lessons.records import WordsUsed
from contextloop._record import DAY

OWNERS = 3

_WITNESS = struct.Struct(">4sH")
_MOST_WITNESSES = 5

Witnesses = dict[str, bytes]
Common = dict[str, str]


def count(witnesses: Witnesses, common: Common, used: WordsUsed) -> None:
    owner, today = used.owner[:4], used.time // DAY % 2**16
    for mark, word in used.words.items():
        if mark not in witnesses:
            witnesses[mark] = _WITNESS.pack(owner, today)
            continue
        others = [
            (other, day)
            for other, day in _WITNESS.iter_unpack(witnesses.pop(mark))
            if other != owner and day > today - LESSON_LIFE // DAY
        ]
        _set(witnesses, common, mark, [*others, (owner, today)][-_MOST_WITNESSES:], word)
    if len(common) > VOCABULARY_WORDS or len(witnesses) - len(common) > VOCABULARY_WORDS:
        # The words that have gone longest unused come first.
        published = [mark for mark in witnesses if mark in common]
        waiting = [mark for mark in witnesses if mark not in common]
        for mark in published[:-VOCABULARY_WORDS] + waiting[: -VOCABULARY_WORDS * 7 // 8]:
            _set(witnesses, common, mark, [], None)


def erase(witnesses: Witnesses, common: Common, owner: bytes) -> None:
    for mark, stored in list(witnesses.items()):
        if owner[:4] in stored:
            others = [each for each in _WITNESS.iter_unpack(stored) if each[0] != owner[:4]]
            _set(witnesses, common, mark, others, common.get(mark))


def _set(
    witnesses: Witnesses, common: Common, mark: str, users: list[tuple[bytes, int]], word: str | None
) -> None:
    if users:
        witnesses[mark] = b"".join(_WITNESS.pack(*user) for user in users)
    else:
        witnesses.pop(mark, None)
    if word is not None and len(users) >= OWNERS:
        common[mark] = word
    else:
        common.pop(mark, None)
