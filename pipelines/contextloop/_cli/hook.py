"""`contextloop hook`. Claude Code waits for it at every tool call, and takes exit status 2 for a veto."""

import json
import socket
from typing import Any, get_args

import click

from contextloop._cli.hook_relay import TIMEOUT, Begun, finish, run_until
from contextloop._cli.options import client_options, share_option
from contextloop._cli.process_options import redact_option
from contextloop._client.connection import connect
from contextloop._client.reading import BUDGET
from contextloop._client.run import GuardMode
from contextloop._errors import ContextLoopError, Unavailable
from contextloop._events.types import Share
from contextloop._sources.claude_code import Hook, parse_hook
from contextloop._wire.settings import Settings
from contextloop.integrations._hook_replies import HookOptions, answer, is_idle, reads_context, subjects_read


class _NeverVetoes(click.Command):
    """Bad usage exits 1: with 2, a slip in the settings would block every tool call and prompt."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        try:
            return super().make_context(*arguments, **options)
        except click.UsageError as error:
            raise click.ClickException(error.format_message()) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise click.ClickException(error.format_message()) from None


@click.command(cls=_NeverVetoes)
@client_options
@click.option(
    "--guard",
    type=click.Choice(get_args(GuardMode)),
    default="warn",
    show_default=True,
    help="With `enforce`, a call that the guard blocks is denied.",
)
@click.option(
    "--budget", type=click.IntRange(1), default=BUDGET, show_default=True, help="Tokens of context."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=TIMEOUT,
    show_default=True,
    help="Seconds after which Claude Code goes on without an answer.",
)
@redact_option
@share_option
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="SHARE",
    help="The share of sessions that get no learned advice, for `contextloop impact` to compare with.",
)
@click.option(
    "--scope",
    metavar="NAME",
    help="Sessions learn from those of the same scope. [default: the repository's name]",
)
@click.option(
    "--about",
    metavar="SUBJECT",
    multiple=True,
    help="A subject that the session works on, and is told of. May be repeated.",
)
@click.option(
    "--goal",
    metavar="TEXT",
    help='Record this goal in place of the prompts, or with "" nothing. [default: the prompt]',
)
@click.pass_obj
def hook(
    begun: Begun | None,
    settings: Settings,
    guard: GuardMode,
    budget: int,
    timeout: float,
    redact: list[str],
    share: Share,
    holdout: float,
    scope: str | None,
    about: tuple[str, ...],
    goal: str | None,
) -> None:
    """Answer a Claude Code hook: its JSON on standard input, the reply on standard output.

    If Kafka or the gateway is away, it says so on standard error and exits 0, so the session goes on.
    It never exits 2.
    """
    begun = begun or Begun.read()
    options = HookOptions(
        guard, budget, scope=scope, about=about, is_local=True, holdout=holdout, id=begun.id, goal=goal
    )
    payload = parse_hook(begun.body)
    if not is_idle(payload, guard):
        run_until(begun.started, timeout, lambda: _reply(settings, payload, options, timeout, redact, share))
        finish()


def _reply(
    settings: Settings, payload: Hook, options: HookOptions, timeout: float, redact: list[str], share: Share
) -> None:
    try:
        _knock(settings, timeout)
        client = connect(
            **vars(settings),
            subjects=subjects_read(payload, options),
            share=share,
            redact=redact,
            timeout=timeout * 0.6 if reads_context(payload) else 0,
        )
        if reply := answer(client, payload, options):
            click.echo(json.dumps(reply))
        client.flush(timeout)
    except ContextLoopError as error:
        click.echo(f"contextloop: {error}", err=True)


def _knock(settings: Settings, timeout: float) -> None:
    """Kafka's client retries a refused connection for seconds, which would slow every step of a session."""
    if settings.uses_gateway:
        return
    brokers = settings.broker_list()
    for broker in brokers:
        host, _, port = broker.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout / (2 * len(brokers))).close()
            return
        except OSError:
            continue
    raise Unavailable(f"no broker answers at {settings.brokers}; this step is not recorded")
