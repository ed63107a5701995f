"""What part a call plays in a run: doing the work, looking around, writing the run's own code, or hiding."""

import re
from enum import IntEnum
from typing import Any

from contextloop._events.names import name_words
from contextloop._memory.calls import shell
from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.operations import COMMAND_ARGUMENTS, OPERATION_ARGUMENTS, is_note, own_name
from contextloop._memory.calls.vocabulary import word_set

_MOST_PARAMETERS = 12
_LONGEST_COMMAND = 4_000
_MOST_COMMANDS = 8

# A key that does not look like a parameter's name may be somebody's data.
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z_-]{0,39}\d?")
_NARRATION = word_set("description explanation justification rationale reasoning thought thoughts")
_LOOKING = word_set(
    "columns describe doc docs documentation explain faq glob grep guide handbook help inspect kb ls man "
    "manual readme runbook schema schemas screenshot tables whoami wiki"
)
_READING = word_set(
    "browse check count fetch find get info list lookup peek preview query read retrieve search show "
    "status view"
)
_ANSWERING = word_set("answer attempt complete completion done final finish give result submit task")
_WRITING = word_set(
    "add append apply approve assign book cancel clear close create delete deploy edit execute grant import "
    "insert mark merge modify move post publish push put rebuild refresh remove rename replace reset restart "
    "revoke run save send set start stop submit sync update upload write"
)
_LOOKING_OPERATION = re.compile(
    r":(?:SHOW|DESCRIBE|EXPLAIN|PRAGMA|ls|pwd|tree|which|whereis|type|man|env|printenv|whoami|id|file|stat|sleep|cd"
    r"|git (?:status|log|show|branch|diff))\b"
)
_CATALOGUES = ("sqlite_master", "sqlite_schema", "information_schema", "pg_catalog", "pragma_table_info")
# Each expression is tried only on a command that holds its key, in any letter case.
_LOOKING_TEXT = {
    "help": re.compile(r"\s(?:--)?help(?:\s|$)"),
    "--version": re.compile(r"\s--version\s*(?:$|\||2>)"),
    " -h": re.compile(r"^\S+ -h$"),
    "env": re.compile(r"^(?:env|printenv)\b\s*(?:$|\|)"),
    "readme": re.compile(r"\bREADME\b"),
    **{name: re.compile(rf"(?i)\b{name}\b") for name in _CATALOGUES},
    **{name: re.compile(rf"[\s'\"]{re.escape(name)}\b") for name in (".schema", ".tables")},
}
# A program that the guard does not know may still say that it reads, by its subcommand or its statement.
_READING_TEXT = re.compile(
    r"(?:\w+=\S*\s+)*\S+\s+(?:list|ls|show|status|get|describe|info)(?:\s|$)"
    r"|(?i:(?:sqlite3|psql|mysql|duckdb)\s[^'\"]*['\"]\s*select\s)"
)
_GLANCE = re.compile(
    r"^(?:Read|Grep|Glob|LS)$"
    r"|:(?:awk|cat|cd|echo|find|git (?:diff|log|show|status)|grep|head|ls|nl|pwd|rg|sed|tail|wc|which)$"
)
_EDITING = re.compile(
    r"(?i)(?:^|_)(?:(?:multi|notebook)?edit|write|replace|patch|editor|(?:edit|write|create)_?file)$"
    r"|str_replace|:(?:sed -i|(?:cat|echo|printf) >|apply_patch)$"
)
_QUOTED = re.compile(r"""'[^']*+'|"(?>(?:[^"\\]++|\\.)*)"|<<.*""", re.DOTALL)
_BETWEEN_COMMANDS = re.compile(r"&&|\|\||[;\n]")
_REDIRECTION = re.compile(r">(?!&|>? ?/dev/null)")
_HTTP_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"})
_HIDING = {
    "pipe": re.compile(r"(?<!\|)\|(?!\|)[^;&\n]*(?:&\d[^;&\n]*)*$"),
    "fallback": re.compile(r"\|\|(?!\s*(?:exit [1-9$]|false|return [1-9]))"),
    "status": re.compile(r"[;\n]\s*(?:true|:|exit 0|echo\b[^;&|\n]*|printf\b[^;&|\n]*)\s*;?\s*$|\bset \+e\b"),
    "background": re.compile(r"(?<![&>|])&(?![&>\d])|\b(?:nohup|disown|setsid)\b"),
}
_IN_BACKGROUND = re.compile(
    r"(?i)background|^(?:detach(?:ed)?|ignore_?(?:errors?|failures?)|continue_on_error)$"
)
_RUNNERS = word_set("-- -m bunx exec npx run sudo uvx")


class Role(IntEnum):
    """Ordered by how likely a call is to be what a run was for. Giving the final answer counts as looking."""

    LOOK = 0
    READ = 1
    WRITE = 2


def parameters(arguments: Any) -> dict[str, Any]:
    """The first arguments whose names look like a parameter's."""
    if not isinstance(arguments, dict):
        return {}
    if len(arguments) <= _MOST_PARAMETERS and all(map(_PARAMETER.fullmatch, arguments)):
        return arguments
    return dict([item for item in arguments.items() if _PARAMETER.fullmatch(item[0])][:_MOST_PARAMETERS])


