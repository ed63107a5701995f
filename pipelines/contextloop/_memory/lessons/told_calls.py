"""The call that an agent would make if it followed a step as it is worded for that agent."""

import copy
import json
import re
from typing import Any

from contextloop._memory import calls
from contextloop._memory.lessons.records import Deed

_DECODER = json.JSONDecoder(strict=False)
_NAME = re.compile(r"(?:, )?([^=]+)=")
_CHANGE = re.compile(r"(?: and )?(?:add (?P<add>[^=\s]+)=|drop (?P<drop>\S+)|(?P<set>\S+) )")
_SHAPE = re.compile(r".*?(?=, \w+=| -> | and |$)")


def arguments_of(deed: Deed, text: str, failed: dict[str, Any]) -> dict[str, Any]:
    """`text` is the deed as told, and `failed` the call that a change applies to. A hidden value is None."""
    if not deed.call:
        return _changed(deed.operation, text, copy.deepcopy(failed))
    text, position, arguments = text[len(deed.tool) + 1 : -1], 0, {}
    while name := _NAME.match(text, position):
        arguments[name[1]], position = _value(text, name.end())
    return arguments


def _value(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except ValueError:
        shape = _SHAPE.match(text, start)
        return None, shape.end() if shape else len(text)


def _changed(operation: str, text: str, arguments: dict[str, Any]) -> dict[str, Any]:
    position = 0
    while change := _CHANGE.match(text, position):
        *path, name = (change["add"] or change["drop"] or change["set"]).split(".")
        holder, before, position = arguments, None, change.end()
        for part in path:
            if not isinstance(holder.get(part), dict):
                holder[part] = {}
            holder = holder[part]
        if change["drop"]:
            holder.pop(name, None)
            continue
        if change["set"]:
            before, position = _value(text, position)
            position += len(" -> ")
        after, position = _value(text, position)
        holder[name] = _replaced(operation, name, holder.get(name), before, after)
    return arguments


def _replaced(operation: str, name: str, known: Any, before: Any, after: Any) -> Any:
    """A change may give only a part of a text. With no call to put it in, the operation stands for one."""
    if not (isinstance(before, str) and isinstance(after, str)):
        return after
    if isinstance(known, str) and before in known:
        return known.replace(before, after, 1)
    program = operation.partition(":")[2]
    is_part = name in calls.OPERATION_ARGUMENTS and program not in after
    return f"{program} {after}" if is_part else after
