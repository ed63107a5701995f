"""What validation asks of a rule that acts before a call, and of a review of learned advice."""

import functools
import re
from hashlib import blake2b
from typing import get_args

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import types as t
from contextloop._events.expressions import Expression

FIELDS = ("arguments", "facts", "stats")
CONDITION_CHARS = 1_000
WHO_BYTES = 100
WHY_BYTES = 300
WHOLE_SCOPE = "scope"
"""The id under which a scope's own setting is reviewed."""

_DIGEST = re.compile(r"\(before a call [0-9a-f]{16}\)")
_ID = re.compile(r"[0-9a-f]{12}")
_GIST_CHARS = 2_000
_HEX = re.compile(r"(?:[0-9a-f]{8})*")


@functools.lru_cache(maxsize=1024)
def compiled(condition: str) -> Expression:
    """Raises `ValueError`."""
    return Expression(condition, FIELDS)


def is_condition_digest(error: str | None) -> bool:
    return bool(_DIGEST.fullmatch(error or ""))


def validate_condition(rule: t.WrittenPlaybook) -> None:
    """Check `if` and `action`, and put a digest of the condition in the place of `error`.

    No error holds that text. So release 0.1.0, which reads neither field, never shows the rule, and never
    takes it for another rule of the same tool.
    """
    when = rule.when
    if when.condition is None and rule.action is None:
        return
    if rule.action not in (None, *get_args(t.RuleAction)):
        raise InvalidEvent("expected `warn` or `block`", "payload.action")
    if not when.tool or (when.error and not is_condition_digest(when.error)):
        raise InvalidEvent("`if` and `action` go with `tool`, and without `error`", "payload.when")
    if when.condition is not None:
        when.condition = when.condition.strip()
        if not 0 < len(when.condition) <= CONDITION_CHARS:
            reason = f"has {len(when.condition):,} characters; expected 1 to {CONDITION_CHARS:,}"
            raise InvalidEvent(reason, "payload.when.if")
        try:
            compiled(when.condition)
        except ValueError as error:
            raise InvalidEvent(str(error), "payload.when.if") from None
    rule.action = rule.action or "warn"
    when.error = f"(before a call {blake2b((when.condition or '').encode(), digest_size=8).hexdigest()})"


def read_review(data: str) -> t.Review:
    """The payload of a review signal. Raises `InvalidEvent`."""
    try:
        review = msgspec.json.decode(data, type=t.Review)
    except msgspec.DecodeError as error:
        raise InvalidEvent(str(error)[:200], "payload") from None
    if review.id == WHOLE_SCOPE:
        if review.state not in ("approved", "cleared"):
            raise InvalidEvent("expected `approved` or `cleared` for a whole scope", "payload.state")
    elif not _ID.fullmatch(review.id):
        raise InvalidEvent("expected the 12 characters that `contextloop advice list` shows", "payload.id")
    for name, text, limit in (("who", review.who, WHO_BYTES), ("why", review.why, WHY_BYTES)):
        if not text.strip() or len(text.encode()) > limit:
            raise InvalidEvent(f"expected text of 1 to {limit} bytes", f"payload.{name}")
    size = len(review.problem) + sum(len(move.operation) + len(move.marks) + 8 for move in review.moves)
    if size > _GIST_CHARS or not all(_HEX.fullmatch(move.marks) for move in review.moves):
        raise InvalidEvent("is not what `contextloop advice` writes", "payload.moves")
    return review