def is_narration(name: str) -> bool:
    """Whether an argument of this name usually only tells a person what the call is for."""
    return name.lower() in _NARRATION


def substance(arguments: Any) -> dict[str, Any]:
    """The parameters, less the narration that goes with a command or a query."""
    given = parameters(arguments)
    if given.keys().isdisjoint(OPERATION_ARGUMENTS):
        return given
    return {name: value for name, value in given.items() if not is_narration(name)}


def command_of(arguments: Any, names: tuple[str, ...] = COMMAND_ARGUMENTS) -> str:
    """The call's shell command, or with other `names` its query. Empty if it has none."""
    for name in names if isinstance(arguments, dict) else ():
        if isinstance(value := arguments.get(name), list):
            value = " ".join(map(str, value))
        if isinstance(value, str):
            return value[:_LONGEST_COMMAND]
    return ""


def role(tool: str, operation: str, arguments: Any, read_only: bool, stated: bool | None = None) -> Role:
    """The guard must take a doubtful call for a write. Here a name that sounds like a read is enough.

    `stated` is what the tool's author said of `read_only`.
    """
    if stated is False:
        return Role.WRITE
    if command := command_of(arguments):
        return min(_role_of_script(command), Role.READ if read_only else Role.WRITE)
    if operation != tool:
        query = command_of(arguments, OPERATION_ARGUMENTS).lower()
        is_look = _LOOKING_OPERATION.search(operation) or (
            read_only and any(name in query for name in _CATALOGUES)
        )
        return Role.LOOK if is_look else Role.READ if read_only else Role.WRITE
    if method := http_method(arguments):
        return Role.READ if method in ("GET", "HEAD", "OPTIONS") else Role.WRITE
    named = _role_by_name(tool)
    return min(named, Role.READ) if read_only else named


def http_method(arguments: Any) -> str:
    """The call's HTTP method in capitals, or nothing if it has none."""
    method = arguments.get("method") if isinstance(arguments, dict) else None
    return method.upper() if isinstance(method, str) and method.upper() in _HTTP_METHODS else ""


def operands(command: str) -> list[str]:
    """The words that say what a command does and to what: all but its options, their values and variables."""
    words = command.split()
    return [
        word.strip("\"'")
        for before, word in zip(["", *words], words, strict=False)
        if not (word.startswith("-") or "=" in word or (before.startswith("-") and "=" not in before))
    ]


@memoised
def _role_of_script(script: str) -> Role:
    """That of its weightiest command."""
    unquoted = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), script)
    ends = [found.span() for found in _BETWEEN_COMMANDS.finditer(unquoted)][:_MOST_COMMANDS]
    starts = [0, *(end for _, end in ends)]
    weightiest = Role.LOOK
    for start, end in zip(starts, [*(start for start, _ in ends), len(script)], strict=True):
        command = script[start:end].strip()
        if _REDIRECTION.search(unquoted, start, end):
            return Role.WRITE
        program, reads = shell.describe(command)
        if command and not _looks_around(program, command):
            if not (reads or _READING_TEXT.match(command)):
                return Role.WRITE
            weightiest = Role.READ
    return weightiest


def _looks_around(program: str, command: str) -> bool:
    lowered = command.lower()
    signs = [sign for hint, sign in _LOOKING_TEXT.items() if hint in lowered]
    return bool(_LOOKING_OPERATION.match(f":{program}")) or any(sign.search(command) for sign in signs)


def is_glance(operation: str) -> bool:
    """Whether the operation only shows some file or folder, which its name alone does not tell."""
    return bool(_GLANCE.search(operation))


@memoised
def is_edit(operation: str) -> bool:
    """Whether the operation writes into a file, which is mostly the run's own work and no use to another."""
    return bool(_EDITING.search(operation))


def hiding(arguments: Any) -> list[str]:
    """The means by which the call would seem to work even if its work failed."""
    means = [
        name for name, value in parameters(arguments).items() if value is True and _IN_BACKGROUND.search(name)
    ]
    return [*means, *_hiding_in(command)] if (command := command_of(arguments)) else means


@memoised
def _hiding_in(script: str) -> tuple[str, ...]:
    command = _QUOTED.sub("''", script).strip()
    return tuple(
        name
        for name, pattern in _HIDING.items()
        if pattern.search(command) and not (name == "pipe" and "pipefail" in command)
    )


def wraps(command: str, failed: str) -> bool:
    """Whether the command is the failed one under a runner, as `uv run pytest` is `pytest`."""
    words, inner = command.split(), failed.split()
    return (
        0 < len(inner) < len(words) and words[-len(inner) :] == inner and words[-len(inner) - 1] in _RUNNERS
    )


@memoised
def _role_by_name(tool: str) -> Role:
    words = name_words(own_name(tool))
    if is_note(tool) or (words and _ANSWERING.issuperset(words) and words != ["complete", "task"]):
        return Role.LOOK
    if not words or words[0] in _WRITING or words[-1] in _WRITING:
        return Role.WRITE
    if not _LOOKING.isdisjoint(words):
        return Role.LOOK
    return Role.WRITE if _READING.isdisjoint(words) or not _WRITING.isdisjoint(words) else Role.READ
