"""The playbook of an error class: learning it, telling it, and replaying it."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from contextloop._events.text import as_text, from_json
from contextloop._memory import calls, hearsay, keys
from contextloop._memory.procedural import usages
from contextloop._memory.procedural.fixes import FADE, describe_counts, learn, rank
from contextloop._memory.procedural.records import Argument, ErrorDelta, Fix, Playbook
from contextloop._memory.view import View

TRANSIENT = 0.25
"""Retries of a class tend to work when this share of the runs that began retrying got through."""
PROVEN = 0.4
"""The score that a fix needs to be replayed: three successes in three tries reach it."""
MISSES = 3
"""A fix that has failed this often since it last worked is neither advised nor replayed."""
RUNNER_UP = 0.5  # Of the best fix's score.


def merge(playbook: Playbook, delta: ErrorDelta) -> None:
    playbook.name, playbook.template = delta.operation, delta.template
    playbook.occurrences += delta.failures
    playbook.met_by = hearsay.joined(playbook.met_by, delta.met_by)
    playbook.earlier = delta.earlier or playbook.earlier
    for retry in delta.retries:
        if retry.first:
            playbook.faded_retries = playbook.faded_retries * FADE + 1
            playbook.faded_retry_successes *= FADE
        playbook.faded_retry_successes += retry.ok
    if delta.attempts:
        learn(playbook, delta.attempts)
    playbook.summary = summary(playbook)


def summary(playbook: Playbook) -> str:
    advice = advise(playbook) or "no fix seen yet"
    return f'{playbook.name} failed {playbook.occurrences}x with "{playbook.template}"; {advice}.'


def as_told(playbook: Playbook, owner: bytes | None, is_operator: bool) -> Playbook:
    """The playbook with as much of its error's wording as this reader is told."""
    told = playbook.template and hearsay.wording(playbook.template, playbook.met_by, owner, is_operator)
    if told != playbook.template:
        playbook = replace(playbook, template=told)
        playbook.summary = summary(playbook)
    return playbook


def erase(playbook: Playbook, witness: bytes) -> None:
    """Take a forgotten witness out, and with her any value that the summary should no longer show."""
    for fix in playbook.fixes:
        usages.erase(fix, witness)
    merge(playbook, ErrorDelta(playbook.name, playbook.template or ""))


def find(view: View, error_class: str, scope: str | None, earlier: str | None = None) -> Playbook | None:
    """The playbook of a class, with what was learned of its errors under version 1 of the masking rules."""
    new = view.playbook(keys.error_key(error_class, scope))
    earlier = earlier or (new.earlier if new else None)
    old = view.playbook(keys.error_key(earlier, scope)) if earlier else None
    if old is None or old.masking != 1:
        return new
    if new is None:
        return old
    fixes = [
        _joined(fix, next((each for each in old.fixes if each.steps == fix.steps), None)) for fix in new.fixes
    ]
    fixes += [replace(fix) for fix in old.fixes if all(fix.steps != each.steps for each in new.fixes)]
    rank(fixes)
    return replace(
        new,
        fixes=fixes,
        occurrences=new.occurrences + old.occurrences,
        faded_retries=new.faded_retries + old.faded_retries,
        faded_retry_successes=new.faded_retry_successes + old.faded_retry_successes,
    )


def _joined(new: Fix, old: Fix | None) -> Fix:
    if old is None:
        return replace(new)
    counts = ("tries", "successes", "faded_tries", "faded_successes", "faded_abridged")
    sums = {name: getattr(new, name) + getattr(old, name) for name in counts}
    return replace(
        new, usages=usages.joined(new.usages, old.usages), partial=new.partial or old.partial, **sums
    )


def retries_work(playbook: Playbook) -> bool:
    """Whether repeating the call with nothing changed tends to work in the end, as polling does."""
    return playbook.faded_retry_successes > TRANSIENT * playbook.faded_retries


def working(playbook: Playbook) -> list[Fix]:
    """The fixes that have worked and have not stopped working, best first."""
    return [fix for fix in playbook.fixes if fix.successes and fix.misses < MISSES]


def best_fix(playbook: Playbook) -> Fix | None:
    return next(iter(working(playbook)), None)


def advise(playbook: Playbook) -> str | None:
    """What fixed the error before, with the evidence, or None if nothing has."""
    best = best_fix(playbook)
    if best is None:
        return None
    shown = [fix for fix in working(playbook)[:2] if fix.score >= RUNNER_UP * best.score]
    return "fixed by " + ", or ".join(f"{describe_fix(fix)} {describe_counts(fix)}" for fix in shown)


def describe_fix(fix: Fix) -> str:
    """Such as `bash(pip install pytest) then retry`, `change size` or `search_archive instead`."""
    steps = " then ".join(describe_step(fix, index) for index in range(len(fix.steps)))
    if not steps:
        return "doing nothing"
    return f"{steps} instead" if fix.steps[-1].role == "call" else steps


def replay(
    playbook: Playbook, failed_arguments: Mapping[str, Any], names: Collection[str] | None = None
) -> list[tuple[str, dict[str, Any]]] | None:
    """The tools and arguments of the best proven fix that needs no model, or None if there is none.

    The last call takes the failed one's place: it is that call again, that call changed, or another tool.
    `names` are those that the error's template masks.
    """
    for fix in working(playbook):
        whole = fix.faded_abridged <= (1 - usages.USUAL) * fix.faded_successes
        if fix.score >= PROVEN and fix.steps and whole and (steps := _fill_in(fix, failed_arguments, names)):
            return steps
    return None


def _fill_in(
    fix: Fix, failed: Mapping[str, Any], names: Collection[str] | None
) -> list[tuple[str, dict[str, Any]]] | None:
    steps = []
    for index, step in enumerate(fix.steps):
        if step.role == "retry":
            steps.append((step.tool, dict(failed)))
            continue
        usual = usages.usual(fix, index, names)
        if usual is None or any(each.copy_of is not None and each.copy_of not in failed for each in usual):
            return None
        steps.append((step.tool, {each.name: _value(each, failed) for each in usual}))
    return steps


def _value(argument: Argument, failed: Mapping[str, Any]) -> Any:
    return from_json(argument.value or "null") if argument.copy_of is None else failed[argument.copy_of]


def literals(fix: Fix, index: int, names: Collection[str] | None = None) -> dict[str, str]:
    """The published values of a step's arguments."""
    usual = usages.usual(fix, index, names) or ()
    return {each.name: as_text(from_json(each.value)) for each in usual if each.value}


def describe_step(fix: Fix, index: int, names: Collection[str] | None = None) -> str:
    step = fix.steps[index]
    if step.role == "retry":
        return "retry" if index else "retry unchanged"
    values = literals(fix, index, names)
    if step.role == "change":
        changes = (f"{name} to {values[name]}" if name in values else name for name in step.changed)
        return f"change {' and '.join(changes) or 'arguments'}"
    shown = [text if name in calls.OPERATION_ARGUMENTS else f"{name}={text}" for name, text in values.items()]
    return f"{step.tool}({', '.join(shown)})" if shown else step.operation
