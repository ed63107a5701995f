"""The playbook of an incident kind, worked out from its last 100 cases."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from contextloop._memory.procedural.fixes import describe_fixes, learn
from contextloop._memory.procedural.records import Attempt, Playbook, Step
from contextloop._memory.semantic.records import IncidentCase, IncidentStats
from contextloop._record import HOUR, MINUTE

LEFT_ALONE = 10 * MINUTE
"""An incident that nobody acts on for this long counts as a try at doing nothing."""
TAKES_EFFECT = HOUR
"""The last action gets the credit for a resolution that comes within this time."""


class _Action(Protocol):
    @property
    def time(self) -> int: ...
    @property
    def ok(self) -> bool: ...


_ActionT = TypeVar("_ActionT", bound=_Action)


def credited(actions: Sequence[_ActionT], resolved: int) -> _ActionT | None:
    """Of the actions on an incident, in order, the one that its resolution is put down to."""
    last = next((action for action in reversed(actions) if action.ok), None)
    return last if last and resolved - last.time <= TAKES_EFFECT else None


def rebuild(playbook: Playbook, stats: IncidentStats) -> None:
    """Only resolved cases count: until then, nobody knows whether the last action worked."""
    resolved = [case for case in stats.cases if case.resolved is not None]
    playbook.kind, playbook.name, playbook.subject_class = "incident", stats.kind, stats.subject_class
    playbook.occurrences, playbook.fixes = len(resolved), []
    learn(playbook, (attempt for case in resolved for attempt in _attempts(case)))
    playbook.tallies = []  # The next rebuild counts afresh.
    playbook.summary = summary(playbook)


def summary(playbook: Playbook) -> str:
    where = f" on {playbook.subject_class}" if playbook.subject_class else ""
    outcome = (
        f"resolved after: {describe_fixes(playbook.fixes[:4])}" if playbook.fixes else "none resolved yet"
    )
    return f"{playbook.name}{where}: {outcome}."


def _attempts(case: IncidentCase) -> Iterator[Attempt]:
    assert case.resolved is not None
    actions = case.actions
    fix = credited(actions, case.resolved)
    if not actions or actions[0].time - case.opened >= LEFT_ALONE:
        yield Attempt(case.resolved, [], not actions)
    for name in dict.fromkeys(action.name for action in actions):
        yield Attempt(case.resolved, [Step(name, name)], fix is not None and name == fix.name)
