"""Turns a line into its template, by masking whatever may vary or may be somebody's data.

Templates name error classes in stored records, so a change to these rules splits every class that it
touches from its history. They are also published to the whole fleet, so a doubtful word is masked.
"""

import functools
import re

from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.quotes import LETTER, replace_quotations
from contextloop._memory.calls.vocabulary import COMMON_WORDS

NAME = "<name>"
LONGEST_TEMPLATE = 200

_LONGEST_INPUT = 1_000
_LONGEST_WORD = 24

_TOKEN = re.compile(
    rf"""(?P<kept><(?:name|n|path|url|email)>|\[REDACTED\]
        | (?i:\b(?:http(?:/[\d.]{{1,3}})?|status|status[ _]code|error[ ]code|http[ ]?error):?[ ])[1-5]\d\d\b
        | \b(?:ORA-\d{{5}}|TS\d{{4}}|CS\d{{4}}|E\d{{4}}(?=\])|Errno[ ]\d{{1,3}})\b)
    | (?P<url>[a-zA-Z][a-zA-Z0-9+]{{1,15}}://\S*[^\s.,:;)\]])
    | (?P<assigned>(?<==)[^\s,;)\]<]++|(?<=\[)[^\[\],]++,[^\[\]]++(?=\]))
    | (?P<word>(?>(?:{LETTER}++|[/\\~$€£#@*%+]|[.-]++(?={LETTER}|[/*])|(?<={LETTER})['\u2019](?={LETTER})
        | (?<=\d)[:,](?=\d)|(?<=\b[A-Z]):(?=\\))+))""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+$€£#]?\.?\d[\d.,:/TZ+-]*+(?:[a-zA-Zµ%]{1,3})?")
_EXCEPTION = re.compile(
    r"(?>(?:[A-Za-z_$]++\.)*)[A-Za-z]{0,60}(?:Error|Exception|Warning|NotFound|NotExist|Timeout)"
)
_PLAIN_WORD = re.compile(r"-{0,2}[^\W\d_]++(?:['\u2019-][^\W\d_]++)?")
_GOES_ON_AS_PROSE = re.compile(r" (?:<|[^\W\d_A-ZÀ-ÞА-Я])")
_REPEATS = re.compile(r"(<(?:name|n|path|url|email)>)(?:,? ?\1)+")


@memoised
def mask(line: str) -> str:
    """The line with `<n>`, `<name>`, `<path>`, `<url>` and `<email>` in place of its variable parts."""
    return _mask_words(without_quotes(" ".join(line[:_LONGEST_INPUT].split())))


def mask_keeping(line: str, kept: frozenset[str]) -> str:
    """As `mask`, but these words stay, quoted or not."""
    line = " ".join(line[:_LONGEST_INPUT].split())
    line = replace_quotations(line, lambda quotation: quotation if quotation[1:-1] in kept else NAME)
    return _mask_words(line, kept)


@functools.lru_cache(maxsize=1024)
def _mask_words(text: str, kept: frozenset[str] = frozenset()) -> str:
    """Errors that differ only in what they quote are the same text here."""
    masked = _TOKEN.sub(lambda token: token[0] if token[0] in kept else _mask_token(token), text)
    return _REPEATS.sub(r"\1", masked)[:LONGEST_TEMPLATE]


@memoised
def without_quotes(line: str) -> str:
    return replace_quotations(line, lambda _: NAME)


def _mask_token(token: re.Match[str]) -> str:
    kind, text = token.lastgroup, token[0]
    if kind == "kept":
        return text
    if kind == "url":
        return "<url>"
    if kind == "assigned":
        return "<n>" if _NUMBER.fullmatch(text) else NAME
    if text.lower() in COMMON_WORDS:
        return text
    if len(text) <= _LONGEST_WORD and _PLAIN_WORD.fullmatch(text) and _is_prose(token):
        return text
    return _mask_word(text)


def _is_prose(token: re.Match[str]) -> bool:
    """Whether a word that is not a common one stands where a sentence would have it, and not a value."""
    word, line = token[0], token.string
    start, end = token.span()
    before = line[max(0, start - 2) : start]
    if word.islower() or word.upper() == word.lower():
        labelled = before == ": " and line[end : end + 1] in ("", ".", ",", ":", ")")
        return not labelled and not before.endswith(("[", "<"))
    opens_sentence = start == 0 or before in (": ", ". ", "] ", "- ")
    return opens_sentence and word[1:].islower() and bool(_GOES_ON_AS_PROSE.match(line, end))


def _mask_word(word: str) -> str:
    if _NUMBER.fullmatch(word):
        return "<n>"
    if _EXCEPTION.fullmatch(word):
        return word
    if "/" in word or "\\" in word:
        return "<path>"
    return "<email>" if "@" in word[1:] else NAME
