"""The calls and names that keep failing for one operation, across runs.

How much a past failure says differs widely: an SQL statement that failed for one run nearly always fails
for the next, and a test command often does not. So each operation keeps the track record of each sign,
judged before the call is learned from, and the guard heeds only the signs that have been right.
"""

from collections.abc import Iterator
from typing import Literal

from contextloop._memory.semantic.caps import CLEARED_SUSPECTS, SUSPECT_CALLS, SUSPECT_LIFE, SUSPECT_NAMES
from contextloop._memory.semantic.records import Suspect, SuspectDelta, Suspects, TrackRecord, Trial

Sign = Literal["again", "call_1", "call_2", "call_3", "name_1", "name_2", "name_3", "name_mostly"]
PRIORS: dict[Sign, float] = {
    "again": 0.5,
    "call_1": 0.5,
    "call_2": 0.7,
    "call_3": 0.9,
    "name_1": 0.5,
    "name_2": 0.7,
    "name_3": 0.9,
    "name_mostly": 0.5,
}
"""The chance of failure that each sign starts with. A number counts failures with no success since."""
_CALL_SIGNS: tuple[Sign, ...] = ("call_1", "call_2", "call_3")
_NAME_SIGNS: tuple[Sign, ...] = ("name_1", "name_2", "name_3")
_PRIOR_WEIGHT = 4
_FADE = 0.98
_MOSTLY = 3  # Failures to each success.


def signs(
    stats: Suspects, call: bytes, names: bytes, again: bool, now: int
) -> Iterator[tuple[Sign, Suspect]]:
    """What speaks against a call. One that has already failed in the same run has only the sign `again`."""
    if (suspect := stats.calls.get(call.hex())) and suspect.time > now - SUSPECT_LIFE:
        yield "again" if again else _CALL_SIGNS[min(suspect.failures, 3) - 1], suspect
    for name in () if again else _suspected_names(stats, names):
        suspect = stats.names[name]
        if suspect.time <= now - SUSPECT_LIFE:
            continue
        if not suspect.successes:
            yield _NAME_SIGNS[min(suspect.failures, 3) - 1], suspect
        elif suspect.failures >= _MOSTLY * suspect.successes:
            yield "name_mostly", suspect


def chance_of_failure(stats: Suspects, sign: Sign) -> float:
    track = stats.signs.get(sign) or TrackRecord()
    return (track.failures + _PRIOR_WEIGHT * PRIORS[sign]) / (track.calls + _PRIOR_WEIGHT)


def has_worked(stats: Suspects, call: bytes, since: int) -> bool:
    """Whether some run has made a call work that failed at `since`."""
    return stats.cleared.get(call.hex(), since) > since


def has_failures(delta: SuspectDelta) -> bool:
    return any(trial.error_class for trial in delta.trials)


def merge(stats: Suspects, delta: SuspectDelta) -> bool:
    """Learn from the calls. Returns whether anything changed: most successes change nothing."""
    changed = False
    for trial in delta.trials:
        if trial.repeat and trial.call.hex() in stats.calls:
            continue
        if trial.error_class is not None:
            _score_signs(stats, trial)
            _suspect(stats, trial, trial.error_class)
            changed = True
        elif trial.call.hex() in stats.calls or _suspected_names(stats, trial.names):
            changed |= _score_signs(stats, trial)
            changed |= _clear(stats, trial)
    return changed


def summarise(stats: Suspects, now: int) -> str:
    """Drop the suspects that are too old, and return the summary."""
    for suspects in (stats.calls, stats.names):
        while suspects and suspects[oldest := next(iter(suspects))].time <= now - SUSPECT_LIFE:
            del suspects[oldest]
    return (
        f"{stats.operation} has {len(stats.calls)} distinct calls that failed and have not worked since, "
        f"and {len(stats.names)} names that its errors blamed."
    )


def _suspected_names(stats: Suspects, names: bytes) -> list[str]:
    if not stats.names:
        return []
    return list(dict.fromkeys([name for name in names.hex(" ", 4).split() if name in stats.names]))


def _score_signs(stats: Suspects, trial: Trial) -> bool:
    shown = dict(signs(stats, trial.call, trial.names, trial.again, trial.time))
    for sign in shown:
        track = stats.signs.setdefault(sign, TrackRecord())
        track.calls = track.calls * _FADE + 1
        track.failures = track.failures * _FADE + (trial.error_class is not None)
    return bool(shown)


def _suspect(stats: Suspects, trial: Trial, error_class: str) -> None:
    """A run's repeats renew a suspect and are not counted, so that no one run can condemn a call."""
    found = [(stats.calls, trial.call, SUSPECT_CALLS)]
    if trial.blamed is not None:
        found.append((stats.names, trial.blamed, SUSPECT_NAMES))
    for suspects, digest, cap in found:
        old = suspects.pop(digest.hex(), None)
        failures, successes = (old.failures + (not trial.again), old.successes) if old else (1, 0)
        suspects[digest.hex()] = Suspect(trial.time, error_class, failures, successes)
        if len(suspects) > cap:
            del suspects[next(iter(suspects))]


def _clear(stats: Suspects, trial: Trial) -> bool:
    changed = stats.calls.pop(trial.call.hex(), None) is not None
    if changed:
        stats.cleared.pop(trial.call.hex(), None)
        stats.cleared[trial.call.hex()] = trial.time
        if len(stats.cleared) > CLEARED_SUSPECTS:
            del stats.cleared[next(iter(stats.cleared))]
    for name in _suspected_names(stats, trial.names):
        old = stats.names[name]
        # Counting stops once a name is plainly innocent, or each use of it would republish the record.
        if old.successes <= old.failures:
            stats.names[name] = Suspect(old.time, old.error_class, old.failures, old.successes + 1)
            changed = True
    return changed
