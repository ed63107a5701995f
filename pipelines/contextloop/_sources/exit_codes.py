"""The exit code that a shell tool states in the text of its result.

Only the lines that the tool itself writes, before or after the command's output, are believed.
"""

import re

_CODE = r"(-?\d{1,10})\b"
_ENDED = (
    r"(?:The )?(?:[Cc]ommand|[Pp]rocess|[Ss]cript) (?:exited|failed|finished|completed) with "
    rf"(?:non-zero )?(?:exit |return )?(?:code|status):? {_CODE}"
)
_STATED = rf"(?i:exit[ _]?(?:code|status)|return[ _]?code)(?:: ?| |=){_CODE}"

# Codex writes a few labelled lines, with the exit code among them, and then `Output:`.
_LABELLED = r"(?:(?:Command|Chunk ID|Wall time|Original token count|Total output lines): [^\n]*+\n){0,4}"
_OPENING = re.compile(
    rf"\s*+{_LABELLED}(?:Error: )?(?:{_ENDED}|{_STATED}|<(?:returncode|exit_code)>{_CODE}</\w++>)"
    rf"[.:]?\s*+{_LABELLED}(?:(?:Final o|O)utput:\s*+)?"
)
# OpenHands, among others, closes with a sentence.
_CLOSING_SENTENCE = re.compile(rf"^[\[(<]?(?:{_ENDED}|(?<=[\[(<]){_STATED})\.?[\])>]?\s*+\Z", re.MULTILINE)
_BRACKETED_NOTES = re.compile(
    r"(?:\n\[(?:The command completed|Current working directory|Python interpreter)\b[^\n]*+){1,3}\Z"
)
# Gemini CLI labels the output, and closes with more labelled lines.
_OPENING_LABEL = re.compile(r"(?i:command|output|stdout|stderr):")
_CLOSING_LABELS = re.compile(
    rf"^{_STATED}(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*+){{0,3}}\s*+\Z", re.MULTILINE
)
_OUTPUT_LABEL = re.compile(
    r"^(?:Output|(?i:stdout|stderr)):\s(?:\(empty\)$)?|^Error: \(none\)$", re.MULTILINE
)
_CLOSING_CHARS = 400


def stated_exit(text: str) -> tuple[int, str] | None:
    """The exit code, and the command's output without the tool's own lines. None if no code is stated."""
    if found := _OPENING.match(text):
        return _code(found), text[found.end() :]
    tail = max(0, len(text) - _CLOSING_CHARS)
    if found := _CLOSING_SENTENCE.search(text, tail):
        return _code(found), _BRACKETED_NOTES.sub("", "\n" + text[: found.start()].rstrip()).strip()
    if _OPENING_LABEL.match(text) and (found := _CLOSING_LABELS.search(text, tail)):
        first = _OUTPUT_LABEL.search(text, 0, found.start())
        output = text[first.start() if first else 0 : found.start()]
        return _code(found), _OUTPUT_LABEL.sub("", output, count=3).strip()
    return None


def _code(found: re.Match[str]) -> int:
    return int(next(filter(None, found.groups())))
