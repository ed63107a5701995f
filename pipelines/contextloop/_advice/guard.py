"""Whether a call should be made."""

from dataclasses import dataclass
from typing import Literal

from contextloop._memory import keys
from contextloop._memory.call import fingerprint
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.view import View


@dataclass(frozen=True, slots=True)
class Verdict:
    """The guard's answer. `retry_after` is in seconds, where waiting would lift a block."""

    action: Literal["allow", "warn", "block"]
    reason: str | None = None
    playbook: Playbook | None = None
    retry_after: float | None = None


def check(view: View, subject: str, tool: str, arguments: str, now: int, *, stale: bool = False) -> Verdict:
    """Judge a call that `subject` is about to make. `arguments` is admitted JSON text."""
    snapshot = view.snapshot(subject)
    call = fingerprint(tool, arguments)
    for failure in snapshot.failures if snapshot else ():
        if failure.fingerprint == call and not failure.changed_since:
            playbook = view.playbook(keys.error_key(failure.error_class, failure.scope))
            return Verdict("block", f"this call failed, and nothing has changed: {failure.error}", playbook)
    return Verdict("allow")
