"""Ranking fixes: by a lower confidence bound, with old evidence fading."""

import math
from collections.abc import Iterable
from typing import Protocol

from contextloop._events.text import to_json
from contextloop._memory.keys import digest
from contextloop._memory.procedural import usages
from contextloop._memory.procedural.caps import FIXES_PER_PLAYBOOK, TALLIES
from contextloop._memory.procedural.records import Attempt, Fix, Playbook, Step, Tally

FADE = 0.99
"""What each new attempt leaves of the evidence before it, which halves in 69 attempts."""
_Z = 1.96  # The lower end of a 95% interval.


class Counted(Protocol):
    """A fix, in any of the forms in which it is shown."""

    @property
    def successes(self) -> int: ...
    @property
    def tries(self) -> int: ...
    @property
    def partial(self) -> bool: ...


def learn(playbook: Playbook, attempts: Iterable[Attempt]) -> None:
    """Add the attempts, oldest first, and rank the fixes again."""
    fixes = playbook.fixes
    if len(fixes) == FIXES_PER_PLAYBOOK and not playbook.attempts:
        # Release 0.1.0 filled this playbook, and kept nothing of the fixes that it dropped.
        playbook.lost_counts = True
        for fix in fixes:
            fix.partial = True
    for attempt in attempts:
        playbook.attempts += 1
        for fix in fixes:
            _fade(fix)
        tried = next((fix for fix in fixes if fix.steps == attempt.steps), None)
        if tried is None:
            tried = _new_or_returning(playbook, attempt)
            if len(fixes) == FIXES_PER_PLAYBOOK:
                drop(playbook, min(fixes, key=lambda fix: (fix.faded_successes, fix.faded_tries)))
            fixes.append(tried)
        tried.updated = max(tried.updated, attempt.time)
        tried.tries += 1
        tried.successes += attempt.ok
        tried.misses = 0 if attempt.ok else tried.misses + 1
        tried.faded_tries += 1
        tried.faded_successes += attempt.ok
        tried.faded_abridged += attempt.abridged
        usages.note(tried, attempt)
    rank(fixes)


def drop(playbook: Playbook, fix: Fix) -> None:
    """Take a fix out of the playbook, and keep its counts."""
    playbook.fixes.remove(fix)
    faded = [fix.faded_tries, fix.faded_successes, fix.faded_abridged]
    tally = Tally(
        _identity(fix.steps), playbook.attempts, fix.tries, fix.successes, fix.misses, faded, fix.partial
    )
    playbook.tallies.append(tally)
    if len(playbook.tallies) > TALLIES:
        playbook.tallies.remove(min(playbook.tallies, key=lambda tally: tally.tries))
        playbook.lost_counts = True


def _new_or_returning(playbook: Playbook, attempt: Attempt) -> Fix:
    fix, identity = Fix(attempt.steps, attempt.time, partial=playbook.lost_counts), _identity(attempt.steps)
    if tally := next((each for each in playbook.tallies if each.steps == identity), None):
        playbook.tallies.remove(tally)
        fix.tries, fix.successes, fix.misses = tally.tries, tally.successes, tally.misses
        left = FADE ** (playbook.attempts - tally.dropped_at)
        fix.faded_tries, fix.faded_successes, fix.faded_abridged = (count * left for count in tally.faded)
        fix.partial = tally.partial
    return fix


def _identity(steps: list[Step]) -> bytes:
    return digest(*(to_json([step.tool, step.operation, step.role, step.changed]) for step in steps))


def rank(fixes: list[Fix]) -> None:
    for fix in fixes:
        fix.score = lower_bound(fix.faded_successes, fix.faded_tries)
    fixes.sort(key=lambda fix: (-fix.score, -fix.successes, -fix.tries))


def name_of(steps: list[Step]) -> bytes:
    return digest(*(f"{step.operation} {step.role}" for step in steps))


def _fade(fix: Fix) -> None:
    fix.faded_tries *= FADE
    fix.faded_successes *= FADE
    fix.faded_abridged *= FADE
    for usage in fix.usages:
        usage.faded_successes *= FADE


def lower_bound(successes: float, tries: float) -> float:
    """Wilson's lower bound on the rate of success."""
    if successes <= 0:
        return 0.0
    spread = _Z * math.sqrt(max(0.0, successes * (tries - successes) / tries) + _Z**2 / 4)
    return (successes + _Z**2 / 2 - spread) / (tries + _Z**2)


def describe_fixes(fixes: list[Fix]) -> str:
    """Such as `rollback 14/16, nothing 3/20`."""
    return ", ".join(f"{describe_actions(fix)} {describe_counts(fix)}" for fix in fixes)


def describe_counts(fix: Counted) -> str:
    """Such as `3/4`, or `3/4 lately` if earlier tries may be missing."""
    return f"{fix.successes}/{fix.tries}" + " lately" * fix.partial


def describe_actions(fix: Fix) -> str:
    """An incident's fix in words. An error's fix has more to say: see `errors.describe_fix`."""
    return " then ".join(step.operation for step in fix.steps) or "nothing"
