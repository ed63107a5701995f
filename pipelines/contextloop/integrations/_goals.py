"""A run's goal, from what the user has said."""

import re
from collections.abc import Sequence

# Assent, thanks, numbers and requests to carry on. A message that has no other word sets no task.
_FILLER = re.compile(
    r"""y|yes|yeah|yep|yup|n|no|nope|ok|okay|k|sure|fine|right|alright|correct|exactly|good|great|perfect
    |nice|cool|lgtm|sounds|looks|approved?|confirm|confirmed|agreed?|please|pls|thanks|thank|thx|you|continue
    |proceed|resume|go|going|ahead|on|carry|keep|do|it|that|this|so|try|retry|again|once|more|now|then|and
    |for|to|me|i|is|s|let|lets|all|just|done|\d+""",
    re.VERBOSE,
)
_WORD = re.compile(r"\w+")


def _sets_a_task(prompt: str) -> bool:
    return any(not _FILLER.fullmatch(word[0].lower()) for word in _WORD.finditer(prompt))


def latest_goal(prompts: Sequence[str]) -> str | None:
    """The last of the user's messages that is more than a "yes" or a "continue"."""
    return next(filter(_sets_a_task, reversed(prompts)), None)
