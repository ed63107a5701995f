"""`contextloop rules`."""

import uuid
from pathlib import Path

import click

from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import print_json, say
from contextloop._cli.reading import loaded_client
from contextloop._cli.rules_file import Difference, read_rules
from contextloop._cli.writing import deliver, timeout_option
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.procedural.rules import describe_whole
from contextloop._wire.settings import Settings


@click.group()
def rules() -> None:
    """Keep the written rules in step with a file."""


@rules.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Print what would change, and change nothing.")
@timeout_option
@client_options
@json_option
def apply(file: Path, dry_run: bool, timeout: float, settings: Settings, as_json: bool) -> None:
    """Add, change and remove written rules until they match the YAML FILE.

    Only rules that came from a file of the same name are changed or removed. If one rule is invalid,
    nothing is sent.
    """
    wanted = read_rules(file)
    differences = wanted.differences(_stored(settings))
    if differences and not dry_run:
        events = [wanted.event(each) for each in differences]
        for event in events:
            event.id = uuid.uuid4().hex
        deliver(settings, *events, wait=True, timeout=timeout)
        if left := wanted.differences(_stored(settings)):
            raise click.ClickException(
                f"{len(left)} of the changes did not take effect, such as {left[0].change} {_line(left[0])}\n"
                "Either a tool has too many rules, or a worker or gateway is older than 0.2.0"
            )
    if as_json:
        changes = [{"change": each.change, "scope": each.scope, "rule": _line(each)} for each in differences]
        print_json({"rules": len(wanted.rules), "changes": changes, "applied": not dry_run})
        return
    for each in differences:
        say(f"{each.change:6} {_line(each)}")
    outcome = "would be made" if dry_run else "made"
    say(f"Rules in the file: {len(wanted.rules)}. Changes {outcome}: {len(differences)}.")


def _stored(settings: Settings) -> list[Playbook]:
    with loaded_client(settings, subjects=[]) as client:
        return client._transport.playbooks()


def _line(difference: Difference) -> str:
    rule, when = difference.rule, difference.rule.when
    name = when.tool or when.incident or when.signal
    error = f' on "{when.error}"' if when.error and not rule.action else ""
    return f"{name}{error}{f' in {difference.scope}' if difference.scope else ''}: {describe_whole(rule)}"
