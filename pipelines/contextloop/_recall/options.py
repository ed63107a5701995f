"""The settings of recall."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from contextloop._errors import InvalidSetting
from contextloop._recall.fallback import Retriever

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True, kw_only=True)
class Recall:
    """How `client.recall` works. Given to `connect`, it also starts the indexing at once.

    Attributes:
        directory: Where the index is kept between starts, for one client at a time. None keeps it in memory.
        model: A sentence-embedding model in ONNX form: its name on the Hugging Face hub, or a folder.
        documents: The subjects whose facts are documents. A trailing `*` matches a prefix.
        min_similarity: The least cosine similarity of a hit, unless it holds every word of the query.
        fallback: Your own retriever, called as `fallback(query, limit=, owner=, scope=)` when nothing
            matches or the index cannot be used. It returns texts or `Hit`s, best first.
    """

    directory: str | os.PathLike[str] | None = None
    model: str | os.PathLike[str] = DEFAULT_MODEL
    documents: Sequence[str] = ("doc/*",)
    min_similarity: float = 0.25
    fallback: Retriever | None = None

    def __post_init__(self) -> None:
        if isinstance(self.documents, str):
            object.__setattr__(self, "documents", (self.documents,))
        if not -1 <= self.min_similarity <= 1:
            raise InvalidSetting(f"min_similarity is {self.min_similarity!r}; expected a number from -1 to 1")
        if self.fallback is not None and not callable(self.fallback):
            raise InvalidSetting(
                f"fallback is a {type(self.fallback).__name__}; "
                "expected a function of (query, *, limit, owner, scope)"
            )


def is_document(options: Recall, subject: str) -> bool:
    return any(
        subject.startswith(pattern[:-1]) if pattern.endswith("*") else subject == pattern
        for pattern in options.documents
    )
