"""Which learned advice may reach an agent. Every way of telling or replaying it asks here."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from contextloop._events.conditions import WHOLE_SCOPE
from contextloop._events.types import NOTE, WrittenPlaybook
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._memory.keys import rule_key
from contextloop._memory.lessons import deeds, risks
from contextloop._memory.lessons.records import Case, Trap
from contextloop._memory.procedural import errors, gists, incidents, rules, written
from contextloop._memory.procedural.gists import Gist
from contextloop._memory.procedural.records import Fix, Playbook, Reviewed
from contextloop._memory.procedural.reviews import reviews_key

State = Literal["shown", "held back", "approved", "pinned", "retired"]
Lookup = Callable[[str], Playbook | None]


class Screen:
    """A scope's reviews and written rules. `known` gives the facts and statistics that the reader sees."""

    def __init__(
        self, playbook: Lookup, scope: str | None, known: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self._playbook, self._scope, self._known = playbook, scope, known
        self._blocking: dict[str, list[WrittenPlaybook]] = {}

    @cached_property
    def _reviews(self) -> dict[str, Reviewed]:
        row = self._playbook(reviews_key(self._scope))
        return row.reviews if row else {}

    @cached_property
    def _retired(self) -> list[Reviewed]:
        return [each for each in self._reviews.values() if each.review.state == "retired"]

    @cached_property
    def _document(self) -> dict[str, Any]:
        return self._known()

    @property
    def approved_only(self) -> bool:
        whole = self._reviews.get(WHOLE_SCOPE)
        return whole is not None and whole.review.state == "approved"

    def review_of(self, gist: Gist) -> Reviewed | None:
        """Its own review, or else that by which it was retired in another form."""
        own = self._reviews.get(gist.id)
        if own and own.review.state != "cleared":
            return own
        return next((each for each in self._retired if gists.is_covered(gist, each.review)), None)

    def state(self, gist: Gist) -> State:
        found = self.review_of(gist)
        if found and found.review.state != "cleared":
            return found.review.state
        return "held back" if gist.risks or self.approved_only else "shown"

    def passes(self, gist: Gist) -> bool:
        return self.state(gist) not in ("held back", "retired")

    def passes_case(self, case: Case, trap: Trap | None = None) -> bool:
        """Where nothing has been reviewed, the risks alone decide, so no gist need be worked out."""
        if not self._reviews:
            return not gists.risks_of(case)
        return self.passes(gists.of_trap(trap, case) if trap else gists.of_case(case))

    def is_pinned(self, gist: Gist) -> bool:
        return gist.id in self._reviews and self._reviews[gist.id].review.state == "pinned"

    @cached_property
    def has_pins(self) -> bool:
        return any(each.review.state == "pinned" for each in self._reviews.values())

    def blocks(self, tool: str, arguments: Callable[[], Any]) -> bool:
        """Whether a written rule blocks the call. Its arguments are worked out only if the tool has rules."""
        if not (standing := self._rules_that_block(tool)):
            return False
        document = {**self._document, "arguments": arguments()}
        return any(written.fits(rule, document) for rule in standing)

    def _rules_that_block(self, tool: str) -> list[WrittenPlaybook]:
        if tool not in self._blocking:
            keys = [rule_key("error", tool, each) for each in dict.fromkeys((self._scope, None))]
            found = [rule for row in map(self._playbook, keys) if row for rule in rules.written(row)]
            self._blocking[tool] = [rule for rule in found if rule.action == "block"]
        return self._blocking[tool]

    def blocks_fix(self, fix: Fix, failed: dict[str, Any] | None = None) -> bool:
        """`failed` has the arguments of the call to be fixed, where that is known."""
        for index, step in enumerate(fix.steps):
            if not self._rules_that_block(step.tool):
                continue
            base = (failed or {}) if step.role != "call" else {}
            published = list(gists.published_arguments(fix, index))
            # A change of unknown values may well be to values that the rule allows.
            for each in published or [{}]:
                kept = {name: value for name, value in base.items() if name not in step.changed}
                if self.blocks(step.tool, (kept | each).copy):
                    return True
        return False

    def screened(self, playbook: Playbook, failed: dict[str, Any] | None = None) -> Playbook:
        """The playbook with only the fixes that may be told, pinned ones first, and a summary to match."""
        if self._reviews:
            judged = [(gists.of_fix(playbook, fix), fix) for fix in playbook.fixes]
            judged.sort(key=lambda each: not self.is_pinned(each[0]))
            passing = [fix for gist, fix in judged if self.passes(gist)]
        else:
            passing = [fix for fix in playbook.fixes if not gists.risks_of_fix(fix)]
        fixes = [fix for fix in passing if not self.blocks_fix(fix, failed)]
        if fixes == playbook.fixes:
            return playbook
        playbook = replace(playbook, fixes=fixes)
        playbook.summary = (errors if playbook.kind == "error" else incidents).summary(playbook)
        return playbook


def screened(lookup: Lookup, playbook: Playbook) -> Playbook:
    """The playbook for a reader of whom nothing is known."""
    return Screen(lookup, playbook.scope).screened(playbook)


def without_held_notes(lookup: Lookup, snapshot: Snapshot, scope: str | None, reader: str | None) -> Snapshot:
    """A note is also an entry of the subjects that its run was about. Only its writer is sure to see it."""
    screen = Screen(lookup, scope)

    def is_held(entry: Entry) -> bool:
        if entry.type != NOTE or (entry.origin or snapshot.subject) == reader:
            return False
        return not screen.passes(gists.of_note(deeds.note_digest(entry.text), risks.in_text(entry.text)))

    recent = [entry for entry in snapshot.recent if not is_held(entry)]
    return snapshot if len(recent) == len(snapshot.recent) else replace(snapshot, recent=recent)


def all_screened(playbooks: Iterable[Playbook]) -> list[Playbook]:
    """The rows of reviews and of written rules must be among them."""
    rows = {playbook.key: playbook for playbook in playbooks}
    return [screened(rows.get, playbook) for playbook in rows.values()]
