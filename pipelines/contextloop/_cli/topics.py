"""`contextloop topics`."""

from pathlib import Path

import click

from contextloop._cli import output
from contextloop._cli.options import json_option, kafka_options
from contextloop._cli.process_options import app_option
from contextloop._wire.admin import DEFAULT_PARTITIONS, TopicAdmin
from contextloop._wire.catalog import publish_schemas
from contextloop._wire.settings import Settings
from contextloop._wire.topics import CONFIGS, Topic
from contextloop.pipeline._loading import load


@click.command()
@click.option(
    "--partitions",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="The most workers that a loop can use. It cannot change later. "
    f"[default: {DEFAULT_PARTITIONS}, or that of the existing topics]",
)
@click.option(
    "--replicas",
    type=click.IntRange(1, 32),
    metavar="N",
    help="The replication factor of new topics. [default: 3, or as many as there are brokers]",
)
@click.option("--check", is_flag=True, help="Only verify; change nothing.")
@click.option("--mend", "repair", is_flag=True, help="Also put back the topic settings that differ.")
@app_option
@json_option
@kafka_options
def topics(
    partitions: int | None,
    replicas: int | None,
    check: bool,
    repair: bool,
    app: Path | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Create the missing topics, publish the schemas, and verify all of them.

    It is safe to run again, and after each upgrade. A setting that differs is a warning, unless the loops
    would lose data by it: then the exit status is 1. An app needs no topics of its own, so --app only
    checks the file, before any worker is given it.
    """
    if check and repair:
        raise click.UsageError("--check changes nothing, so it cannot go with --mend")
    if app:
        load(app)
    admin = TopicAdmin(settings)
    created = [] if check else admin.create(partitions, replicas)
    if repair:
        admin.repair()
    if not check:
        publish_schemas(settings)

    states, problems = admin.describe(), admin.problems()
    rows = []
    for topic in Topic:
        state = states.get(topic)
        own = [problem for problem in problems if problem.topic == settings.name(topic)]
        faults = ["failed" if problem.fatal else "warning" for problem in own]
        rows.append(
            {
                "topic": settings.name(topic),
                "partitions": state.partitions if state else 0,
                "replicas": state.replicas if state else 0,
                "cleanup": CONFIGS[topic]["cleanup.policy"],
                "status": min(faults, default="created" if topic in created else "ok"),
                "problems": [str(problem) for problem in own],
            }
        )
    if as_json:
        output.print_json(rows)
    else:
        headings = ["topic", "partitions", "replicas", "cleanup", "status"]
        table = [[row[heading] for heading in headings] for row in rows]
        output.print_table(headings, table, right=["partitions", "replicas"])
        for problem in problems:
            output.note(problem)
    if any(problem.fatal for problem in problems):
        raise SystemExit(1)
