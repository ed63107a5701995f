"""The template of a failed call's error: with the operation, it names the error class.

Class ids are stored, so the rules that make templates have a version. What was learned under version 1 is
found through `earlier_template`.
"""

import re

from contextloop._events.names import name_words
from contextloop._memory.calls.causes import cause_line, names_an_error
from contextloop._memory.calls.error_lines import is_plain_output, uncut_error_line
from contextloop._memory.calls.masks import LONGEST_TEMPLATE, NAME, mask, mask_keeping
from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.operations import COMMAND_ARGUMENTS
from contextloop._memory.calls.vocabulary import CODE_WORDS, COMMON_WORDS, FAULT_WORDS, word_set

MASKING = 2
"""The version of the rules."""

_MOST_VALUES = 64
_SHORTEST_VALUE = 2

_STATUS = re.compile(r"(?:\w*(?:Error|Exception):? )?([45]\d\d):? ")
_IDENTIFIER = re.compile(r"(?<![\w./@-])[A-Za-z]++(?>(?:_[A-Za-z]++)*)(?![\w/@-]|\.\w)")
_KNOWN = COMMON_WORDS | FAULT_WORDS | CODE_WORDS
_PLAIN_CODE = re.compile(r"-?\d{1,5}|[A-Za-z][A-Za-z_]{0,63}\d{0,5}|\d[\dA-Z]{4}")
_WORD = re.compile(r"(?P<mask><(?:name|n|path|url|email|text)>)|[^\W\d_]+")
_HIDDEN = re.compile(r"<text>(?:[^\w<]*<text>)+")
_LINKING_WORDS = word_set("a an the is are was be been has does for of to in on at by with such or")
_FREE_WORDS = 2
_MOST_WORDS = 6
_LONGEST_WORD = 14
_LONGEST_EXCEPTION = 4  # In words, as `ModuleNotFoundError` has.
_WORDLESS = re.compile(r"failed(?: with code .*)?")


def error_template(error: str, arguments: object) -> str:
    """The masked cause. It keeps an opening status, the call's parameters and codes made of common words."""
    # A failed command's output may be any file's contents.
    if _is_command(arguments) and not names_an_error(error):
        return ""
    values = texts_in(arguments)[:_MOST_VALUES]
    line, status = _without_echoes(cause_line(error), values), ""
    if (found := _STATUS.match(line)) and found[1] not in values:
        line, status = line[found.end() :], mask_keeping(found[0], frozenset({found[1]})) + " "
    given = " ".join(values)
    parameters = arguments if isinstance(arguments, dict) else {}
    kept = frozenset(
        word
        for word in _IDENTIFIER.findall(line)
        if word in parameters or (_is_code(word) and word not in given)
    )
    return (status + (mask_keeping(line, kept) if kept else mask(line)))[:LONGEST_TEMPLATE]


def earlier_template(error: str, arguments: object) -> str:
    """The template by version 1 of the rules, which must never change."""
    if _is_command(arguments) and is_plain_output(error):
        return ""
    return mask(_without_echoes(uncut_error_line(error), texts_in(arguments)[:_MOST_VALUES]))


def wordless(code: str | None) -> str:
    """The template of a failure that names no error."""
    return f"failed with code {code}" if code else "failed"


def masked_code(code: str | None) -> str | None:
    """A status or the name of an error stays. Any other code is text, which may hold anything."""
    return code if not code or _PLAIN_CODE.fullmatch(code) else terse(mask(code))


@memoised
def terse(template: str) -> str:
    """The template cut to six words that carry meaning, of which two at most are outside our vocabulary."""
    words = [word for word in _WORD.finditer(template) if not word["mask"]]
    words = [word for word in words if word[0].lower() not in _LINKING_WORDS]
    free = {word[0] for word in words if not _is_vocabulary(word[0])}
    if sum(_length(word[0]) for word in words if word[0] in free) <= _FREE_WORDS:
        free = set()
    kept = 0
    for word in words:
        kept += 0 if word[0] in free else _length(word[0])
        if kept > _MOST_WORDS:
            template = template[: word.start()] + "<text>"
            break
    return _HIDDEN.sub("<text>", _WORD.sub(lambda word: "<text>" if word[0] in free else word[0], template))


def _is_vocabulary(word: str) -> bool:
    parts = name_words(word) if word.isascii() else [word]
    return _is_exception(word) or all(
        part in FAULT_WORDS or part in CODE_WORDS or part in _LINKING_WORDS for part in parts
    )


def _is_exception(word: str) -> bool:
    is_short = word.isascii() and len(name_words(word)) <= _LONGEST_EXCEPTION
    return is_short and word.endswith(("Error", "Exception")) and _is_code(word)


def _length(word: str) -> int:
    """How many words a run of letters may hold, as in `callRefund`, or in a script that has no spaces."""
    if not word.isascii():
        return len(word)
    return 1 if _is_exception(word) else sum(-(-len(part) // _LONGEST_WORD) for part in name_words(word))


def is_wordless(template: str) -> bool:
    return bool(_WORDLESS.fullmatch(template))


def texts_in(value: object) -> list[str]:
    """Every string and number in decoded JSON, as text, keys aside."""
    texts = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else (value,):
        if isinstance(item, str) or type(item) is int:
            texts.append(str(item))
        elif isinstance(item, dict | list):
            texts += texts_in(item)
    return texts


def _is_command(arguments: object) -> bool:
    return isinstance(arguments, dict) and not arguments.keys().isdisjoint(COMMAND_ARGUMENTS)


def _is_code(word: str) -> bool:
    """True of `invalid_request` and `RateLimitExceeded`, and false of `acme_corp`."""
    if "_" not in word and (word.islower() or word.istitle()):
        return False
    parts = name_words(word)
    is_known = all(part in _KNOWN for part in parts)
    return is_known and len(parts) > 1 and not FAULT_WORDS.isdisjoint(parts)


def _without_echoes(line: str, values: list[str]) -> str:
    """What the line repeats of the arguments is masked even if it reads as prose."""
    lowered = line.lower()
    for value in values:
        if _SHORTEST_VALUE <= len(value) <= len(line) and value.lower() in lowered and _reads_as_prose(value):
            line = re.sub(rf"(?i)(?<![\w<-]){re.escape(value)}(?![\w>-])", NAME, line)
    return line


def _reads_as_prose(value: str) -> bool:
    return value.lower() not in COMMON_WORDS and (" " in value or value.replace("-", "").isalpha())
