"""What a task is, and the values that tasks draw from."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Any, Literal

from bench.agents.workplace import Workplace

Kind = Literal["known", "new", "neighbour", "near", "changed"]
Step = tuple[str, dict[str, Any]]

SERVICES = ["checkout", "catalog", "mailer", "search", "pricing", "accounts", "reviews", "gateway", "loyalty"]
PEOPLE = [
    *("Ada Novak", "Ben Okafor", "Cleo Marsh", "Dev Anand", "Eva Lindqvist", "Femi Bello"),
    *("Gus Romano", "Hana Sato", "Ivo Petrov", "June Keller", "Kai Larsen", "Lena Duarte"),
]


@dataclass(frozen=True)
class Case:
    """A task with its values drawn. It has an `answer` to give, or a state to reach that `done` checks.

    The steps are for tests and the scripted explorer: `naive` falls into the trap, `look` shows the
    `clue` that explains it, and `solve` does the job.
    """

    values: dict[str, Any]
    naive: Step
    look: list[Step]
    clue: str
    solve: list[Step]
    answer: int | None = None
    done: Callable[[], bool] | None = None

    def passes(self, answer: str) -> bool:
        if self.done:
            return self.done()
        # An answer may repeat the goal's numbers, but may not offer a second guess.
        repeated = _numbers(" ".join(map(str, self.values.values()))) - {self.answer}
        return _numbers(answer) - repeated == {self.answer}


Build = Callable[[Workplace, Random], Case]


@dataclass(frozen=True)
class Task:
    name: str
    kind: Kind
    wordings: tuple[str, ...]
    build: Build
    pair: str | None = None


def task(kind: Kind, *wordings: str) -> Callable[[Build], Task]:
    return lambda build: Task(build.__name__, kind, wordings, build)


def near_pair(name: str, build: Callable[..., Case], old: str, new: str, *wordings: str) -> list[Task]:
    """Two tasks whose goals differ only in `{which}`. The history has the first, and the second is scored."""

    def one(kind: Kind, which: str) -> Task:
        worded = tuple(wording.replace("{which}", which) for wording in wordings)
        own_name = f"{name}_{which.split()[0]}"
        return Task(own_name, kind, worded, lambda place, draw: build(place, draw, which), pair=name)

    return [one("neighbour", old), one("near", new)]


def wiki(query: str, page: str) -> list[Step]:
    return [("wiki_search", {"query": query}), ("wiki_read", {"page": page})]


def some_day(draw: Random) -> date:
    return date(2027, 1, 1) + timedelta(draw.randrange(360))


def spoken(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(found.replace(",", "")) for found in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}
