"""The keys of the semantic and procedural records, and the digests that stand in for private values."""

import functools
from hashlib import blake2b
from urllib.parse import quote, unquote

SUSPECTS = "tool/(suspects)"
LESSON = "lesson/"
"""What the key of every lesson, and of every index of lessons, starts with."""
IMPACT = f"{LESSON}impact/"
"""What the keys of a holdout's sums, and of the index of the guard's log, start with."""
_BLANK = blake2b(digest_size=8)


def digest(*parts: str) -> bytes:
    """Eight bytes that identify the parts. Stored, so it can never change."""
    state = _BLANK.copy()  # Quicker than setting one up.
    state.update("\0".join(parts).encode())
    return state.digest()


@functools.lru_cache(maxsize=8192)
def key(prefix: str, name: str, scope: str | None) -> str:
    """`prefix/name@scope`. Quoting keeps any name and scope from colliding with another pair."""
    scoped = f"@{quote(scope, safe='')}" if scope else ""
    return f"{prefix}/{quote(name, safe='')}{scoped}"


def scope_of(key: str) -> str | None:
    return unquote(key.partition("@")[2]) or None


def is_indexed(key: str) -> bool:
    """Whether an index leads to this row, which may then be dropped only through that index."""
    return key.startswith((f"{LESSON}cases/", f"{LESSON}common/"))


def tool_key(tool: str, scope: str | None) -> str:
    return key("tool", tool, scope)


def dependency_key(dependency: str, scope: str | None) -> str:
    return key("tool/dependency", dependency, scope)


def suspects_key(operation: str, scope: str | None) -> str:
    return key(SUSPECTS, operation, scope)


def intent_key(intent: str, scope: str | None) -> str:
    return key("intent", intent, scope)


def incident_key(kind: str, subject_class: str | None, scope: str | None) -> str:
    """The key of both the statistics and the playbook, which puts them on one partition."""
    return key(f"incident/{quote(subject_class, safe='')}" if subject_class else "incident", kind, scope)


def error_key(error_class: str, scope: str | None) -> str:
    return key("error", error_class, scope)


def error_class_of(key: str) -> str:
    return key.removeprefix("error/").partition("@")[0]


def lesson_key(lesson: bytes, scope: str | None) -> str:
    return key(f"{LESSON}cases", lesson.hex(), scope)


def shelf_key(number: int, scope: str | None) -> str:
    return key(f"{LESSON}examples", str(number), scope)


def notes_key(scope: str | None) -> str:
    return key(f"{LESSON}notes", "0", scope)


def traps_key(tool: str, scope: str | None) -> str:
    return key(f"{LESSON}traps", tool, scope)


def habits_key(scope: str | None) -> str:
    return key(f"{LESSON}habits", "0", scope)


def cohorts_key(scope: str | None) -> str:
    return key(f"{IMPACT}cohorts", "0", scope)


def ruled_key(scope: str | None) -> str:
    return key(f"{IMPACT}ruled", "0", scope)


def witnesses_key(vocabulary: str, scope: str | None) -> str:
    return key(f"{LESSON}witnesses", vocabulary, scope)


def common_key_beside(witnesses: str) -> str:
    """Where the common words of the vocabulary with this key are published."""
    return witnesses.replace("/witnesses/", "/common/", 1)


def rule_key(kind: str, name: str, scope: str | None) -> str:
    """Where the written rules for a tool's errors, an incident kind or a signal type are kept."""
    return key(f"{kind}/(written)", name, scope)
