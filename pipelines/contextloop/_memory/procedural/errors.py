"""The playbook of an error class."""

from contextloop._memory.procedural.fixes import describe_fixes, learn
from contextloop._memory.procedural.records import ErrorDelta, Playbook


def merge(playbook: Playbook, delta: ErrorDelta) -> None:
    playbook.name, playbook.template = delta.operation, delta.template
    playbook.occurrences += delta.failures
    learn(playbook, delta.attempts)
    advice = advise(playbook) or "no fix seen yet"
    playbook.summary = f'{playbook.name} failed {playbook.occurrences}x with "{playbook.template}"; {advice}.'


def advise(playbook: Playbook) -> str | None:
    """What fixed the error before, with the evidence, or None if nothing has."""
    worked = [fix for fix in playbook.fixes if fix.successes][:2]
    return f"fixed by {describe_fixes(worked)}" if worked else None
