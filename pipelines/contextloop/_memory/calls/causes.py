"""Finds the line of a failed call's output that gives the cause.

Compilers, linters and test runners each put the cause in a known place, and these are tried first.
Any other output goes to the general rules of `error_lines`, once its noise is removed.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from contextloop._events import limits
from contextloop._events.text import cut, well_formed
from contextloop._memory.calls.error_lines import is_plain_output, uncut_error_line
from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.noise import unwrapped, without_noise

# This much is read at each end of the output.
_END_CHARS = 32_000
_LABEL = "Cause: "

_PYTHON_TRACEBACK = "Traceback (most recent call last):"
_PYTEST_LINE = re.compile(r"^E {3,}+(\S.*)", re.MULTILINE)
_EXCEPTION = r"(?=[\w.$]{1,200}(?:Error|Exception)\b)[\w.$]++(?: \[\w++\])?"
_UNINDENTED_EXCEPTION = re.compile(
    rf'^(?:E ++|Caused by: |Exception in thread "[^"\n]{{0,80}}" )?({_EXCEPTION}(?::.*|$))', re.MULTILINE
)
_INDENTED_EXCEPTION = re.compile(rf"^ ++((?:{_EXCEPTION}|Error)(?:: | at ).*)", re.MULTILINE)

# `grep -n` also prints a path and a line, so those two alone do not make a diagnostic.
_DIAGNOSTIC = re.compile(
    r"""^(?:\[ERROR\]\ |vet:\ |e:\ )?(
        (?:[A-Z]:)?[^\s:(]{1,300}+(?:
            :\d++:\d++(?::|\ -)\ (?!warning)\S
          | :\[\d++,\d++\]\ \S
          | (?::\d++|\(\d++,\d++\)):\ (?:fatal\ )?error\b
          | :\d++:\ \w.*\ \([a-z]++\)$
        ).*
      | error\[E\d++\]:.*
    )(?:\n(?:\[ERROR\])?\ ++(symbol:.*))?""",
    re.MULTILINE | re.VERBOSE,
)

_GO_TEST_MARK = re.compile(r"\s*+(?:=== (?:RUN|CONT|NAME)|--- (FAIL|PASS|SKIP):) ++(\S++)")
_GO_PACKAGE_REASON = re.compile(r"^# \S++\n(\S.*)", re.MULTILINE)
_GO_TEST_MESSAGE = re.compile(r"\s++(\w[\w.-]*\.go:\d++:.*)|\s++Error: \s*+(\S.*)")


class _Cause(NamedTuple):
    line: str
    names_an_error: bool
    by_rule: bool = False


def _first(pattern: str) -> Callable[[str], str]:
    """A rule that gives the first group of the pattern's first match."""
    search = re.compile(pattern, re.MULTILINE).search
    return lambda output: found[1] if (found := search(output)) else ""


def _python(output: str) -> str:
    if _PYTHON_TRACEBACK in output:
        return uncut_error_line(output[output.rfind(_PYTHON_TRACEBACK) :])
    if explained := _PYTEST_LINE.search(output):
        return _exception(output) if _UNINDENTED_EXCEPTION.search(output) else explained[1]
    return ""


def _diagnostic(output: str) -> str:
    """A compiler's first error, as the later ones often follow from it. Java names the symbol below."""
    found = _DIAGNOSTIC.search(output)
    return "; ".join(filter(None, found.groups())) if found else ""


def _go_test(output: str) -> str:
    """The last message of the first failed test that has one. What it only logged comes before."""
    if "--- FAIL: " not in output:
        return ""
    test, failed, messages = "", {}, {}
    for line in output.split("\n"):
        if mark := _GO_TEST_MARK.match(line):
            test = mark[2]
            if mark[1] == "FAIL":
                failed[test] = line
        elif message := _GO_TEST_MESSAGE.match(line):
            messages[test] = message[1] or message[2]
    return next((messages[test] for test in failed if test in messages), next(iter(failed.values()), ""))


def _go_setup(output: str) -> str:
    """A package that cannot be loaded has its reason, with no position, under a heading with its name."""
    found = _GO_PACKAGE_REASON.search(output) if "[setup failed]" in output else None
    return found[1] if found else ""


def _exception(output: str) -> str:
    """The last exception, which in Java is the root cause. Some test runners indent it under its test."""
    if raised := _UNINDENTED_EXCEPTION.findall(output):
        return str(raised[-1])
    found = _INDENTED_EXCEPTION.search(output)
    return found[1] if found else ""


_RULES = (
    _python,
    _first(r"^((?:panic|fatal error): .*)"),  # Go
    _diagnostic,
    _go_test,
    _go_setup,
    _first(r"^thread '.*' (?:\(\d++\) )?panicked at \S++\n(.+)"),  # Rust
    _first(r"^ *+● (?!Console$).*\n ++(\S.*)"),  # Jest
    _first(r"^ ++error: (?:\|-?\n ++)?(?=\S)(.*)(?=(?:\n .*){0,40}\n ++(?:code|stack): )"),  # TAP
    _first(r"^ ++(\d++:\d++ ++error .*)"),  # ESLint
    _exception,
    _first(r"^\* What went wrong:\n(?:Execution failed for task .*\n)?(.+)"),  # Gradle
    _first(r"^(CONFLICT \(.*)"),  # Git
)


def cause_line(error: str) -> str:
    """The line that gives the cause, on one line and at most 1,000 characters long. Empty if the text is."""
    return _cause(error).line


def names_an_error(error: str) -> bool:
    """False if the output shows no sign of an error, so that its line may be any file's contents."""
    return _cause(error).names_an_error


def with_cause_kept(error: str) -> str:
    """The error, with its cause repeated at the top if validation would cut it out of the middle."""
    if len(error) <= limits.ERROR_CHARS:
        return error
    line, _, by_rule = _cause(error)
    if not by_rule or line == cause_line(cut(well_formed(error), limits.ERROR_CHARS)):
        return error
    return f"{_LABEL}{line}\n{error}"


@memoised
def _cause(error: str) -> _Cause:
    if len(error) > 2 * _END_CHARS:
        error = f"{error[:_END_CHARS]}\n{error[-_END_CHARS:]}"
    output = unwrapped(error)
    if not output:
        return _Cause(uncut_error_line(error), False)
    if "\n" not in output:
        return _Cause(uncut_error_line(output), True)
    if output.startswith(_LABEL):
        return _Cause(uncut_error_line(output.partition("\n")[0].removeprefix(_LABEL)), True)
    if output.startswith(("{", "[{")):
        return _Cause(uncut_error_line(output), not is_plain_output(output))
    rest = without_noise(output)
    for rule in _RULES:
        if line := uncut_error_line(rule(rest)):
            return _Cause(line, True, by_rule=True)
    rest = rest or output
    # One line counts as an error by itself, but not one that is left of several.
    several = rest if "\n" in rest else f"{rest}\n."
    return _Cause(uncut_error_line(rest), not is_plain_output(several))
