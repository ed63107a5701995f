"""What the user typed, and whether it sets a new task or carries on with the last."""

import re

from contextloop._memory.calls.vocabulary import word_set
from contextloop._sources.goals import own_words

_NOT_TYPED = ("<command-name>", "<local-command-", "<bash-stdout>", "<bash-stderr>")
_COMMAND = re.compile(r"<command-message>[^<]*+</command-message>\s*+<command-name>([^<]*+)</command-name>")
_SHELL_INPUT = "<bash-input>"
_INTERRUPTION = "[Request interrupted by user"

_WORD = re.compile(r"[^\W\d_]+(?:['\u2019][a-z]+)?")
_SHORT_CHARS = 160
_FILLER = word_set(
    """
    a again agreed ahead all alright also an and approved awesome both can carry continue cool correct could
    did do does done fine finish first fix for go going good great hello hey hi i i'm is it it's just k keep
    last let's lets lgtm like look looks me more next nice no nope now of oh ok okay on one option perfect
    plan please pls proceed rest resume retry right second so sound sounds step sure thank thanks that that's
    the them then there these third this those thx to too try what why with work worked works y yeah yep yes
    you yup continua continuar danke gracias ja merci nein non oui si sí weiter да нет はい 好 好的 继续
    """
)
_OPENS_A_CORRECTION = re.compile(r"(?i)(?:no|nope|wait|actually|oops|hmm+|sorry)[,.!:]|(?:but|still) ")
_CORRECTS = re.compile(
    r"(?i)\b(?:(?:try|run|do) (?:it |that )?again|same (?:error|problem|issue)|I meant"
    r"|(?:it|that|this)(?:.s| is)? (?:still|didn.?t|did not|doesn.?t|does not|failed|wrong|not))\b"
)


def is_interruption(message: str) -> bool:
    return message.startswith(_INTERRUPTION)


def typed(message: str) -> str:
    """The prompt as the user typed it. Empty if Claude Code wrote the message, or handled it by itself."""
    text = own_words(message)
    if command := _COMMAND.match(text):
        arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
        return f"{command[1]} {arguments}".strip()
    return "" if text.startswith(_NOT_TYPED) else text


def goal_in(prompt: str, *, first: bool) -> str | None:
    """None if the prompt only agrees, urges on or corrects. The `first` has nothing to correct."""
    is_short = len(prompt) <= _SHORT_CHARS
    words = (word.casefold().replace("\u2019", "'") for word in _WORD.findall(prompt))
    if prompt.startswith(_SHELL_INPUT) or (is_short and prompt[:1] != "/" and _FILLER.issuperset(words)):
        return None
    corrects = _OPENS_A_CORRECTION.match(prompt) or (is_short and _CORRECTS.search(prompt))
    return None if corrects and not first else prompt
