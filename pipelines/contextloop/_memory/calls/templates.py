"""The template of a failed call's error: with the operation, it names the error class."""

import re

from contextloop._memory.calls.error_lines import is_plain_output, uncut_error_line
from contextloop._memory.calls.masks import NAME, mask
from contextloop._memory.calls.operations import COMMAND_ARGUMENTS
from contextloop._memory.calls.vocabulary import COMMON_WORDS

_MOST_VALUES = 64
_SHORTEST_VALUE = 2


def error_template(error: str, arguments: object) -> str:
    """The masked error line. What it repeats of the arguments is masked too, even if it reads as prose."""
    # A failed command's output may be any file's contents.
    if isinstance(arguments, dict) and arguments.keys() & COMMAND_ARGUMENTS and is_plain_output(error):
        return ""
    line = uncut_error_line(error)
    lowered = line.lower()
    for value in texts_in(arguments)[:_MOST_VALUES]:
        if _SHORTEST_VALUE <= len(value) <= len(line) and value.lower() in lowered and _reads_as_prose(value):
            line = re.sub(rf"(?i)(?<![\w<-]){re.escape(value)}(?![\w>-])", NAME, line)
    return mask(line)


def texts_in(value: object) -> list[str]:
    """Every string and number in decoded JSON, as text, keys aside."""
    texts = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else (value,):
        if isinstance(item, str) or type(item) is int:
            texts.append(str(item))
        elif isinstance(item, dict | list):
            texts += texts_in(item)
    return texts


def _reads_as_prose(value: str) -> bool:
    return value.lower() not in COMMON_WORDS and (" " in value or value.replace("-", "").isalpha())
