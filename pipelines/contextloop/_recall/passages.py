"""What there is to recall in a snapshot or a playbook, as passages short enough to embed.

An item (a run, an incident, a playbook or a fact) has one or more passages. A passage holds the text of at
most one owner, so that it can be shown to that owner alone.
"""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

from msgspec.structs import replace

from contextloop._advice.entries import describe_entry, history, joined
from contextloop._events.text import as_text, from_json, to_json
from contextloop._memory.context.line import escape
from contextloop._memory.episodic.incidents import CAUSE_WINDOW, as_told
from contextloop._memory.episodic.ownership import SUMMARY, Audience, Lookup, served_by
from contextloop._memory.episodic.records import Entry, IncidentState, RunState, Snapshot
from contextloop._memory.episodic.state import holds
from contextloop._memory.procedural import errors
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.procedural.rules import describe_whole
from contextloop._recall.hits import Kind
from contextloop._record import Time

PASSAGE_CHARS = 700
_OUTCOMES = {True: "succeeded", False: "failed", None: "ended"}


@dataclass(frozen=True)
class Passage:
    """`words` is what a query is matched against, and `text` what a hit shows.

    They are apart so that a count which moves in `text` costs no new embedding.
    """

    kind: Kind
    subject: str
    item: str
    words: str
    text: str
    owner: str | None
    scope: str | None
    time: Time | None

    @cached_property
    def digest(self) -> bytes:
        """Changes with anything that the index holds of the passage."""
        indexed = [self.kind, self.subject, self.item, self.words, self.owner, self.scope]
        return blake2b(to_json(indexed).encode(), digest_size=16).digest()


def of_snapshot(
    snapshot: Snapshot, now: int, *, document: bool, lookup: Lookup = lambda _: None
) -> Iterator[Passage]:
    if snapshot.run is not None and snapshot.run.ended is not None:
        for owner in _run_owners(snapshot, snapshot.run, lookup):
            yield from _of_run(snapshot, snapshot.run, owner)
    for incident in snapshot.incidents:
        # The subjects that an incident is `about` hold copies of it.
        if incident.resolved is not None and incident.origin is None:
            yield from _of_incident(snapshot, incident)
            for remark in incident.remarks if incident.owner is None else ():
                yield from _of_incident(snapshot, replace(as_told(incident, [remark]), owner=remark.owner))
    if document:
        yield from _of_document(snapshot, now)


def of_playbook(playbook: Playbook) -> Iterator[Passage]:
    def passage(item: str, words: str, text: str, time: Time) -> Passage:
        return Passage("playbook", playbook.key, item, words, escape(text), None, playbook.scope, time)

    if any(fix.successes for fix in playbook.fixes):
        words = joined(playbook.name, playbook.subject_class, playbook.template)
        # A passage has one text for all its readers, and recall finds what has no owner for everyone.
        summary = errors.as_told(playbook, None, is_operator=True).summary
        yield passage("", words, summary, max(fix.updated for fix in playbook.fixes))
    for rule in playbook.rules:
        if rule.written is not None:
            when = rule.written.when
            trigger = joined(
                when.tool, None if rule.written.action else when.error, when.incident, when.signal
            )
            for words in _packed([f"{trigger}: {describe_whole(rule.written)}"]):
                yield passage(rule.id, words, words, rule.time)


def _run_owners(snapshot: Snapshot, run: RunState, lookup: Lookup) -> Iterable[str | None]:
    """A run that several owners wrote to is a separate item for each of them."""
    if snapshot.owner is not None:
        return [snapshot.owner]
    served = served_by(filter(None, map(lookup, run.about)))
    if served and not snapshot.first_owner:
        # Its unowned calls are on behalf of these owners, and cannot be told apart if there are several.
        return served if len(served) == 1 else []
    return sorted({entry.owner for entry in _history(snapshot) if entry.owner and not entry.origin}) or [None]


def _history(snapshot: Snapshot) -> list[Entry]:
    """The window, after the messages and actions that have outlasted it."""
    window = history(snapshot)
    return [entry for entry in snapshot.messages + snapshot.actions if entry not in window] + window


def _of_run(snapshot: Snapshot, run: RunState, owner: str | None) -> Iterator[Passage]:
    entries = [entry for entry in _history(snapshot) if Audience(owner).sees(entry.owner)]
    # In a shared run, the summary belongs to whoever ended it, and goes when their entries do.
    ended_it = snapshot.owner is not None or any(
        entry.type == "run_ended" and entry.time == run.ended for entry in entries
    )
    lines = (
        [run.summary]
        if run.summary and ended_it and Audience(owner).sees(snapshot.writers.get(SUMMARY))
        else []
    )
    lines += dict.fromkeys(
        describe_entry(entry) for entry in entries if entry.type not in ("run_started", "run_ended")
    )
    title = joined(snapshot.subject, run.intent and f"({run.intent})", _OUTCOMES[run.ok])
    for body in _packed(lines) or [""] * bool(run.intent):
        words, text = joined(run.intent, body), escape(f"{title}: {body}" if body else title)
        yield Passage("run", snapshot.subject, "", words, text, owner, snapshot.scope, run.ended)


def _of_incident(snapshot: Snapshot, incident: IncidentState) -> Iterator[Passage]:
    opened, resolved = incident.opened or incident.time, incident.resolved or incident.time
    sees = Audience(incident.owner).sees
    lines = [incident.summary, incident.cause and f"cause: {incident.cause}"]
    lines += [
        joined("after" if change.time <= opened else "then", change.kind, change.version, change.summary)
        for change in snapshot.changes
        if opened - CAUSE_WINDOW <= change.time <= resolved and sees(change.owner)
    ]
    lines += [
        f"then {describe_entry(action)}"
        for action in snapshot.actions
        if opened <= action.time <= resolved and sees(action.owner)
    ]
    title = f"{incident.kind or 'incident'} on {snapshot.subject}"
    for body in _packed(filter(None, lines)) or [""]:
        words, text = joined(title, body), escape(joined(f"{title}, resolved" + ":" * bool(body), body))
        yield Passage(
            "incident", snapshot.subject, incident.id, words, text, incident.owner, incident.scope, resolved
        )


def _of_document(snapshot: Snapshot, now: int) -> Iterator[Passage]:
    subject = snapshot.subject
    for fact in snapshot.facts:
        if fact.value is None or not holds(fact, now):
            continue
        for body in _packed([as_text(from_json(fact.value))]):
            words = f"{subject.partition('/')[2]} {fact.name}: {body}"
            text = escape(f"{subject} {fact.name}: {body}")
            yield Passage("document", subject, fact.name, words, text, fact.owner, snapshot.scope, fact.time)


def _packed(lines: Iterable[str]) -> list[str]:
    """The lines in as few passages as hold them. Only a line that is too long for one is split."""
    passages: list[str] = []
    for line in lines:
        for piece in textwrap.wrap(line, PASSAGE_CHARS) if len(line) > PASSAGE_CHARS else [line]:
            if passages and len(passages[-1]) + len(piece) + 2 <= PASSAGE_CHARS:
                passages[-1] += f"; {piece}"
            else:
                passages.append(piece)
    return passages
