"""A count of tokens that needs no tokenizer, and errs on the high side."""

import functools
import re

# Modelled on the thriftless habits of real tokenizers: a token for every digit and mark, a word in a few
# pieces, and more pieces where capitals or a run of consonants suggest that it is no common word.
_CONSONANTS = "[b-df-hj-np-tv-xz]{2}"
_WORD = f"{_CONSONANTS}(?={_CONSONANTS})|[A-Z]?[a-z]{{1,4}}|[A-Z]{{1,2}}"
_PIECE = re.compile(rf" ?(?:{_WORD}|[!-/:-@\[-`{{-~])|[\0-\x7f]")
# Hashes, base64 and compound words break into far smaller pieces.
_LONG_WORD = re.compile("[A-Za-z0-9]{12,}")


def estimate(text: str) -> int:
    """The estimate for joined lines is the sum for the lines, plus one for each line break."""
    return sum(map(_line, text.split("\n"))) + text.count("\n")


def shorten(line: str, tokens: int) -> str:
    """The line, or as much of its start as fits in `tokens` with an ellipsis."""
    while (size := _line(line)) > tokens and len(line) > len("..."):
        line = line[: max(0, len(line) * tokens // size - len("...") - 1)] + "..."
    return line


@functools.lru_cache(maxsize=2048)
def _line(line: str) -> int:
    pieces = len(_PIECE.findall(line)) + sum(map(len, _LONG_WORD.findall(line))) // 3
    # A byte-level tokenizer spends at most one token on each byte.
    return pieces if line.isascii() else pieces + len(line.encode()) - len(line.encode("ascii", "ignore"))
