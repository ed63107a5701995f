"""Who is told the wording of an error that other runs met. Nothing else decides that.

Whoever controls a tool's input can make its error say anything. So the wording goes to the party that met it,
and to the rest only once it has three witnesses. A party is an owner, or else all the runs that have none. A
witness is an owner, or a run that has none. That the call failed, and what fixed it, is told at once to all.
"""

from collections.abc import Collection, Iterable

from contextloop._memory.calls.templates import terse

WITNESSES = 3
_NO_OWNER = b"run "


def witness(owner: bytes | None, run: bytes) -> bytes:
    """Stands for whoever met an error, given the digests of the run's owner and of the run."""
    return owner or _NO_OWNER + run


def joined(known: list[bytes], new: Iterable[bytes]) -> list[bytes]:
    """The first witnesses, since more would change nothing."""
    return known if len(known) >= WITNESSES else list(dict.fromkeys([*known, *new]))[:WITNESSES]


def wording(template: str, witnesses: Collection[bytes], owner: bytes | None, is_operator: bool) -> str:
    """The template as one reader is told it. Release 0.1.0 kept no witnesses, so its templates stay whole."""
    is_trusted = (
        not 0 < len(set(witnesses)) < WITNESSES
        or owner in witnesses
        or (is_operator and any(each.startswith(_NO_OWNER) for each in witnesses))
    )
    return template if is_trusted else terse(template)
