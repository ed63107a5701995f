"""How often and for how long a function is tried, and what is tried in its place."""

import random
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from contextloop._errors import InvalidSetting

_LONGEST_PAUSE = 60.0


@dataclass(frozen=True, slots=True)
class Policy:
    """A tool, or `decide`, with a time-out for each try, retries and a fallback.

    Give a tool `retries` only if repeating it under the same idempotency key is safe. The pause before a
    retry starts near `backoff` seconds and doubles. `fallback` takes the same arguments as `function`.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    timeout: float | None = None
    retries: int = 0
    backoff: float = 0.5
    fallback: "Callable[..., Any] | Policy | None" = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"expected a function, not {self.function!r}")
        if self.timeout is not None and not self.timeout > 0:
            raise InvalidSetting(f"timeout is {self.timeout!r}; expected seconds, more than 0, or None")
        if not isinstance(self.retries, int) or self.retries < 0:
            raise InvalidSetting(f"retries is {self.retries!r}; expected a whole number, 0 or more")
        if not self.backoff >= 0:
            raise InvalidSetting(f"backoff is {self.backoff!r}; expected seconds, 0 or more")


def chain(first: Callable[..., Any] | Policy) -> list[Policy]:
    """The policy, then its fallback, then that one's."""
    policy = first if isinstance(first, Policy) else Policy(first)
    return [policy] if policy.fallback is None else [policy, *chain(policy.fallback)]


def pauses(policy: Policy) -> Iterator[float]:
    """The seconds to sleep before each try. Jitter keeps a fleet from retrying in step."""
    yield 0.0
    pause = policy.backoff
    for _ in range(policy.retries):
        yield pause * random.uniform(0.5, 1.0)
        pause = max(policy.backoff, min(2 * pause, _LONGEST_PAUSE))
