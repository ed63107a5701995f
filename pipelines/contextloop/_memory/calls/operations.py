"""The operation of a call, and whether the call only reads."""

import re
import shlex

from contextloop._events.names import name_words
from contextloop._memory.calls import shell, sql
from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.vocabulary import word_set

COMMAND_ARGUMENTS = ("command", "cmd")
QUERY_ARGUMENTS = ("query", "sql", "statement")
OPERATION_ARGUMENTS = (*COMMAND_ARGUMENTS, *QUERY_ARGUMENTS)

_SHELLS = frozenset({"sh", "bash", "zsh", "/bin/sh", "/bin/bash", "/bin/zsh"})
_DATABASE_TOOL = re.compile(
    r"sql|postgres|database|snowflake|bigquery|clickhouse|warehouse|duckdb|(?<![a-z])db|^(?:\w+_)?query$",
    re.I,
)
_NOTE_TOOL = re.compile(
    r"(?:^|_|sequential)(?:think|thinking|reflect|todo_?(?:write|read)|update_plan|scratchpad|task_tracker"
    r"|(?:write|update|set|manage)_?todo(?:s|_?list))$|^todos?$",
    re.I,
)
_SCREEN_TOOL = re.compile(r"screen_?(?:shot|capture)|(?:browser|page)_snapshot$|capture_?screen", re.I)
# Claude Code's own tools go by their exact names, since another agent's `task_create` may well write.
_CLAUDE_NOTES = word_set("EnterPlanMode TaskCreate TaskGet TaskList TaskUpdate TodoRead")
_CLAUDE_READERS = word_set("BashOutput CronList LSP NotebookRead Skill TaskOutput")
_READING_VERBS = word_set(
    "calculate cat count describe fetch find get glob grep inspect list lookup ls read retrieve search show "
    "view"
)
_WRITING_WORDS = word_set(
    "add and apply approve book cancel clear close create delete deploy edit execute insert lock mark merge "
    "modify move or post put remove replace reset restart run save send set start stop update write"
)


def classify(tool: str, arguments: object) -> tuple[str, bool]:
    """The call's operation, and whether it is plain that the call changes nothing.

    The operation is the tool's name, with the program or SQL verb where it takes one: `bash:pytest`.
    """
    detail, read_only = _describe(tool, arguments)
    return f"{tool}:{detail}" if detail else tool, read_only


@memoised
def is_note(tool: str) -> bool:
    """Whether the tool only takes down the agent's own thoughts, and so can fix nothing."""
    return tool in _CLAUDE_NOTES or bool(_NOTE_TOOL.search(tool[-200:]))


def own_name(tool: str) -> str:
    """A tool's name without the server's that may come before it."""
    return tool[-200:].rpartition("__")[2]


def _describe(tool: str, arguments: object) -> tuple[str, bool]:
    if isinstance(arguments, dict):
        for name in COMMAND_ARGUMENTS:
            if name in arguments and (script := _script(arguments[name])):
                return shell.describe(script)
        for name in QUERY_ARGUMENTS:
            if name in arguments and isinstance(statement := arguments[name], str):
                verb, reads, unmistakable = sql.describe(statement)
                # A search box takes a `query` too, and "update on my order" is not SQL.
                if verb and (unmistakable or name == "sql" or _is_database(tool)):
                    return verb, reads
        if arguments.get("action") in ("screenshot", "cursor_position"):
            return "", True
        if isinstance(method := arguments.get("method"), str) and "url" in arguments:
            return "", method.upper() in ("GET", "HEAD")
    return "", _is_named_as_reader(tool)


def _script(command: object) -> str:
    if isinstance(command, str):
        return command
    if not isinstance(command, list) or not all(isinstance(word, str) for word in command):
        return ""
    if len(command) == 3 and command[0] in _SHELLS and command[1] in ("-c", "-lc"):
        return str(command[2])
    return shlex.join(command)


@memoised
def _is_database(tool: str) -> bool:
    return bool(_DATABASE_TOOL.search(tool[:200]))


@memoised
def _is_named_as_reader(tool: str) -> bool:
    """True of `get_order`, `WebSearch` and `mcp__github__list_issues`; false of `get_or_create_user`."""
    if is_note(tool) or tool in _CLAUDE_READERS:
        return True
    name = own_name(tool).rpartition(".")[2]
    words = name_words(name)
    if not words or not _WRITING_WORDS.isdisjoint(words):
        return False
    if _SCREEN_TOOL.search(name) and "upload" not in words:
        return True
    return words[0] in _READING_VERBS or words[-1] in ("search", "fetch", "lookup", "get")
