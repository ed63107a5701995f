"""Runs in a chosen arm of a holdout, and an agent that does better when it is advised."""

import itertools

from contextloop._memory.episodic.arms import draw

BAD_DUE = "due must be DD.MM.YYYY"


def ids(held_out, prefix="", holdout=0.5):
    """Without end, the ids of runs that fall in this arm."""
    names = (f"{prefix}{number}" for number in itertools.count())
    return (name for name in names if draw(f"run/{name}", holdout, None).held_out == held_out)


def bill(run, advised=None):
    """Send an invoice, with a wrong date first unless the context shows the right one."""
    if not ("10.03.2027" in run.context().text if advised is None else advised):
        run.record("invoice", {"due": "2027-03-10"}, ok=False, error=BAD_DUE)
    run.record("invoice", {"due": "10.03.2027"}, ok=True)
