"""Playbooks, and the evidence that the fast loop sends for them."""

from typing import Annotated, Literal

from contextloop._events.types import Review, WrittenPlaybook
from contextloop._memory.lessons.records import Lessons
from contextloop._record import Immutable, Record, Time


class Step(Immutable):
    """One step of a fix."""

    tool: Annotated[str, "The tool."]
    operation: Annotated[str, "The tool, with its program or SQL verb if it has one."]
    role: Annotated[
        Literal["call", "retry", "change"],
        "`call` for another operation; for the one that failed, `retry` as it was or `change` its arguments.",
    ] = "call"
    changed: Annotated[list[str], "With `change`: the names of the arguments that differed."] = []


class Argument(Immutable):
    """An argument of a step: a constant, or a copy from the failed call."""

    name: Annotated[str, "Its name."]
    value: Annotated[str | None, "The constant, as JSON text."] = None
    copy_of: Annotated[str | None, "The argument of the failed call that it repeats."] = None


class Usage(Record):
    """Arguments with which a step has worked."""

    step: Annotated[int, "The step's position in its fix."]
    digest: Annotated[bytes, "A digest of the arguments."]
    faded_successes: Annotated[float, "How often they worked, with older times counting for less."] = 0.0
    witnesses: Annotated[list[bytes], "Digests of the last few who have used their values."] = []
    arguments: Annotated[list[Argument] | None, "The arguments, once several runs have used them."] = None
    needs: Annotated[
        list[bytes], "For up to three errors that they fixed, a digest of its masked names."
    ] = []


class Fix(Record):
    """Something that was tried, and how it went."""

    steps: Annotated[list[Step], "The steps, in order; none for doing nothing."]
    updated: Annotated[Time, "When it was last tried."]
    tries: Annotated[int, "How often it was tried."] = 0
    successes: Annotated[int, "How often it worked."] = 0
    faded_tries: Annotated[float, "The tries, with older ones counting for less."] = 0.0
    faded_successes: Annotated[float, "The successes, likewise."] = 0.0
    score: Annotated[float, "A lower confidence bound on its chance of working."] = 0.0
    faded_abridged: Annotated[float, "The faded successes that took more writes than `steps` shows."] = 0.0
    usages: Annotated[list[Usage], "The commonest arguments of its steps."] = []
    misses: Annotated[int, "How often it has failed since it last worked."] = 0
    partial: Annotated[bool, "It may have been tried more often, before its playbook dropped it."] = False


class Tally(Immutable):
    """The counts of a fix that a full playbook has dropped, in case it returns."""

    steps: Annotated[bytes, "A digest of its steps."]
    dropped_at: Annotated[int, "The playbook's `attempts` at that time."]
    tries: Annotated[int, "How often it was tried."]
    successes: Annotated[int, "How often it worked."]
    misses: Annotated[int, "How often it had failed since it last worked."]
    faded: Annotated[list[float], "Its `faded_tries`, `faded_successes` and `faded_abridged`."]
    partial: Annotated[bool, "Whether these counts were partial already."]


class Rule(Immutable):
    """A playbook that a person wrote."""

    id: Annotated[str, "Identifies the rule within its record."]
    time: Annotated[Time, "When it was written or removed; the newest wins."]
    written: Annotated[WrittenPlaybook | None, "The rule; null once removed."]


class Reviewed(Immutable):
    """A review as it is kept."""

    time: Annotated[Time, "When it was made; the newest wins."]
    review: Annotated[Review, "The review."]


class Playbook(Record):
    """A record of `context.procedural`: what to do about one error class, incident kind or signal type."""

    key: Annotated[str, "The record's key."]
    version: Annotated[int, "The offset in `observations` that last changed it."] = -1
    expires: Annotated[Time | None, "When it is dropped if nothing more happens; null for never."] = None
    kind: Annotated[
        Literal["error", "incident", "written"], "Learned for an `error` or an `incident`, or `written`."
    ] = "error"
    scope: Annotated[str | None, "The scope that it holds in."] = None
    summary: Annotated[str, "The playbook in one sentence."] = ""
    name: Annotated[str, "The error class's operation, or the incident kind."] = ""
    template: Annotated[str | None, "The error class's masked template."] = None
    subject_class: Annotated[str | None, "The incidents' `class` label."] = None
    occurrences: Annotated[int, "How many failures or incidents it was learned from."] = 0
    fixes: Annotated[list[Fix], "What was tried, best first."] = []
    rules: Annotated[list[Rule], "What people wrote."] = []
    faded_retries: Annotated[float, "How often a run began repeating the call with nothing changed."] = 0.0
    faded_retry_successes: Annotated[float, "How often that worked in the end; both counts fade."] = 0.0
    masking: Annotated[int, "The version of the masking rules under which the error class was first met."] = 1
    earlier: Annotated[str | None, "The id of its errors' class under version 1, where that differs."] = None
    lessons: Annotated[Lessons | None, "What a row under `lesson/` holds. Its kind is `written`."] = None
    reviews: Annotated[dict[str, Reviewed], "In a scope's row of reviews: each by its id."] = {}
    attempts: Annotated[int, "How many tries at any fix it has counted; release 0.1.0 leaves this at 0."] = 0
    tallies: Annotated[list[Tally], "The counts of dropped fixes, oldest first."] = []
    lost_counts: Annotated[bool, "Some fix was dropped, and its counts are no longer kept."] = False
    met_by: Annotated[list[bytes], "Digests of the first 3 owners or unowned runs to meet its error."] = []


class Attempt(Record):
    """One try at a fix."""

    time: Annotated[Time, "When its outcome was known."]
    steps: Annotated[list[Step], "The steps."]
    ok: Annotated[bool, "Whether it worked."]
    witness: Annotated[bytes, "If it worked: a digest of the run's owner, first `about`, or itself."] = b""
    arguments: Annotated[list[list[Argument] | None], "If it worked: each step's, where known."] = []
    abridged: Annotated[bool, "Whether it took more writes than `steps` shows."] = False
    needs: Annotated[bytes, "If it worked: a digest of the error's masked names."] = b""


class Retry(Record):
    """A repeat of a failed call with nothing changed: the first of a series, or the one that worked."""

    first: Annotated[bool, "Whether it began the series."]
    ok: Annotated[bool, "Whether it worked."]


class ErrorDelta(Record):
    """News of one error class."""

    operation: Annotated[str, "Its operation."]
    template: Annotated[str, "Its masked template."]
    failures: Annotated[int, "New failures."] = 0
    attempts: Annotated[list[Attempt], "New tries at a fix."] = []
    retries: Annotated[list[Retry], "New repeats with nothing changed."] = []
    earlier: Annotated[str | None, "Its id under version 1 of the masking rules, where that differs."] = None
    met_by: Annotated[list[bytes], "Digests of the first owners or unowned runs behind the failures."] = []


class RuleDelta(Record):
    """Written rules, new or removed."""

    rules: Annotated[list[Rule], "The rules."] = []
    reviews: Annotated[list[Reviewed], "Reviews of learned advice, for a scope's row of them."] = []
