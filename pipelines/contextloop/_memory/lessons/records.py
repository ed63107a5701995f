"""Lessons, the indexes that lead to them, and the news that the fast loop sends for both."""

from typing import Annotated

from contextloop._memory.impact.records import Cohort, Ruled
from contextloop._record import Immutable, Record, Time


class Wording(Immutable):
    """A text from a run, in the forms that the run shared."""

    text: Annotated[str | None, "The text itself, if the run shared its values and had one owner at most."]
    layout: Annotated[str, "Fixed text and the shapes of the words between it, split by U+001F."] = ""
    words: Annotated[bytes, "Four bytes for each shape, by which a vocabulary finds the word."] = b""


class Deed(Immutable):
    """A call in a lesson, or the change to one."""

    tool: Annotated[str, "The tool."]
    operation: Annotated[str, "The tool, with its program or SQL verb if it has one."]
    wording: Annotated[Wording, "The call or the change, as an agent reads it."]
    method: Annotated[bytes, "A digest of it that leaves out the values which differ from task to task."] = (
        b""
    )
    call: Annotated[bytes, "A digest of the call with its values; empty for a change."] = b""
    habit: Annotated[str, "For a step of a fix: its name among the habits."] = ""
    again: Annotated[bool, "For a step of a fix: the run had also taken it before the failure."] = False
    needed: Annotated[bool, "For a step of a fix: the error points to it, so it counts even as a habit."] = (
        False
    )
    copies: Annotated[
        dict[str, str], "For a step of a fix: its arguments that repeat the failed call's."
    ] = {}
    marks: Annotated[bytes, "The marks of the call's words, or of those that the change puts in."] = b""
    risks: Annotated[list[str], "How it turns a check off or takes more privilege, if it does."] = []


class Case(Immutable):
    """One run's part in a lesson."""

    time: Annotated[Time, "When the run taught it."]
    run: Annotated[bytes, "A digest of the run's subject."]
    owners: Annotated[list[bytes], "Digests of the run's owners."]
    about: Annotated[list[bytes], "Digests of the subjects that the run was about."]
    heading: Annotated[Wording, "An example's goal, a note's text or a trap's error."]
    deeds: Annotated[list[Deed], "The calls that did the work, or the steps of the fix."] = []
    ending: Annotated[str, "What follows a fix's steps: `retry`, `instead` or nothing."] = ""
    ok: Annotated[bool | None, "Whether the run reached its goal."] = True
    missteps: Annotated[list[bytes], "The methods of the run's calls that failed."] = []
    subjects: Annotated[list[str], "If it holds values and has no owner: what the run was about."] = []
    note: Annotated[bytes, "For a note: a digest of its words, which is the same for every owner."] = b""
    risks: Annotated[list[str], "For a note: how it turns a check off or takes more privilege."] = []


class Shelf(Record):
    """An index from cues to examples or notes, packed so that a reader searches it without decoding it."""

    slots: Annotated[bytes, "A fixed-size entry for each lesson."] = b""
    postings: Annotated[bytes, "Sorted little-endian 32-bit numbers: a cue, then 8 bits of slot."] = b""


class Trap(Record):
    """An error of a tool with one exact fix. A mark is four bytes that stand for a word or a shape."""

    lesson: Annotated[bytes, "The id of the lesson that has its wording."]
    operation: Annotated[str, "The operation that failed."]
    error_class: Annotated[str, "The id of the error class."]
    needs: Annotated[bytes, "Marks of the names that an error must hold to be this one."]
    removes: Annotated[bytes, "Marks of what the fix takes out of the call."]
    adds: Annotated[bytes, "Marks of what it puts in."]
    touches: Annotated[bytes, "Marks of the names by which an error would blame what it puts in."]
    strict: Annotated[bool, "It fits only a call that holds what it takes out."]
    cues: Annotated[bytes, "Marks of the words of the goals under which it was met."]
    updated: Annotated[Time, "When it last worked."]
    tries: Annotated[int, "How often the fix was tried."] = 0
    successes: Annotated[int, "How often it worked."] = 0
    misses: Annotated[int, "How often it has failed since it last worked."] = 0
    is_doubtful: Annotated[bool, "One success proves little: the error may pass, or the fix is long."] = False


class Habits(Record):
    """What the runs of a scope do with no failure to prompt them."""

    runs: Annotated[int, "How many runs were counted. All counts are halved now and then."] = 0
    steps: Annotated[dict[str, int], "How many of them took each step, by a digest of it."] = {}
    prompted: Annotated[dict[str, int], "How many took each step only after a failure."] = {}
    tools: Annotated[list[str], "The tools that have traps, the latest last."] = []


class Lessons(Record):
    """What a row under `lesson/` holds. Each row uses only the fields of its kind."""

    cases: Annotated[list[Case], "A lesson's latest cases, oldest first."] = []
    shelf: Annotated[Shelf | None, "A part of the index of examples, or the index of notes."] = None
    traps: Annotated[list[Trap], "A tool's traps, those most worth a warning first."] = []
    postings: Annotated[bytes, "From the cues of goals to positions in `traps`, packed as a shelf's are."] = (
        b""
    )
    common: Annotated[dict[str, str], "A vocabulary: the words that three owners used, by their marks."] = {}
    witnesses: Annotated[dict[str, bytes], "Who has used each word of a vocabulary, and on what day."] = {}
    habits: Annotated[Habits | None, "A scope's habits."] = None
    cohorts: Annotated[list[Cohort], "The sums of a scope's runs in a holdout, by day and arm."] = []
    ruled: Annotated[list[Ruled], "The latest runs of a scope that the guard warned or blocked."] = []


class Filing(Record):
    """A new case of an example or a note."""

    lesson: Annotated[bytes, "The lesson's id."]
    topic: Annotated[bytes, "A digest of its cues, which the lessons of several owners may share."]
    cues: Annotated[list[int], "The cues of its goal or text."]
    hints: Annotated[list[int], "Further cues that lead to it, such as the names of its tools."]
    case: Annotated[Case, "The case."]


class TrapTry(Record):
    """A try at an exact fix."""

    trap: Annotated[Trap, "The trap, with no counts."]
    case: Annotated[Case | None, "The fix in words if it worked; null if it did not."]


class Relapse(Record):
    """A failed call, which counts against the fixes that it had already followed."""

    operation: Annotated[str, "Its operation."]
    error_class: Annotated[str, "The id of its error class."]
    marks: Annotated[bytes, "The marks of the call."]
    said: Annotated[bytes, "The marks of the error's words."]


class WordsUsed(Record):
    """Words that an owner's run used in a lesson."""

    owner: Annotated[bytes, "A digest of the owner."]
    time: Annotated[Time, "When."]
    words: Annotated[dict[str, str], "The words, by their marks."]


class Erasure(Record):
    """Takes a forgotten subject out of an index's lessons, or out of a vocabulary."""

    who: Annotated[bytes, "A digest of the run, of an owner, or of what a run was about."]


LessonDelta = Filing | TrapTry | Relapse | WordsUsed | Habits | Erasure
