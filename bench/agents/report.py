"""The figures for each kind of task and arm, with 95% intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean

from bench.agents.records import SCRIPTED, Record
from contextloop._memory.context.tokens import estimate

Measure = Callable[[Record], float]
ByTask = dict[str, list[float]]

_ROWS = ("known", "no history", "near", "changed", "changed, later")
_ARMS = ("nothing", "contextloop", "transcript")
_HEAD = (
    *("Tasks", "Arm", "Runs", "Success", "Calls a task", "Against nothing"),
    *("Failed calls", "Tokens told", "Of them, with the goal"),
)
_DRAWS = 2000
_Z = 1.96


def report(runs: Sequence[Record]) -> str:
    """A Markdown table."""
    groups: dict[tuple[str | None, str], list[Record]] = defaultdict(list)
    for run in runs:
        groups[_row(run), run.seat.arm].append(run)
    rows = [_HEAD, ("---",) * len(_HEAD)]
    for row in _ROWS:
        # With nothing told, a later run is no different from a first one.
        baseline = groups[row.removesuffix(", later"), "nothing"]
        rows += [(row, arm, *_cells(groups[row, arm], baseline)) for arm in _ARMS if groups[row, arm]]
    models = ", ".join(sorted({run.seat.model for run in runs if _row(run)})) or "none"
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in rows), "", f"Models: {models}."])


def wilson(successes: int, runs: int) -> tuple[float, float]:
    middle = (successes + _Z**2 / 2) / (runs + _Z**2)
    reach = _Z * math.sqrt(successes * (runs - successes) / runs + _Z**2 / 4) / (runs + _Z**2)
    return max(0, middle - reach), min(1, middle + reach)


def _row(run: Record) -> str | None:
    """None for a script's run, which is only history.

    To an agent that is told nothing, a near goal is as hard as its neighbour, and a trap is as hard before
    its change as after. So the plays that make the history are the baseline of every row.
    """
    if run.seat.model == SCRIPTED:
        return None
    if run.kind == "changed":
        return "changed, later" if run.seat.stage == "later" else "changed"
    return {"known": "known", "new": "no history", "near": "near", "neighbour": "near"}[run.kind]


def _cells(runs: list[Record], baseline: list[Record]) -> list[str]:
    successes = sum(run.success for run in runs)
    low, high = wilson(successes, len(runs))
    calls = _by_task(runs, lambda run: len(run.calls))
    against = _by_task(baseline, lambda run: len(run.calls))
    return [
        f"{len(runs)} of {len(calls)} tasks",
        f"{successes / len(runs):.0%} ({low:.0%} to {high:.0%})",
        _mean(calls, 2),
        "" if runs[0].seat.arm == "nothing" else _ratio(calls, against),
        _mean(_by_task(runs, lambda run: sum(not call.ok for call in run.calls)), 2),
        _mean(_by_task(runs, lambda run: estimate(run.all_told)), 0),
        _mean(_by_task(runs, lambda run: estimate(run.told)), 0),
    ]


def _by_task(runs: list[Record], measure: Measure) -> ByTask:
    values = defaultdict(list)
    for run in runs:
        values[run.pair or run.task].append(measure(run))
    return values


def _mean(values: ByTask, digits: int) -> str:
    return _bootstrap([values], lambda mean: mean, digits)


def _ratio(values: ByTask, baseline: ByTask) -> str:
    """The two sides are compared on the tasks that both have played."""
    shared = {task: values[task] for task in values if task in baseline}
    if not any(any(baseline[task]) for task in shared):
        return ""
    return _bootstrap([shared, baseline], lambda ours, theirs: ours / theirs if theirs else math.inf, 2)


def _bootstrap(sides: list[ByTask], figure: Callable[..., float], digits: int) -> str:
    """Runs of one task are alike, so each draw takes tasks first, and then runs of those tasks."""
    draw, tasks = Random(0), sorted(sides[0])

    def of(chosen: list[str], sample: Callable[[list[float]], list[float]]) -> float:
        return figure(*(fmean([fmean(sample(side[task])) for task in chosen]) for side in sides))

    def resample(values: list) -> list:
        return draw.choices(values, k=len(values))

    figures = sorted(of(resample(tasks), resample) for _ in range(_DRAWS))
    low, high = figures[_DRAWS // 40], figures[-1 - _DRAWS // 40]
    return f"{of(tasks, list):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
