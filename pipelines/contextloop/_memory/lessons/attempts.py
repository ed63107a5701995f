"""Whether a call is a try at an earlier failure, and whether it got past that error."""

import functools
import re
from enum import Enum, auto
from typing import Any, NamedTuple

from contextloop._events.names import name_words
from contextloop._events.text import as_text, from_json
from contextloop._memory import calls
from contextloop._memory.calls import conduct
from contextloop._memory.calls.call import Call, Error
from contextloop._memory.lessons import deeds, words
from contextloop._memory.lessons.changes import Change, changes

_BOUND = re.compile(
    r"(?i)\b(?:max(?:imum)?|min(?:imum)?|at (?:most|least)|exceeds?|between|range|must be"
    r"|too (?:big|few|high|large|long|low|many|much|short|small)|(?:greater|less|more) than"
    r"|multiple of)\b|[<>]="
)
_AMOUNT = re.compile(
    r"(?i)limit|size|count|amount|max|min|num|quantity|qty|days|length|page|top|total|^[kn]$"
)
_REFUSED = re.compile(
    r"(?i)denied|forbidden|protected|rejected|not (?:allowed|permitted|supported)|no module"
)
_BAD_VALUE = re.compile(r"(?i)invalid|unsupported|not allowed|one of|expected")
_BAD_METHOD = re.compile(r"(?i)\b405\b|method")
_BAD_NAME = re.compile(
    r"(?i)unknown|unrecogni[sz]ed|invalid (?:choice|command|name|path|target)|missing script|no rule"
    r"|did you mean|not a \w+ command|deprecated|renamed|moved|\bgone\b|instead|no match|usage:"
    r"|can(?:no|')t (?:find|open)"
)
_ROUTES = ("url", "path", "endpoint")
_UNREADABLE = re.compile(
    r"(?i)syntax ?error|error in your sql syntax|parse error|unexpected (?:token|eof|end)"
)
_SHORT_CODE = 3


class Kind(Enum):
    ASIDE = auto()
    """It looks around, or does something else. It may still be a step of the fix."""
    HIDING = auto()
    """It would seem to work whatever happened."""
    ANOTHER_JOB = auto()
    """It does the same for another id."""
    RETRY = auto()
    CHANGE = auto()


class Relation(NamedTuple):
    """How a call relates to a failed call of the same operation."""

    kind: Kind
    changes: tuple[Change, ...] = ()


def relate(failed: str, error: str, call: Call) -> Relation:
    """`failed` is from `deeds.kept`, and `error` is its error's line."""
    return _relate(call.tool, call.operation, failed, error, deeds.kept(call), call.role)


@functools.lru_cache(maxsize=64)
def _relate(tool: str, operation: str, failed: str, error: str, made: str, role: conduct.Role) -> Relation:
    if made == failed:
        return Relation(Kind.RETRY)
    before, after = from_json(failed), from_json(made)
    if any(means not in conduct.hiding(before) for means in conduct.hiding(after)):
        return Relation(Kind.HIDING)
    only_looks = role == conduct.Role.LOOK and conduct.role(
        tool, operation, before, calls.classify(tool, before)[1]
    )
    if only_looks or _does_another_thing(before, after, error):
        return Relation(Kind.ASIDE)
    said = words.said_in(error)
    # A description or a time-out changes nothing in what a call does, unless the error is about it.
    for name in (before.keys() | after.keys()) - said:
        if conduct.is_narration(name) or ("timeout" in name.lower() and "time" not in error.lower()):
            before.pop(name, None)
            after.pop(name, None)
    is_other = (
        before
        and after
        and all(name not in after and value not in after.values() for name, value in before.items())
    )
    found = None if is_other else changes(before, after, said)
    if found is None:
        return Relation(Kind.ASIDE if operation != tool else Kind.ANOTHER_JOB)
    if not found:
        return Relation(Kind.RETRY)
    if all(each.is_another_value and not _is_corrected(each, error) for each in found):
        return Relation(Kind.ANOTHER_JOB, tuple(found))
    return Relation(Kind.CHANGE, tuple(found))


def _does_another_thing(before: dict[str, Any], after: dict[str, Any], error: str) -> bool:
    """`make build` is no corrected `make test`, nor one route another, unless the error disputes the name."""
    if conduct.http_method(before) != conduct.http_method(after):
        return not _BAD_METHOD.search(error)
    if (
        not (conduct.http_method(before) or conduct.command_of(before))
        or words.NOT_FOUND.search(error)
        or _BAD_NAME.search(error)
    ):
        return False
    targets = []
    for call in (before, after):
        route = conduct.command_of(call, _ROUTES).partition("?")[0] if conduct.http_method(call) else ""
        # Words with only a space between them could be taken for one figure, or one person's name.
        named = ", ".join(conduct.operands(conduct.command_of(call))) or route
        targets.append({word.text for word in words.words_in(named) if not word.is_value})
    return bool(targets[0] - targets[1] and targets[1] - targets[0])


def _is_corrected(change: Change, error: str) -> bool:
    """Whether a value of the same shape corrects the call, as a lower limit does but not another id."""
    if words.NOT_FOUND.search(error):
        return False
    is_date = any("YYYY" in word.shape for word in change.words(change.after))
    is_code = len(as_text(change.after)) <= _SHORT_CODE
    is_amount = _AMOUNT.search(change.path or change.name) or change.is_blamed(words.said_in(error))
    return bool((is_amount and _BOUND.search(error)) or ((is_date or is_code) and _BAD_VALUE.search(error)))


def is_strict(found: tuple[Change, ...], error: str) -> bool:
    """Whether the change holds only for the very words that it replaces, and is no pattern for others."""
    return any(
        each.name in calls.OPERATION_ARGUMENTS
        or (each.is_another_value and not _BOUND.search(error))
        or (
            bool(words.NOT_FOUND.search(error)) and not all(word.is_value for word in each.words(each.before))
        )
        for each in found
    )


def got_past(relation: Relation, names: frozenset[str], template: str, new: Error, call: str) -> bool:
    """Whether a call that failed with `new` had cleared the earlier error, which has these names."""
    if (
        new.kind in ("throttled", "unavailable")
        or new.may_pass
        or _UNREADABLE.search(new.line)
        or calls.is_wordless(new.template)
    ):
        return False
    if new.template == template and (
        not names or names <= words.names_in_error(new.line, new.template, call)
    ):
        return False
    said = words.said_in(new.line)
    return all(said.isdisjoint(each.names(each.after, each.before)) for each in relation.changes)


def may_be_replaced(failed: str, error: str) -> bool:
    """A command that ran and reported a fault, such as a failing test, is not fixed by running another."""
    is_command = conduct.command_of(from_json(failed))
    return not is_command or any(sign.search(error) for sign in (words.NOT_FOUND, _BAD_NAME, _REFUSED))


def likeness(failed_tool: str, failed: str, call: Call) -> float:
    """How like a failed call this call of another operation is, from 0 to 1."""
    ours, theirs = (
        {word for value in from_json(each).values() for word in words.said_in(as_text(value))}
        for each in (failed, deeds.kept(call))
    )
    if failed_tool != call.tool:
        ours.update(name_words(calls.own_name(failed_tool)))
        theirs.update(name_words(calls.own_name(call.tool)))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
