"""The arguments that a fix's steps were given, and when a literal value among them may be published.

A playbook is fleet-wide, so until enough owners have used a value it holds only a digest of it.
"""

import re
from collections.abc import Collection

from msgspec.structs import replace

from contextloop._events.text import to_json
from contextloop._memory.keys import digest
from contextloop._memory.procedural.records import Argument, Attempt, Fix, Usage

WITNESSES = 3
"""How many runs must have used a value. All the runs of one owner, or about one subject, count as one."""
_MOST_WITNESSES = 5
USUAL = 0.6
"""The share of a fix's successes that a step's usual arguments must have."""
_PER_STEP = 8
_GENERAL = 3
"""Arguments that have fixed errors with this many different names are taken to fix any of the class."""
_INSTALLS = re.compile(r" (?:install|add|get)$")


def note(fix: Fix, attempt: Attempt) -> None:
    """Count the arguments of an attempt that worked."""
    for step, arguments in enumerate(attempt.arguments):
        if arguments is None:
            continue
        usage = _find_or_add(fix, step, arguments)
        usage.faded_successes += 1
        if attempt.needs and attempt.needs not in usage.needs:
            usage.needs = [*usage.needs, attempt.needs][-_GENERAL:]
        if has_values := any(argument.value is not None for argument in arguments):
            others = [each for each in usage.witnesses if each != attempt.witness]
            usage.witnesses = [*others, attempt.witness][-_MOST_WITNESSES:]
        if len(usage.witnesses) >= WITNESSES or not has_values:
            usage.arguments = arguments


def erase(fix: Fix, witness: bytes) -> None:
    """Take back each value that has too few witnesses without this one."""
    for usage in fix.usages:
        if witness in usage.witnesses:
            usage.witnesses = [each for each in usage.witnesses if each != witness]
            if len(usage.witnesses) < WITNESSES:
                usage.arguments = None


def needs_of(names: Collection[str]) -> bytes:
    """Stands for an error's masked names."""
    return digest(*sorted(names))[:4]


def usual(fix: Fix, step: int, names: Collection[str] | None = None) -> list[Argument] | None:
    """The arguments that this step mostly had when the fix worked, if there are such and they are public.

    Given an error's masked `names`, a value must have fixed an error with those names, or many others.
    """
    usages = [usage for usage in fix.usages if usage.step == step]
    successes = fix.faded_successes
    if names is not None:
        exact = [usage for usage in usages if needs_of(names) in usage.needs]
        if exact and any(needs_of(names) not in usage.needs for usage in usages):
            usages, successes = exact, sum(usage.faded_successes for usage in exact)
        elif not exact:
            usages = [usage for usage in usages if _is_general(usage, fix.steps[step].operation, names)]
    return next((usage.arguments for usage in usages if usage.faded_successes >= USUAL * successes), None)


def joined(new: list[Usage], old: list[Usage]) -> list[Usage]:
    """The usages of one fix in two playbooks, with their counts added."""
    both = {(usage.step, usage.digest): usage for usage in old}
    for usage in new:
        if known := both.get((usage.step, usage.digest)):
            successes = usage.faded_successes + known.faded_successes
            usage = replace(usage, faded_successes=successes, arguments=usage.arguments or known.arguments)
        both[usage.step, usage.digest] = usage
    return list(both.values())


def _is_general(usage: Usage, operation: str, names: Collection[str]) -> bool:
    values = " ".join(each.value for each in usage.arguments or () if each.value).lower()
    if not values or len(usage.needs) == _GENERAL:
        return True
    # Release 0.1.0 did not record which error a value fixed. A package, at least, must be the one named.
    return not usage.needs and (not _INSTALLS.search(operation) or any(name in values for name in names))


def _find_or_add(fix: Fix, step: int, arguments: list[Argument]) -> Usage:
    mark = digest(to_json(arguments))
    rivals = [usage for usage in fix.usages if usage.step == step]
    usage = next((usage for usage in rivals if usage.digest == mark), None)
    if usage is None:
        if len(rivals) == _PER_STEP:
            fix.usages.remove(min(rivals, key=lambda rival: rival.faded_successes))
        fix.usages.append(usage := Usage(step, mark))
    return usage
