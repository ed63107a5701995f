"""`make chaos`."""

import math
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import click

from tests.chaos.campaign import Campaign
from tests.chaos.faults import FAULTS

_EXAMPLES = 3


@click.command(context_settings={"show_default": True})
@click.option("--seed", "seeds", multiple=True, type=int, default=[1], help="Repeat it for several runs.")
@click.option("--faults", default=40, type=click.IntRange(1), help="For each seed.")
@click.option("--events", default=200_000, type=click.IntRange(0), help="At least this many for each seed.")
@click.option("--minutes", default=math.inf, help="End a seed's faults and events early, after this long.")
@click.option("--brokers", default=1, type=click.Choice(list(FAULTS)))
@click.option("--only", multiple=True, type=click.Choice(list(FAULTS[3])), help="Just this kind; repeatable.")
@click.option("--fencing/--no-fencing", default=True, help="Without it, the oracle should find damage.")
@click.option(
    "--release",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A checkout of an earlier release. Every other fault rolls the workers from it, or back to it.",
)
def main(seeds, faults, events, minutes, brokers, only, fencing, release):
    """Injure real workers and brokers under load, then check the context. Exits with 1 if it is wrong."""
    if not set(only) <= FAULTS[brokers].keys():
        raise click.UsageError("to kill two brokers, pass --brokers 3")
    if release and "poison" in only:
        raise click.UsageError("an earlier release does not survive poison; leave out --release")
    for seed in seeds:
        directory = Path(tempfile.mkdtemp(prefix="contextloop-chaos-"))
        click.echo(f"seed {seed}, brokers {brokers}; logs and disks stay in {directory} unless it passes")
        with closing(Campaign(directory, seed, brokers, fencing, click.echo, release)) as campaign:
            report = campaign.run(faults, events, only, minutes * 60)
        _show(report)
        if report.findings or report.crashes:
            raise click.ClickException(f"seed {seed} failed")
        shutil.rmtree(directory)
        click.echo(f"seed {seed} passed")


def _show(report):
    click.echo(
        f"{report.landed.total()} faults, {report.events:,} events, {report.subjects:,} subjects, "
        f"{report.records:,} committed records"
    )
    for words, count in report.exits.most_common():
        click.echo(f"exits: {count} x {words}")
    for name, found in vars(report.findings).items():
        click.echo(f"{name}: {len(found)}")
        for line in found[:_EXAMPLES]:
            click.echo(f"  {line}")


if __name__ == "__main__":
    main()
