"""Finds the one line of a tool's output that names the error."""

import re

from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.quotes import replace_quotations

LONGEST_LINE = 200

# Output opens with a compiler's first error or closes with a traceback; the middle is not read.
_HEAD = 4_000
_TAIL = 12_000
_LONGEST_UNCUT = 1_000
_LONGEST_QUOTATION = 24

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ufeff\ud800-\udfff]")
_MESSAGE_FIELDS = tuple(
    re.compile(rf"""["'](?:{names})["']\s{{0,8}}:\s{{0,8}}\[?(["'])((?:(?!\1)[^\\]|\\.){{1,1000}})""", re.I)
    for names in (
        r"(?:error_?)?message|msg|error_description",
        "details?|title|reason|description",
        "errors?",
    )
)
_STRUCTURE = re.compile(r"""\[?\s{0,8}\{\s{0,16}["']""")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_MARKUP_MESSAGE = re.compile(r"<(?:title|h1|message|faultstring)>([^<]{1,1000}+)", re.I)

_PYTHON_TRACEBACK = "Traceback (most recent call last):"
_UNINDENTED = re.compile(r"\n([A-Za-z_][\w.]*+(?::[^\n]*+|(?=\n)|$))")
_EXCEPTION = re.compile(
    r"\n(?:E +|Caused by: |Uncaught |Unhandled exception\. |Exception in thread \"[^\"\n]{0,80}\" )?"
    r"((?=[\w.$]{1,200}(?:Error|Exception)\b)[\w.$]++(?: \[\w++\])?(?::[^\n]*+|(?=\n)|$))"
)
# From the most to the least telling. Each is matched against lower-case text.
_SIGNS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?:error|fatal|panic|fehler|erreur|erro|ошибка|错误|エラー)(?:\[\w{1,12}\]| \w{1,12})? ?[:\uff1a]"
        r"|err!|panicked",
        r"not found|no such|no module|denied|refused|timed out|cannot|can't|could not|couldn't|unable to"
        r"|invalid|unknown|unrecognized|unexpected|not permitted|n[o']t exist|missing|syntax error|fault\b",
        r"\b(?:errors?|fail(?:ed|ure|s)?|exception|aborted|killed)\b",
    )
)


def shortened(line: str) -> str:
    """The line within `LONGEST_LINE`. Long quotations are cut first."""
    if len(line) > LONGEST_LINE:
        line = replace_quotations(line, _shorten)
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 1] + "…"


def _shorten(quotation: str) -> str:
    if len(quotation) <= _LONGEST_QUOTATION:
        return quotation
    return f"{quotation[: _LONGEST_QUOTATION - 2]}…{quotation[-1]}"


@memoised
def uncut_error_line(error: str) -> str:
    """The line that names the error, long enough to tell its class by. Empty if the text is."""
    if len(error) > _HEAD + _TAIL:
        error = f"{error[:_HEAD]}\n{error[-_TAIL:]}"
    if "\x1b" in error:
        error = _TERMINAL_CODE.sub("", error)
    error = error.replace("\r\n", "\n").replace("\r", "\n").strip("\ufeff \t\n")
    line = _document_message(error) or _inline_message(_telling_line(error))
    return " ".join(_CONTROL.sub("", line[:_LONGEST_UNCUT]).split())


def _document_message(text: str) -> str:
    """The message of a JSON, HTML or XML body. Bodies arrive cut short, so none is parsed."""
    if _STRUCTURE.match(text):
        return _telling_line(_message_field(text))
    if text.startswith("<") and (element := _MARKUP_MESSAGE.search(text)):
        return element[1].strip()
    return ""


def _inline_message(line: str) -> str:
    """`429 - {"error": {"message": "Slow down"}}` becomes `429 - Slow down`."""
    if (
        "{" in line
        and (body := _STRUCTURE.search(line))
        and (message := _message_field(line[body.start() :]))
    ):
        return f"{line[: body.start()]} {message}"
    return line


def _message_field(text: str) -> str:
    for field in _MESSAGE_FIELDS:
        if found := field.search(text):
            return _ESCAPE.sub(_unescape, found[2]).strip()
    return ""


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return {"n": "\n", "r": " ", "t": " "}.get(escape[2], escape[2])


def _telling_line(text: str) -> str:
    if "\n" not in text:
        return text
    traceback = text.rfind(_PYTHON_TRACEBACK)
    if traceback >= 0 and (raised := _UNINDENTED.search(text, traceback)):
        return raised[1]
    if exceptions := _EXCEPTION.findall("\n" + text):
        return str(exceptions[-1])
    lowered = text.lower()
    for sign in _SIGNS:
        if found := sign.search(lowered):
            return text.split("\n")[lowered.count("\n", 0, found.start())]
    return text.partition("\n")[0]


def is_plain_output(error: str) -> bool:
    """Whether the text is several lines of which the chosen one shows no sign of naming an error."""
    line = uncut_error_line(error)
    if "\n" not in error.strip() or _PYTHON_TRACEBACK in error or _EXCEPTION.match("\n" + line):
        return False
    return not any(sign.search(line.lower()) for sign in _SIGNS)
