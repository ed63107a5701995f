"""The cues of a text: digests of its telling words, by which goals are matched. They are stored."""

import re
import zlib

from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.vocabulary import word_set
from contextloop._memory.lessons.words import mark

MOST = 24

# Chinese, Japanese and Thai are written without spaces, so each pair of their characters counts as a word.
_UNSPACED = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_WORD = re.compile(rf"[\w.+-]{{1,64}}@[\w.-]+|(?=({_UNSPACED}{{2}}))|((?:(?!{_UNSPACED})[^\W_])+)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ings?|ed|es|(?<!s)s|e|y)$")
_IGNORED = word_set(
    """
    a about all also am an and any are as at be been but by can could did do does each for from had has have
    he her his how i if in into is it its just let me my need needs no not now of on or our please she should
    so some than thanks that the their them then there these they this those to up us want was we were what
    when where which who whose will with would you your ask asks give number still tell
    january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday
    """
)


def cue(word: str) -> int:
    return zlib.crc32(word.encode()) >> 8


ANY = cue("(any)")
"""The cue of a note that was written under no goal, and so is for every run."""


def intent_cue(intent: str) -> int:
    return cue(f"(intent) {intent}")


def tool_mark(tool: str) -> bytes:
    """Stands for a tool among those of a run."""
    return mark(tool, "(tool)")


def tool_cue(marked: bytes) -> int:
    return int.from_bytes(marked) >> 8


@memoised
def cues_of(text: str) -> tuple[int, ...]:
    """Numbers, ids and addresses differ between runs of one task, so they are no cues."""
    stems: dict[str, None] = {}
    for pair, word in _WORD.findall(_HUMP.sub(" ", text).casefold()):
        if pair or (len(word) > 1 and word.isalpha() and word not in _IGNORED):
            stems[pair or _ENDING.sub("", word)] = None
            if len(stems) == MOST:
                break
    return tuple(dict.fromkeys(map(cue, stems)))
