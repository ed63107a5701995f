"""JMESPath expressions over an event, and text with such expressions in braces."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from contextloop._events.text import as_text

_PIECES = re.compile(r"(\{\{|\}\})|\{([^{}]+)\}|([^{}]+)|(.)")
# In these nodes, each child after the first is applied to what the first one gives.
_CHAINS = ("subexpression", "index_expression", "projection", "filter_projection", "value_projection", "pipe")
_LITERALS = "Text goes in 'single quotes', and numbers, true and false in `backticks`"

_interpreter = TreeInterpreter()


class Expression:
    """Raises `ValueError` unless `text` is JMESPath that starts only from these `fields` of a document."""

    def __init__(self, text: str, fields: Collection[str]) -> None:
        self.text = text
        try:
            self.tree: Any = jmespath.compile(text).parsed
        except (JMESPathError, RecursionError) as error:
            reason = str(error).partition("\n")[0].rstrip(":")
            raise ValueError(f"`{text}` is not JMESPath: {reason}. {_LITERALS}") from None
        for node, is_on_root in _walk(self.tree):
            if node["type"] == "function_expression":
                _check_call(node["value"], len(node["children"]))
            elif node["type"] == "field" and is_on_root and node["value"] not in fields:
                known = ", ".join(fields)
                raise ValueError(f"`{node['value']}` in `{text}` is not one of {known}. {_LITERALS}")

    def value(self, document: Any) -> Any:
        """Raises `ValueError`, without the library's message, which would quote the document."""
        try:
            return _interpreter.visit(self.tree, document)
        except (JMESPathError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise ValueError(f"`{self.text}` cannot be worked out ({type(error).__name__})") from None

    def holds(self, document: Any) -> bool:
        return is_true(self.value(document))


class Template:
    """Text such as `customer/{payload.customer}`. Raises `ValueError`."""

    def __init__(self, text: str, fields: Collection[str]) -> None:
        self.pieces = [Expression(piece, fields) if braced else piece for piece, braced in split_braces(text)]

    def fill(self, document: Any) -> str | None:
        """None if an expression gives null or empty text."""
        values = [piece if isinstance(piece, str) else piece.value(document) for piece in self.pieces]
        return None if None in values or "" in values else "".join(map(as_text, values))


def is_true(value: object) -> bool:
    """Whether JMESPath takes the value for true, as it does zero."""
    return value is not None and value is not False and value not in ("", [], {})


def split_braces(text: str) -> list[tuple[str, bool]]:
    """Each piece of the text, and whether it stood in braces. Raises `ValueError`."""
    pieces = []
    for doubled, expression, literal, stray in _PIECES.findall(text):
        if stray:
            raise ValueError(f"`{stray}` has no partner; write `{stray * 2}` for the character")
        pieces.append((expression or literal or doubled[0], bool(expression)))
    return pieces


def _walk(tree: Any) -> Iterator[tuple[Any, bool]]:
    """Each node, and whether it is applied to the document itself."""
    nodes = [(tree, True)]
    for node, is_on_root in nodes:
        yield node, is_on_root
        for index, child in enumerate(node["children"]):
            if isinstance(child, dict):
                is_chained = node["type"] == "expref" or (index > 0 and node["type"] in _CHAINS)
                nodes.append((child, is_on_root and not is_chained))


def _check_call(name: str, count: int) -> None:
    if name not in Functions.FUNCTION_TABLE:
        raise ValueError(f"there is no function `{name}`")
    signature = Functions.FUNCTION_TABLE[name]["signature"]
    if count < len(signature) or (count > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"`{name}` takes {len(signature)} arguments, not {count}")
