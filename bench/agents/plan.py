"""Who plays what: the tasks, wordings, values and history of a session. None depends on the arm."""

from pathlib import Path
from random import Random

from bench.agents.records import Record, Seat, load
from bench.agents.tasks import TASKS
from bench.agents.tasks.task import Case, Task
from bench.agents.workplace import Workplace

# No stage has both goals of a near pair, or both sides of a change, since one would give the other away.
STAGES = {
    "before": ("known", "new", "neighbour", "changed"),
    "after": ("known", "new", "near", "changed"),
    "later": ("changed",),
}


class NoHistory(Exception):
    """A session needs runs that have not been recorded."""


def tasks_of(seat: Seat) -> list[Task]:
    tasks = [task for task in TASKS.values() if task.kind in STAGES[seat.stage]]
    Random(f"{seat.seed} {seat.stage} {seat.agent}").shuffle(tasks)
    return tasks


def wording(task: Task, seat: Seat) -> str:
    """Each task's wordings are shuffled. One half makes the history, and the other half comes after it."""
    wordings = Random(f"{seat.seed} {task.name}").sample(task.wordings, len(task.wordings))
    half = len(wordings) // 2
    ours = wordings[:half] if seat.stage == "before" else wordings[half:]
    return ours[(seat.agent + (seat.stage == "later")) % half]


def set_up(task: Task, seat: Seat) -> tuple[Workplace, Case, str]:
    """The workplace, which the caller closes, the case and its goal."""
    place = Workplace(changed=seat.stage != "before")
    case = task.build(place, Random(f"{seat.seed} {task.name} {seat.stage} {seat.agent}"))
    return place, case, wording(task, seat).format(**case.values)


def history_of(seat: Seat, history: Path, results: Path) -> list[Record]:
    """The runs that a session may learn from, oldest first."""
    if seat.arm == "nothing":
        return []
    runs = [
        run
        for path in sorted(history.glob("nothing-before-*.jsonl"))
        for run in _whole(path)
        if run.kind != "new"
    ]
    if not runs:
        raise NoHistory(f"{history} has no runs of the stage `before`; play it, or run `explore`")
    if other := {run.seat.seed for run in runs} - {seat.seed}:
        raise NoHistory(f"the history has the seed {min(other)}, not {seat.seed}, so wordings could repeat")
    if seat.stage == "later":
        path = Seat(seat.arm, "after", seat.agent).path(results)
        first = [run for run in load(path) if run.kind == "changed"]
        if len(first) < len(tasks_of(seat)):
            raise NoHistory(f"{path} lacks some changed tasks; finish the stage `after` first")
        runs += first
    return runs


def _whole(path: Path) -> list[Record]:
    """A play that is still growing would give each arm a different history."""
    runs, total = load(path), len(tasks_of(Seat("nothing", "before", 1)))
    if len(runs) < total:
        raise NoHistory(f"{path} has {len(runs)} of {total} tasks; finish that play, or move the file away")
    return runs
