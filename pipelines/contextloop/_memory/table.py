"""What the folds need of a table. The engine's tables fit it, and so does `DictTable`."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

V = TypeVar("V")


class Table(Protocol[V]):
    """One partition's rows. A value that was changed in place must be `put` again."""

    def get(self, key: str) -> V | None: ...

    def put(self, key: str, value: V) -> None: ...

    def delete(self, key: str) -> None: ...

    def scan(self, prefix: str) -> Iterable[str]:
        """The keys that start with `prefix`."""


class DictTable(Generic[V]):
    """A table in memory."""

    def __init__(self) -> None:
        self.rows: dict[str, V] = {}

    def get(self, key: str) -> V | None:
        return self.rows.get(key)

    def put(self, key: str, value: V) -> None:
        self.rows[key] = value

    def delete(self, key: str) -> None:
        self.rows.pop(key, None)

    def scan(self, prefix: str) -> list[str]:
        return [key for key in self.rows if key.startswith(prefix)]
