"""`contextloop backtest`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from contextloop._advice.backtest import Backtest, Flagged, Report, timed
from contextloop._cli import output
from contextloop._cli.app_trial import AppTrial
from contextloop._cli.logs import Logs
from contextloop._cli.options import json_option, share_option
from contextloop._cli.process_options import app_option
from contextloop._cli.rules_file import read_rules
from contextloop._cli.spool import Spool
from contextloop._client.reading import BUDGET
from contextloop._events.text import clip
from contextloop._events.types import Share
from contextloop._record import Time

_PROBLEMS_SHOWN = 20
_TEMPLATE_CHARS = 70
_ADVICE_CHARS = 300


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=BUDGET,
    show_default=True,
    metavar="TOKENS",
    help="The budget of the contexts that are measured.",
)
@click.option(
    "--rules",
    "rules_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Try the written rules of this YAML file, as if they had stood from the start.",
)
@app_option
@share_option
@json_option
# Every command takes these two, so that one wrapper script fits all.
@click.option("--brokers", hidden=True, expose_value=False)
@click.option("--namespace", hidden=True, expose_value=False)
def backtest(
    files: Sequence[str], budget: int, rules_path: Path | None, app: Path | None, share: Share, as_json: bool
) -> None:
    """Replay logs, with no broker, and report what advice and the guard would have done.

    FILE is whatever `contextloop import` reads; - is standard input. Each prediction is made before its
    answer is learned. What cannot be read is named and left out, and the exit status is then 1.
    """
    trial, written = AppTrial(app), read_rules(rules_path) if rules_path else None
    logs = Logs(files, share=share, problems_shown=_PROBLEMS_SHOWN)
    with output.progress("Reading", logs.size()) as advance:
        events = Spool(timed(logs.events(advance)))
    replay = Backtest(budget, trial.pipeline)
    for event in map(written.event, written.differences([])) if written else ():
        replay.pipeline.apply(event, Time(0))
    with closing(events), output.progress("Replaying", events.count) as advance:
        for time, event in events:
            replay.take(time, event)
            advance(1)
    report = replay.report()
    if as_json:
        output.print_json(asdict(report) | trial.report(events.end or 0))
    elif report.calls:
        _print(report)
    else:
        output.say(f"{report.events:,} events and no tool calls: there is nothing to judge.")
    if not as_json:
        trial.print(events.end or 0)
    logs.finish()


def _print(report: Report) -> None:
    output.say(f"{report.runs:,} runs, {report.calls:,} tool calls, {report.failures:,} failed\n")
    _print_savings(report)
    _print_guard(report)
    steps = report.first_steps
    output.say(
        f"\nPlaybooks had advice for {steps.predicted:,} of {steps.fixes:,} fixes.\n"
        f"Their first step was right {steps.right:,} times ({_share(steps.right, steps.predicted)}); "
        f"the by-tool baseline's, {steps.baseline_right:,} ({_share(steps.baseline_right, steps.predicted)})."
    )
    sizes = report.sizes
    output.say(
        f"A run's context averaged {sizes.context_tokens / report.runs:,.0f} tokens "
        f"(budget {sizes.budget:,}); its transcript of calls, {sizes.transcript_tokens / report.runs:,.0f}."
    )
    if report.playbooks:
        output.say()
        rows = [
            (f"{each.failures:,}", each.operation, clip(each.template, _TEMPLATE_CHARS), each.advice or "-")
            for each in report.playbooks
        ]
        output.print_table(["failures", "operation", "error", "playbook"], rows, right=["failures"])


def _print_savings(report: Report) -> None:
    savings = report.savings
    output.say(
        f"Earlier runs had already paid for {savings.failures:,} of the failures "
        f"({_share(savings.failures, report.failures)}) and for {savings.look_ups:,} look-ups."
    )
    if savings.examples_shown:
        output.say(
            f"{savings.examples_shown:,} tasks would have begun with a worked example, "
            f"and {savings.examples_right:,} of them ended by doing as it did."
        )
    if savings.top:
        output.say()
        rows = [
            (f"{each.failures:,}", f"{each.look_ups:,}", clip(each.advice, _ADVICE_CHARS))
            for each in savings.top
        ]
        output.print_table(["failures", "look-ups", "advice"], rows, right=["failures", "look-ups"])
    output.say()


def _print_guard(report: Report) -> None:
    def row(name: str, flagged: Flagged) -> list[str]:
        counts = (f"{count:,}" for count in (flagged.calls, flagged.failed, flagged.succeeded))
        return [name, *counts, _share(flagged.failed, flagged.calls), _share(flagged.failed, report.failures)]

    blocked, warned = report.blocked, report.warned
    rows = []
    for action, name, total in (("block", "blocked", blocked), ("warn", "warned", warned)):
        rows.append(row(name, total))
        for rule, flagged in sorted(report.rules.items()):
            if rule.startswith(action):
                rows.append(row("  " + rule.partition(": ")[2], flagged))
    either = Flagged(
        blocked.calls + warned.calls, blocked.failed + warned.failed, blocked.succeeded + warned.succeeded
    )
    headings = ["guard", "calls", "failed", "succeeded", "precision", "of all failures"]
    output.print_table(headings, [*rows, row("blocked or warned", either)], right=headings[1:])


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
