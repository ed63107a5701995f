"""A scripted player, which makes a history where there is no strong model. It is no measure of anything."""

from pathlib import Path

from bench.agents.plan import tasks_of
from bench.agents.records import SCRIPTED, Record, Seat, load, save
from bench.agents.session import Attempt


def explore(attempt: Attempt) -> Record:
    """Fall into the trap, look it up and do the job."""
    case = attempt.case
    for step in [case.naive, *(step for step in case.look if step not in case.solve), *case.solve]:
        call = attempt.call(*step)
    return attempt.finish("done" if case.done else call.output.splitlines()[-1].split()[0])


def make_history(folder: Path, agents: int, seed: int) -> None:
    for agent in range(1, agents + 1):
        seat = Seat("nothing", "before", agent, seed, SCRIPTED)
        played = {run.task for run in load(seat.path(folder))}
        for task in tasks_of(seat):
            if task.name not in played:
                save(explore(Attempt(task, seat, [])), folder)
