"""The playbook of an error class: learning it, telling it, and replaying it."""

from collections.abc import Mapping
from typing import Any

from contextloop._events.text import as_text, from_json
from contextloop._memory import calls
from contextloop._memory.procedural import usages
from contextloop._memory.procedural.fixes import FADE, learn
from contextloop._memory.procedural.records import Argument, ErrorDelta, Fix, Playbook

TRANSIENT = 0.25
"""Retries of a class tend to work when this share of the runs that began retrying got through."""
PROVEN = 0.4
"""The score that a fix needs to be replayed: three successes in three tries reach it."""
_RUNNER_UP = 0.5  # Of the best fix's score.


def merge(playbook: Playbook, delta: ErrorDelta) -> None:
    playbook.name, playbook.template = delta.operation, delta.template
    playbook.occurrences += delta.failures
    for retry in delta.retries:
        if retry.first:
            playbook.faded_retries = playbook.faded_retries * FADE + 1
            playbook.faded_retry_successes *= FADE
        playbook.faded_retry_successes += retry.ok
    if delta.attempts:
        learn(playbook, delta.attempts)
    advice = advise(playbook) or "no fix seen yet"
    playbook.summary = f'{playbook.name} failed {playbook.occurrences}x with "{playbook.template}"; {advice}.'


def retries_work(playbook: Playbook) -> bool:
    """Whether repeating the call with nothing changed tends to work in the end, as polling does."""
    return playbook.faded_retry_successes > TRANSIENT * playbook.faded_retries


def best_fix(playbook: Playbook) -> Fix | None:
    return playbook.fixes[0] if playbook.fixes and playbook.fixes[0].successes else None


def advise(playbook: Playbook) -> str | None:
    """What fixed the error before, with the evidence, or None if nothing has."""
    best = best_fix(playbook)
    if best is None:
        return None
    shown = [fix for fix in playbook.fixes[:2] if fix.score >= _RUNNER_UP * best.score]
    return "fixed by " + ", or ".join(f"{describe_fix(fix)} {fix.successes}/{fix.tries}" for fix in shown)


def describe_fix(fix: Fix) -> str:
    """Such as `bash(pip install pytest) then retry`, `change size` or `search_archive instead`."""
    steps = " then ".join(_describe_step(fix, index) for index in range(len(fix.steps)))
    if not steps:
        return "doing nothing"
    return f"{steps} instead" if fix.steps[-1].role == "call" else steps


def replay(
    playbook: Playbook, failed_arguments: Mapping[str, Any]
) -> list[tuple[str, dict[str, Any]]] | None:
    """The tools and arguments of the best proven fix that needs no model, or None if there is none.

    The last call takes the failed one's place: it is that call again, that call changed, or another tool.
    """
    for fix in playbook.fixes:
        whole = fix.faded_abridged <= (1 - usages.USUAL) * fix.faded_successes
        if fix.score >= PROVEN and fix.steps and whole and (steps := _fill_in(fix, failed_arguments)):
            return steps
    return None


def _fill_in(fix: Fix, failed: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]] | None:
    steps = []
    for index, step in enumerate(fix.steps):
        if step.role == "retry":
            steps.append((step.tool, dict(failed)))
            continue
        usual = usages.usual(fix, index)
        if usual is None or any(each.copy_of is not None and each.copy_of not in failed for each in usual):
            return None
        steps.append((step.tool, {each.name: _value(each, failed) for each in usual}))
    return steps


def _value(argument: Argument, failed: Mapping[str, Any]) -> Any:
    return from_json(argument.value or "null") if argument.copy_of is None else failed[argument.copy_of]


def _describe_step(fix: Fix, index: int) -> str:
    step = fix.steps[index]
    if step.role == "retry":
        return "retry" if index else "retry unchanged"
    values = {
        each.name: as_text(from_json(each.value)) for each in usages.usual(fix, index) or () if each.value
    }
    if step.role == "change":
        changes = (f"{name} to {values[name]}" if name in values else name for name in step.changed)
        return f"change {' and '.join(changes) or 'arguments'}"
    shown = [text if name in calls.OPERATION_ARGUMENTS else f"{name}={text}" for name, text in values.items()]
    return f"{step.tool}({', '.join(shown)})" if shown else step.operation
