"""Names the program that a shell command runs, and tells whether the command only reads.

`shlex` knows neither here-documents nor substitutions, raises on the unbalanced quotes that agents write,
and reads a character at a time in Python, so the tokenizer is one expression of our own.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.vocabulary import word_set

_LONGEST_COMMAND = 32_768
_MOST_TOKENS = 400

_TOKEN = re.compile(
    r"""(?>(?:[ \t\r]++|\\\n)*)(?:
      (?P<plain>(?:[^\s;|&()<>"'\\\#]++(?:[ ]++|\Z))+)
    | (?P<comment>\#[^\n]*+)
    | <<-?[ \t]*+\\?["']?(?P<heredoc>\w++)["']?
    | (?P<harmless>\d?>&[\d-]|[\d&]?>>?[ \t]*+/dev/null|<++(?!\())
    | (?P<write>[\d&]?>[>|&]?)
    | (?P<newline>\n)
    | (?P<separator>[;|&()<]++)
    | (?P<word>(?:[^\s;|&()<>"'\\]++|\\.?|'[^']*+'?|"(?>(?:[^"\\]++|\\.?)*)"?)+)
    | \s)""",
    re.VERBOSE | re.DOTALL,
)
# An assignment, or an option or duration of a wrapper.
_BEFORE_PROGRAM = re.compile(r"[A-Za-z_]\w*+=|-.*\Z|[\d.]+[smhd]?\Z")
_PROGRAM = re.compile(r"[a-z][a-z0-9_.+-]{0,31}")
_PYTHON = re.compile(r"(python|pip)[\d.]*")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]{1,19}")


_WRAPPERS = word_set("sudo env time timeout nice nohup exec xargs do then else if elif while until ! {")
_PRELUDE = word_set("cd pushd export set unset source . echo printf sleep mkdir chmod for done fi } true")
_HAS_SUBCOMMANDS = word_set(
    "apt apt-get aws az brew cargo conda docker dotnet gcloud gh git go helm kubectl npm pip pnpm podman "
    "poetry systemctl terraform uv yarn"
)
_OPTIONS_WITH_VALUE = word_set("-C -c -n --namespace --context --kubeconfig --profile --region --project")
_READERS = word_set(
    "[ basename cat cksum cmp column comm cut df diff dig dirname du echo egrep fgrep file free grep head "
    "hexdump id jq less ls lsof md5sum more netstat nl nproc nslookup od paste ping printenv printf ps pwd "
    "readlink realpath rev rg seq sha1sum sha256sum stat strings tac tail test tr tree true type uname "
    "uniq uptime view wc whereis which who whoami zcat zgrep"
)
_READING_SUBCOMMANDS = word_set(
    "blame describe diff freeze get grep history images inspect list log logs ls ls-files ps rev-parse show "
    "status top version view"
)
_WRITING_EXCEPTIONS = frozenset({"go get", "terraform get", "npm version", "yarn version", "poetry version"})
_WRITES_WHEN = {
    "awk": re.compile(r"system|>|\||inplace"),
    "curl": re.compile(r" (?:-[a-zA-Z]*[dFToOXK]|--(?:data|form|upload|output|request|json|remote|config))"),
    "find": re.compile(r" -(?:delete|exec|ok|fprint|fls)"),
    "sed": re.compile(r" -[a-zA-Z]*[if]|--in-place|(?<![a-zA-Z])[gp]?[we](?:['\"]| (?!['\"]))"),
    "sort": re.compile(r" -[a-zA-Z]*o|--output"),
}
_SED_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place")


class _Command(NamedTuple):
    program: str
    words: list[str]
    writes: bool


@memoised
def describe(script: str) -> tuple[str, bool]:
    """The script's main program (empty if it names none), and whether all of it plainly only reads."""
    hides_commands = len(script) > _LONGEST_COMMAND or "$(" in script or "`" in script or "…[cut" in script
    main, reads, prelude = None, not hides_commands, []
    for command in _commands(script[:_LONGEST_COMMAND]):
        reads = reads and _reads(command)
        if main is None and _prepares(command):
            prelude.append(command)
        elif main is None:
            main = command
        if main and not reads:
            break
    if main is None:
        if not prelude:
            return "", False
        main = next((command for command in prelude if command.writes), prelude[0])
    # A `cd` on its own moves a lasting shell; before a reader it only says where to read.
    return _name(main), reads and main.program != "cd"


def _commands(script: str) -> Iterator[_Command]:
    words: list[str] = []
    writes, position, heredoc = False, 0, ""
    for _ in range(_MOST_TOKENS):
        token = _TOKEN.match(script, position)
        if token is None:
            break
        position, kind = token.end(), token.lastgroup
        if kind == "plain":
            words += token[kind].split()
        elif kind == "word":
            words.append(token[kind])
        elif kind == "write":
            writes = True
        elif kind == "heredoc":
            heredoc = token[kind]
        elif kind in ("separator", "newline"):
            if command := _command(words, writes):
                yield command
            words, writes = [], False
            if heredoc and kind == "newline":
                position, heredoc = _after_heredoc(script, position, heredoc), ""
    else:
        writes = True  # The rest is unread, so it may do anything.
    if command := _command(words, writes):
        yield command


def _command(words: list[str], writes: bool) -> _Command | None:
    for index, word in enumerate(words):
        if word not in _WRAPPERS and not _BEFORE_PROGRAM.match(word):
            return _Command(word.strip("\"'").rpartition("/")[2], words[index:], writes)
    return _Command("", [], True) if writes else None


def _after_heredoc(script: str, position: int, delimiter: str) -> int:
    end = script.find(f"\n{delimiter}\n", position - 1)
    return len(script) if end < 0 else end + len(delimiter) + 2


def _prepares(command: _Command) -> bool:
    program = command.program
    return program in _PRELUDE or (program == "cat" and command.writes)


def _name(command: _Command) -> str:
    program, arguments = command.program, command.words[1:]
    if not _PROGRAM.fullmatch(program):
        return ""
    if versioned := _PYTHON.fullmatch(program):
        program = versioned[1]
    if (
        program == "python"
        and len(arguments) > 1
        and arguments[0] == "-m"
        and _PROGRAM.fullmatch(arguments[1])
    ):
        return f"python -m {arguments[1]}"
    if program == "sed" and any(_SED_IN_PLACE.match(word) for word in arguments):
        return "sed -i"
    if program in ("cat", "echo", "printf") and command.writes:
        return f"{program} >"
    if program in _HAS_SUBCOMMANDS and (subcommand := _subcommand(arguments)):
        return f"{program} {subcommand}"
    return program


def _subcommand(arguments: list[str]) -> str:
    for before, word in zip(("", *arguments), arguments, strict=False):
        if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE:
            return word if _SUBCOMMAND.fullmatch(word) else ""
    return ""


def _reads(command: _Command) -> bool:
    program = command.program
    # `./bin/test` is a project's own script, not the system's `test`.
    if command.writes or command.words[0].removeprefix("/usr").removeprefix("/bin/") != program:
        return False
    if program in _WRITES_WHEN:
        return not _WRITES_WHEN[program].search(" ".join(command.words))
    if program in _HAS_SUBCOMMANDS:
        subcommand = _subcommand(command.words[1:])
        return subcommand in _READING_SUBCOMMANDS and f"{program} {subcommand}" not in _WRITING_EXCEPTIONS
    return program in _READERS or program == "cd"
