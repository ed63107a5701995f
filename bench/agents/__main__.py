"""`python -m bench.agents`: serve the tasks, play them and report on them."""

import contextlib
import itertools
import signal
from pathlib import Path

import click
import httpx

from bench.agents import driver, explorer, records
from bench.agents.arms import ARMS
from bench.agents.interface import playing
from bench.agents.plan import STAGES, NoHistory
from bench.agents.report import report as table
from bench.agents.session import Session

FOLDER = click.Path(file_okay=False, path_type=Path)
agents_option = click.option("--agents", default=3, show_default=True, type=click.IntRange(1))
seed_option = click.option("--seed", default=0, show_default=True, help="Draws the values and wordings.")


@click.group()
def main() -> None:
    """Measure whether what an agent is told saves it work."""


@main.command()
@click.argument("results", type=FOLDER)
@click.option("--arm", required=True, type=click.Choice(list(ARMS)))
@click.option("--stage", type=click.Choice(list(STAGES)), help="[default: before for nothing, or else after]")
@click.option("--model", required=True, help="The name of the model that plays, for the report.")
@click.option("--port", default=8700, show_default=True, type=click.IntRange(0, 65535))
@click.option("--history", type=FOLDER, help="Where the stage `before` was saved.  [default: RESULTS]")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(STAGES["after"]), help="Play only these.")
@agents_option
@seed_option
def serve(results, arm, stage, model, port, history, kinds, agents, seed) -> None:
    """Serve a session for each agent, and save its runs in RESULTS."""
    stage = stage or ("before" if arm == "nothing" else "after")
    if stage == "before" and arm != "nothing":
        raise click.UsageError("the stage `before` makes the history, so its arm is `nothing`")
    seats = [records.Seat(arm, stage, agent, seed, model) for agent in range(1, agents + 1)]
    try:
        sessions = {seat.agent: Session(seat, results, history or results, kinds) for seat in seats}
    except NoHistory as error:
        raise click.ClickException(str(error)) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), playing(sessions, port) as address:
        click.echo("\n".join(f"{address}/{agent}" for agent in sessions))
        signal.pause()


@main.command()
@click.argument("results", type=FOLDER)
@agents_option
@seed_option
def explore(results, agents, seed) -> None:
    """Make a history in RESULTS with a script, in place of a model."""
    explorer.make_history(results, agents, seed)


@main.command()
@click.argument("session")
@click.option("--endpoint", required=True, help="An OpenAI-compatible base URL, such as http://HOST/v1.")
@click.option("--model", required=True)
@click.option("--key", envvar="BENCH_API_KEY", show_envvar=True, help="The endpoint's API key.")
@click.option("--tasks", type=click.IntRange(1), help="Stop after this many.")
@click.option("--max-tokens", default=1024, show_default=True, help="For each of the model's replies.")
def drive(session, endpoint, model, key, tasks, max_tokens) -> None:
    """Let a model play SESSION, an address that `serve` printed."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx.Client(base_url=endpoint, headers=headers, timeout=600) as chat:
            played = driver.drive(session.rstrip("/"), chat, model, max_tokens)
            for goal, answer in itertools.islice(played, tasks):
                click.echo(f"{goal} -> {answer!r}")
    except httpx.HTTPStatusError as error:
        raise click.ClickException(f"{error.request.url} answered: {error.response.text}") from None
    except httpx.RequestError as error:
        raise click.ClickException(f"cannot reach {error.request.url}: {error}") from None


@main.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(True, file_okay=False, path_type=Path))
def report(results) -> None:
    """Print the figures of the runs in these folders."""
    click.echo(table(records.load(*(path for folder in results for path in sorted(folder.glob("*.jsonl"))))))


if __name__ == "__main__":
    main()
