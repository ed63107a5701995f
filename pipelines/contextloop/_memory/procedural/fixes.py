"""Ranking fixes: by a lower confidence bound, with old evidence fading."""

import math
from collections.abc import Iterable

from contextloop._memory.keys import digest
from contextloop._memory.procedural import usages
from contextloop._memory.procedural.caps import FIXES_PER_PLAYBOOK
from contextloop._memory.procedural.records import Attempt, Fix, Playbook, Step

FADE = 0.99
"""What each new attempt leaves of the evidence before it, which halves in 69 attempts."""
_Z = 1.96  # The lower end of a 95% interval.


def learn(playbook: Playbook, attempts: Iterable[Attempt]) -> None:
    """Add the attempts, oldest first, and rank the fixes again."""
    fixes = playbook.fixes
    for attempt in attempts:
        for fix in fixes:
            _fade(fix)
        tried = next((fix for fix in fixes if fix.steps == attempt.steps), None)
        if tried is None:
            if len(fixes) == FIXES_PER_PLAYBOOK:
                fixes.remove(min(fixes, key=lambda fix: (fix.faded_successes, fix.faded_tries)))
            fixes.append(tried := Fix(attempt.steps, attempt.time))
        tried.updated = max(tried.updated, attempt.time)
        tried.tries += 1
        tried.successes += attempt.ok
        tried.misses = 0 if attempt.ok else tried.misses + 1
        tried.faded_tries += 1
        tried.faded_successes += attempt.ok
        tried.faded_abridged += attempt.abridged
        usages.note(tried, attempt)
    rank(fixes)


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
    return ", ".join(f"{describe_actions(fix)} {fix.successes}/{fix.tries}" for fix in fixes)


def describe_actions(fix: Fix) -> str:
    """An incident's fix in words. An error's fix has more to say: see `errors.describe_fix`."""
    return " then ".join(step.operation for step in fix.steps) or "nothing"
