"""Removes from a failed call's output what cannot be its cause, though it may speak of errors."""

import re

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_WRAPPER_TAG = re.compile(
    r"</?(?:tool_use_error|tool_error|error|(?:persisted-)?output(?:_head|_tail)?|(?:bash-)?std(?:out|err))>"
)
_OPENING_STATUS = re.compile(
    r"(?:Error: )?Exit code:? -?\d{1,10}[ \t]*+\n"
    r"|<returncode>-?\d{1,10}</returncode>\s*+(?:<warning>[^<]*+</warning>)?"
)

# mise and concurrently, Turborepo and Docker put the task's name before each line of its output.
_TASK_PREFIX = re.compile(
    r"^(?:\[(?!error|fatal|warn)[a-z][\w:-]{0,40}\]|[@a-z][\w/-]{0,40}:[a-z][\w-]{0,30}:|#\d{1,3} \d+\.\d+) ",
    re.MULTILINE,
)
# Below its one line of error, an edit tool repeats the text that it looked for.
_ECHOED_TEXT = re.compile(r"\n(?:String|old_str(?:ing)?|Search text): ")
_POINTER = re.compile(r"[ \t]*+[\^~][\^~ ]*+$")
_RUNNERS_WORDS = r"""
    \$\ | >\ [@\w][\w./-]*+[@\ ] | ERROR\ task\ failed | Finished\ in\ \d
  | g?make(?:\[\d+\])?:\ (?:\*\*\*\ \[.*\]\ Error\ \d|Entering|Leaving)
  | npm\ (?:error|ERR!)(?:\s*+$|\ (?:code|errno|path|syscall|command|workspace|location|Lifecycle
                                  |A\ complete\ log)\b)
  | \ ?ELIFECYCLE\b | error\ Command\ failed\ with\ exit\ code | error:\ script\ ".*"\ exited
  | error:\ (?:could\ not\ compile|aborting\ due\ to|test\ failed,\ to\ rerun|Recipe\ `.*`\ failed)
  | task:\ Failed\ to\ run\ task | ninja:\ build\ stopped | exit\ status\ \d++$
  | (?:FAILURE:\ Build\ failed|BUILD\ FAILED|\[ERROR\]\ COMPILATION\ ERROR)
  | (?:ok\ \ |\?\ \ \ |FAIL)\t(?!.*\[setup\ failed\]) | (?:FAIL|PASS)$
"""
_PASSES_AND_WARNINGS = r"""
    \[(?:INFO|DEBUG|WARN(?:ING)?)\] | (?:npm\ )?(?i:warn(?:ing)?|hint|note)\b[:\ \[]
  | \s*+[✓✔]\ | test\ \S++\ \.\.\.\ ok$ | \S++:\d++(?::\d++)?:\ (?:\w*[wW]arning|note):
"""
_QUOTED_SOURCE = r"""
    \s*+(?:>\s*+)?\d*+\s*+[|│] | \s*+\d++[\t→] | \s*+//
  | \s++(?:return|raise|throw|if|except|catch|def|func|fn|const|let|var)\b
  | (?:def|func|fn|class|import|from)\ [\w.(].*(?:[{:;]|\ import\ .*)$
"""
_NOISE = re.compile(f"{_RUNNERS_WORDS}|{_PASSES_AND_WARNINGS}|{_QUOTED_SOURCE}", re.VERBOSE)
_LONGEST_LINE = 1_000


def unwrapped(output: str) -> str:
    """The output as a terminal shows it, without the tags, exit status and echo that a harness adds."""
    if "\x1b" in output:
        output = _TERMINAL_CODE.sub("", output)
    output = output.replace("\r\n", "\n").replace("\r", "\n").strip("\ufeff \t\n")
    if status := _OPENING_STATUS.match(output):
        output = output[status.end() :].lstrip()
    if output.startswith("<") and not output.startswith(("<?", "<error><")):
        output = _WRAPPER_TAG.sub("\n", output)
    output = output.strip()
    echo = _ECHOED_TEXT.match(output, max(0, output.find("\n")))
    return output[: echo.start()] if echo else output


def without_noise(output: str) -> str:
    """Unwrapped output without a task runner's own lines, passed tests, warnings and quoted source."""
    lines = [line[:_LONGEST_LINE] for line in _TASK_PREFIX.sub("", output).split("\n")]
    # The line above a row of carets is the source that they point at.
    return "\n".join(
        line
        for line, below in zip(lines, [*lines[1:], ""], strict=True)
        if line.strip() and not (_POINTER.match(below) or _POINTER.match(line) or _NOISE.match(line))
    )
