"""Finds the quotations in a line: what an error repeats of its caller's input."""

# ruff: noqa: RUF001

import re
from collections.abc import Callable

# Chinese and Japanese are written without spaces, so their characters must not join what stands beside them.
LETTER = r"[^\W\u3000-\u30ff\u3400-\u9fff]"

_OPENING = re.compile(rf"""['`‘](?:(?<!{LETTER}.)|(?<=\b[bu].))|["“„«「『{{]|\((?<==.)""")
_CLOSING = {
    opening: re.compile(closing)
    for openings, closing in (
        ("'", rf"'(?!'|{LETTER})"),
        ("`", rf"[`'](?!'|{LETTER})"),
        ("‘", rf"’(?!{LETTER})"),
        ('"', r'"(?<!\\")(?!")'),
        ("“„", "[”“]"),
        ("«", "»"),
        ("「『", "[」』]"),
        ("{", r"\}(?=[^}]*+$)"),
        ("(", r"\)"),
    )
    for opening in openings
}
_NESTED = {quote: re.compile(rf"[\s=(,]{quote}") for quote in "'\""}


def replace_quotations(line: str, replacement: Callable[[str], str]) -> str:
    """Replace each quotation, with its marks. Braces count, and one that never closes runs to the end."""
    pieces, position = [], 0
    while opening := _OPENING.search(line, position):
        quote = opening[0]
        closing = _CLOSING[quote].search(line, opening.end())
        end = closing.end() if closing else len(line)
        # Servers quote statements without escaping them, and then only the last mark is sure to close.
        if quote in _NESTED and _NESTED[quote].search(line, opening.end(), end):
            end = max(end, line.rfind(quote) + 1)
        pieces += [line[position : opening.start()], replacement(line[opening.start() : end])]
        position = end
    return "".join(pieces) + line[position:]
