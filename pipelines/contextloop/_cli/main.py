"""The list of commands. A command's module is imported only to run it, so `--help` needs no extra."""

import importlib
import keyword
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from contextloop._errors import ContextLoopError

INTERRUPTED = 130


class _Listing(NamedTuple):
    section: str
    summary: str
    extra: str = ""


_COMMANDS = {
    "dev": _Listing("Run", "Run Kafka, both loops and the gateway on this machine.", "local"),
    "worker": _Listing("Run", "Run the fast loop, the slow loop or both.", "worker"),
    "serve": _Listing("Run", "Run the gateway: HTTP, WebSocket, MCP and the console.", "gateway"),
    "bridge": _Listing("Run", "Turn Kafka topics and Redis streams into events.", "bridge"),
    "mcp": _Listing("Run", "Serve context to an MCP client over standard input and output.", "gateway"),
    "emit": _Listing("Events in", "Send one event."),
    "import": _Listing("Events in", "Load events, transcripts or traces from files."),
    "hook": _Listing("Events in", "Answer a Claude Code hook."),
    "context": _Listing("Context out", "Print what an agent would be told about a subject."),
    "stats": _Listing("Context out", "Print a subject's statistics."),
    "watch": _Listing("Context out", "Print context as it changes."),
    "tools": _Listing("Context out", "List the tools, with their health and failures."),
    "playbooks": _Listing("Context out", "List what has fixed each error and incident."),
    "why": _Listing("Context out", "Show what an agent was told, what it did and what came of it."),
    "guard": _Listing("Context out", "List the guard's warnings and blocks, and what happened next."),
    "impact": _Listing("Context out", "Compare the runs that were advised with those held out."),
    "backtest": _Listing("Context out", "Replay logs, with no broker, through the guard and playbooks."),
    "rules": _Listing("Operate", "Keep the written rules in step with a file."),
    "advice": _Listing("Operate", "List learned advice, and approve, pin or retire it."),
    "topics": _Listing("Operate", "Create and verify the topics."),
    "doctor": _Listing("Operate", "Check brokers, topics, lag and freshness."),
    "dead-letters": _Listing("Operate", "List the records that were refused, or send them again."),
    "forget": _Listing("Operate", "Erase a subject and all that it owns."),
}


@contextmanager
def _needing_extra(name: str) -> Iterator[None]:
    """Turn a missing dependency of this command into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        extra = _COMMANDS[name].extra if name in _COMMANDS else ""
        if not extra or (error.name or "").partition(".")[0] == "contextloop":
            raise
        raise click.ClickException(
            f"`contextloop {name}` needs the `{extra}` extra ({error.name} is missing). "
            f"Install it with: pip install 'contextloop[{extra}]'"
        ) from None


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            import difflib

            close = difflib.get_close_matches(cmd_name, _COMMANDS, n=1)
            if close and not ctx.resilient_parsing:
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
            return None
        name = cmd_name.replace("-", "_") + ("_" if keyword.iskeyword(cmd_name) else "")
        with _needing_extra(cmd_name):
            command: click.Command = getattr(importlib.import_module(f"contextloop._cli.{name}"), name)
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, listing in _COMMANDS.items():
            sections.setdefault(listing.section, []).append((name.ljust(width), listing.summary))
        for section, rows in sections.items():
            with formatter.section(section):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError:
            with _needing_extra(ctx.invoked_subcommand or ""):
                raise
        except ContextLoopError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="contextloop")
def main() -> None:
    """Live context for AI agents, from a Kafka stream-processing pipeline.

    Start with `contextloop dev`. Exit status 0 is success, 1 a failure and 2 bad usage.
    """
