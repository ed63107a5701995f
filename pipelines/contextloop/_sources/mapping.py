"""A mapping: rules that turn another system's records into events.

A rule is an event in its JSON form, with JMESPath expressions in braces, and an optional `when`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError

from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.expressions import is_true, split_braces
from contextloop._events.json_form import parse_event
from contextloop._events.text import as_text
from contextloop._events.types import Event

_REQUIRED = ("type", "subject")

_Search = Callable[[Any], Any]
_Template = Callable[[_Search], Any]


class _RecordFunctions(functions.Functions):
    """JMESPath finds custom functions by this prefix."""

    def __init__(self, key: str | None, headers: Mapping[str, str]) -> None:
        self._key, self._headers = key, headers

    @functions.signature()
    def _func_key(self) -> str | None:
        return self._key

    @functions.signature({"types": ["string"]})
    def _func_header(self, name: str) -> str | None:
        return self._headers.get(name.lower())


class Rule:
    def __init__(self, fields: dict[str, Any], place: str) -> None:
        """Raises `InvalidSetting`, naming what is wrong below `place`."""
        known = ("when", *Event.__struct_fields__)
        for name in fields.keys() - known:
            raise InvalidSetting(f"{place}.{name}: is not a field; expected one of {', '.join(known)}")
        for name in _REQUIRED:
            if not fields.get(name):
                raise InvalidSetting(f"{place}.{name}: is required")
        self._fields = fields
        self._when = _expression(str(fields["when"]), f"{place}.when") if "when" in fields else None
        self._event = _template({name: fields[name] for name in fields if name != "when"}, place)
        for name in _REQUIRED:
            if not isinstance(fields[name], str):
                raise InvalidSetting(f"{place}.{name}: expected text")

    def apply(self, record: Any, key: str | None, headers: Mapping[str, str]) -> Event | None:
        """The record's event, or None if `when` does not hold. Raises `InvalidEvent`."""
        options = jmespath.Options(custom_functions=_RecordFunctions(key, headers))

        def search(expression: Any) -> Any:
            try:
                return expression.search(record, options)
            except (JMESPathError, TypeError, ValueError, OverflowError, RecursionError) as error:
                # The library's own message would quote the record's values.
                reason = f"cannot be worked out for this record ({type(error).__name__})"
                raise InvalidEvent(f"`{expression.expression}` {reason}") from None

        if self._when is not None and not is_true(search(self._when)):
            return None
        fields = {"payload": record, **self._event(search)}
        for name in _REQUIRED:
            if fields[name] is None:
                raise InvalidEvent(f"the record has no value for `{self._fields[name]}`", name)
            fields[name] = as_text(fields[name])
        return parse_event(fields)


def _template(value: object, place: str) -> _Template:
    if isinstance(value, str):
        return _text_template(value, place)
    if isinstance(value, list):
        items = [_template(item, f"{place}[{index}]") for index, item in enumerate(value)]
        return lambda search: [found for item in items if (found := item(search)) is not None]
    if isinstance(value, dict):
        if list(value.values()) == [None]:
            raise InvalidSetting(f'{place}: YAML reads bare braces as a map; write "{{{next(iter(value))}}}"')
        fields = {str(name): _template(item, f"{place}.{name}") for name, item in value.items()}
        return lambda search: {name: field(search) for name, field in fields.items()}
    return lambda _: value


def _text_template(text: str, place: str) -> _Template:
    """One expression alone keeps its value's type. Text with a hole that nothing fills is null."""
    try:
        parts = split_braces(text)
    except ValueError as error:
        raise InvalidSetting(f"{place}: {error}") from None
    pieces = [_expression(part, place) if braced else part for part, braced in parts]

    def fill(search: _Search) -> Any:
        values = [piece if isinstance(piece, str) else search(piece) for piece in pieces]
        if len(values) == 1:
            return values[0]
        return None if None in values else "".join(map(as_text, values))

    return fill


def _expression(text: str, place: str) -> Any:
    try:
        expression = jmespath.compile(text)
    except JMESPathError as error:
        reason = str(error).partition("\n")[0]
        raise InvalidSetting(f"{place}: `{text}` is not JMESPath: {reason.rstrip(':')}") from None
    nodes: list[Any] = [expression.parsed]
    for node in nodes:
        if node["type"] == "function_expression" and node["value"] not in _RecordFunctions.FUNCTION_TABLE:
            raise InvalidSetting(f"{place}: there is no function `{node['value']}`")
        nodes += [child for child in node["children"] if isinstance(child, dict)]
    return expression
