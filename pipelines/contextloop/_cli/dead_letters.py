"""`contextloop dead-letters`."""

import collections
from collections.abc import Iterable, Sequence

import click

from contextloop._cli import output
from contextloop._cli.options import json_option, kafka_options
from contextloop._events.times import format_time
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.dead_letters import DeadLetters, Outcome
from contextloop._wire.records import DeadLetter
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore

_TABLE_ROWS = 100


@click.command()
@click.argument("origins", metavar="[ORIGIN]...", nargs=-1)
@click.option("--resend", is_flag=True, help="Send them again, once the cause is repaired.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List only the newest N. [default: {_TABLE_ROWS}, or all with --json]",
)
@json_option
@kafka_options
def dead_letters(
    origins: tuple[str, ...], resend: bool, limit: int | None, as_json: bool, settings: Settings
) -> None:
    """List the records that were refused, or send them again.

    An ORIGIN, such as contextloop.events/3/1042, picks one; with none, all are meant. One that has been
    sent again leaves the list, and comes back under a new origin if it is refused again. With --json,
    the original key, value and headers are included in base64.
    """
    if resend and limit:
        raise click.UsageError("--limit is for listing; name the origins to send only some")
    with SchemaStore(settings) as store:
        letters = DeadLetters(TopicAdmin(settings), store)
        if resend:
            outcomes = letters.resend(origins)
            _print_outcomes(outcomes, as_json)
            found = {outcome.origin for outcome in outcomes}
        else:
            found = _print_letters(letters.waiting(origins), limit, as_json)
    if unknown := [origin for origin in origins if origin not in found]:
        raise click.ClickException(
            f"no dead letter is waiting from {', '.join(unknown)}; `contextloop dead-letters` lists them"
        )
    if resend and any(outcome.refusal for outcome in outcomes):
        raise SystemExit(1)


def _print_letters(letters: Iterable[DeadLetter], limit: int | None, as_json: bool) -> set[str]:
    """Returns the origins of all the letters, shown or not."""
    origins = set()
    newest: collections.deque[DeadLetter] = collections.deque(
        maxlen=limit or (None if as_json else _TABLE_ROWS)
    )
    for letter in letters:
        origins.add(letter.origin)
        newest.append(letter)
    if as_json:
        output.print_json([_as_json(letter) for letter in newest])
    elif newest:
        rows = [(each.origin, format_time(each.time), len(each.value or b""), each.reason) for each in newest]
        output.print_table(["origin", "time", "bytes", "reason"], rows, right=["bytes"])
    else:
        output.say("No dead letters.")
    if len(origins) > len(newest):
        output.note(f"These are the newest {len(newest):,} of {len(origins):,}; --limit shows more.")
    return origins


def _as_json(letter: DeadLetter) -> dict[str, object]:
    fields = ("origin", "topic", "partition", "offset", "reason", "key", "value", "headers", "cut")
    return {name: getattr(letter, name) for name in fields} | {"time": format_time(letter.time)}


def _print_outcomes(outcomes: Sequence[Outcome], as_json: bool) -> None:
    if as_json:
        output.print_json([{"resent": not each.refusal, **each._asdict()} for each in outcomes])
        return
    for origin, refusal in outcomes:
        if refusal:
            output.note(f"{origin} was not sent: {refusal}")
    output.say(f"Sent {sum(not each.refusal for each in outcomes):,} of {len(outcomes):,} again.")
