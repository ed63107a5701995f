"""The arguments that a fix's steps were given, and when a literal value among them may be published.

A playbook is fleet-wide, so until enough owners have used a value it holds only a digest of it.
"""

from contextloop._events.text import to_json
from contextloop._memory.keys import digest
from contextloop._memory.procedural.records import Argument, Attempt, Fix, Usage

WITNESSES = 3
"""How many runs must have used a value. All the runs of one owner count as one."""
USUAL = 0.6
"""The share of a fix's successes that a step's usual arguments must have."""
_PER_STEP = 3


def note(fix: Fix, attempt: Attempt) -> None:
    """Count the arguments of an attempt that worked."""
    for step, arguments in enumerate(attempt.arguments):
        if arguments is None:
            continue
        usage = _find_or_add(fix, step, arguments)
        usage.faded_successes += 1
        if usage.arguments is None:
            if attempt.witness not in usage.witnesses:
                usage.witnesses.append(attempt.witness)
            if len(usage.witnesses) >= WITNESSES or all(argument.value is None for argument in arguments):
                usage.arguments, usage.witnesses = arguments, []


def usual(fix: Fix, step: int) -> list[Argument] | None:
    """The arguments that this step mostly had when the fix worked, if there are such and they are public."""
    for usage in fix.usages:
        if usage.step == step and usage.faded_successes >= USUAL * fix.faded_successes:
            return usage.arguments
    return None


def _find_or_add(fix: Fix, step: int, arguments: list[Argument]) -> Usage:
    mark = digest(to_json(arguments))
    rivals = [usage for usage in fix.usages if usage.step == step]
    usage = next((usage for usage in rivals if usage.digest == mark), None)
    if usage is None:
        if len(rivals) == _PER_STEP:
            fix.usages.remove(min(rivals, key=lambda rival: rival.faded_successes))
        fix.usages.append(usage := Usage(step, mark))
    return usage
