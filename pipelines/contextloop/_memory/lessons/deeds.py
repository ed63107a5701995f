"""A call as a lesson holds it."""

import re
from collections.abc import Collection
from typing import Any

from contextloop._events.text import as_text, cut, from_json, to_json
from contextloop._memory import calls
from contextloop._memory.calls import conduct
from contextloop._memory.calls.call import Call
from contextloop._memory.calls.vocabulary import word_set
from contextloop._memory.keys import digest
from contextloop._memory.lessons import risks, words
from contextloop._memory.lessons.habits import habit
from contextloop._memory.lessons.records import Deed
from contextloop._memory.lessons.sharing import Author, Piece, Said

SMALL_EDIT_CHARS = 200
"""A longer edit is the run's own code, which is of no use to another."""
_COMMAND_CHARS = 600
_VALUE_CHARS = 240
_CALL_CHARS = 900
_SHORTEST_CHARS = 40
_CODE_CHARS = 3
_LEAD_CHARS = 80
_PROSE_SPACES = 3

_SQL_STRING = re.compile(r"""('[^']*+'?|\\"(?>(?:(?!\\").)*))""")
_SQL_WORDS = word_set(
    "and as asc avg between by case count delete desc distinct else end except exists from group having "
    "in inner insert intersect into is join left like limit max min not null on or order select set sum "
    "then union update values when where with"
)
_SQL_KEYWORDS = _SQL_WORDS | {word.upper() for word in _SQL_WORDS}


def kept(call: Call) -> str:
    """A call's arguments as a run keeps them for a lesson: a JSON object, with long values shortened."""
    if call.kept is None:
        call.kept = _shortened(call)
    return call.kept


def _shortened(call: Call) -> str:
    given = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    values = conduct.substance(given)
    if len(call.json) <= _VALUE_CHARS and values == call.arguments:
        return call.json
    shorter, room = {}, _CALL_CHARS
    for name, value in sorted(values.items(), key=lambda item: len(as_text(item[1]))):
        is_text = isinstance(value, str) and name not in calls.OPERATION_ARGUMENTS
        limit = max(_SHORTEST_CHARS, min(room, _VALUE_CHARS if is_text else _COMMAND_CHARS))
        text = as_text(value)
        shorter[name] = value if len(text) <= limit else cut(text, limit)
        room -= min(len(text), limit)
    return to_json(shorter)


def deed(author: Author, tool: str, operation: str, arguments: str, goal: str | None) -> Deed:
    """`arguments` is from `kept`."""
    values = from_json(arguments)
    shown = dict(values)
    is_own_code = conduct.is_edit(operation) and len(arguments) > SMALL_EDIT_CHARS
    pieces: list[Piece] = [f"{tool}("]
    for index, (name, value) in enumerate(values.items()):
        if is_own_code and name not in calls.OPERATION_ARGUMENTS and "path" not in name.lower():
            value = shown[name] = "…"
        pieces += [f"{', ' if index else ''}{name}=", *said(name, to_json(value), tool, operation)]
    wording = author.write(tool, [*pieces, ")"])
    digests = method(operation, values, goal), call_digest(operation, arguments)
    marks, risky = words.call_marks(shown), risks.in_call(operation, shown)
    return Deed(tool, operation, wording, *digests, marks=marks, risks=risky)


def note_digest(text: str) -> bytes:
    """The same for notes that differ only in letter case, spacing and punctuation.

    Its last mark stands for how the note begins, which is all that a subject's history keeps of a long one.
    """
    plain = " ".join(re.findall(r"\w+", text.casefold()))
    return digest("note", plain) + digest(plain[:_LEAD_CHARS])[: words.MARK_BYTES]


def call_digest(operation: str, arguments: str) -> bytes:
    """The same for calls that differ only in how they are narrated. `arguments` is from `kept`."""
    return digest(operation, arguments)


def hints(operation: str, arguments: str, is_open: bool) -> str:
    """The words of a call that a goal might use too.

    A hint tells whoever guesses it that the word was used, so values are hints only if all may see them.
    """
    values = from_json(arguments)
    named = [name for name in values if name not in calls.OPERATION_ARGUMENTS]
    given = re.findall(r"\w+", " ".join(map(as_text, values.values()))) if is_open else []
    return " ".join(
        word for word in [*re.findall(r"\w+", operation), *named, *given] if word.lower() not in _SQL_WORDS
    )


def habit_of(operation: str, arguments: Any, role: int) -> str:
    """Commands that write are different steps if their words differ: one `pip install` is not another."""
    return habit((role == conduct.Role.WRITE and conduct.command_of(arguments)) or operation)


def method(operation: str, arguments: dict[str, Any], goal: str | None) -> bytes:
    """The same for calls that differ only in what the task supplies: its words, its values and free text."""
    # A short word such as `we` may also be a code such as `WE`, so only longer ones match in any case.
    given = {word.lower if len(word.text) > _CODE_CHARS else word.text for word in words.words_in(goal or "")}
    parts = [operation]
    for name, value in arguments.items():
        text = as_text(value)
        is_prose = (
            isinstance(value, str)
            and name not in calls.OPERATION_ARGUMENTS
            and text.count(" ") >= _PROSE_SPACES
        )
        parts += [name, type(value).__name__, *([] if is_prose else _constants(text, given))]
    return digest(*parts)


def _constants(text: str, given: Collection[str]) -> list[str]:
    return [
        word.gist
        for word in words.words_in(text)
        if word.is_value or (word.lower if len(word.text) > _CODE_CHARS else word.text) not in given
    ]


def said(name: str, text: str, tool: str, operation: str) -> list[Said]:
    """The operation is fleet-wide already, and SQL's keywords are nobody's data outside a string."""
    if operation == tool or name not in calls.OPERATION_ARGUMENTS:
        return [Said(text, name)]
    known = set(operation[len(tool) + 1 :].split())
    if name in calls.COMMAND_ARGUMENTS:
        return [Said(text, name, known | {part for word in known for part in re.split(r"\W", word)})]
    parts = _SQL_STRING.split(text)
    return [Said(part, name, () if index % 2 else known | _SQL_KEYWORDS) for index, part in enumerate(parts)]
