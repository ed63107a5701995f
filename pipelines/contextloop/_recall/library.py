"""The index, joined to the memories that it follows."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from contextloop._events.times import to_datetime
from contextloop._recall.embedder import Embedder
from contextloop._recall.hits import Hit, Search
from contextloop._recall.index import Candidate, Index
from contextloop._recall.options import Recall
from contextloop._recall.passages import Passage

_KEYWORD_WEIGHT = 0.3
_CANDIDATES_PER_HIT = 10


class Library:
    """Indexes and searches the passages that `read` gives for each source.

    A candidate is a hit only if `read` still gives its passage. So whatever was updated or forgotten stops
    matching at once, however far behind the index is. One thread may refresh while any number search.
    """

    def __init__(self, options: Recall, read: Callable[[str], Iterable[Passage]]) -> None:
        self._min_similarity = options.min_similarity
        self._read = read
        self._embedder = Embedder(options.model)
        folder = options.directory
        path = None if folder is None else Path(folder).expanduser() / "recall.sqlite"
        self._index = Index(path, self._embedder.fingerprint, self._embedder.dimensions)
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._index.close()

    def sources(self) -> list[str]:
        with self._lock:
            return self._index.sources()

    def refresh(self, sources: Iterable[str]) -> None:
        """Make the index hold what these sources hold now. Only new passages are embedded."""
        removed: list[tuple[str, bytes]] = []
        added: list[tuple[str, Passage, bytes]] = []
        for source in sources:
            current = self._current(source)
            with self._lock:
                indexed = self._index.digests(source)
            removed += [(source, digest) for digest in indexed - current.keys()]
            new = [passage for digest, passage in current.items() if digest not in indexed]
            added += [(source, passage, self._embedder.embed(passage.words)) for passage in new]
        if removed or added:
            with self._lock:
                self._index.update(removed, added)

    def candidates(self, search: Search) -> list[Candidate]:
        vector = self._embedder.embed(search.query)
        with self._lock:
            return self._index.candidates(search, vector, max(search.limit, 5) * _CANDIDATES_PER_HIT)

    def search(self, search: Search, outdated: Callable[[str], None]) -> list[Hit]:
        """`outdated` is told each source for which the index proves to be behind."""
        return list(itertools.islice(self._hits(self.candidates(search), outdated), search.limit))

    def _hits(self, candidates: list[Candidate], outdated: Callable[[str], None]) -> Iterator[Hit]:
        """The best passage of each item, best first."""
        current: dict[str, dict[bytes, Passage]] = {}
        shown = set()
        for score, candidate in _ranked(candidates, self._min_similarity):
            if candidate.source not in current:
                current[candidate.source] = self._current(candidate.source)
            passage = current[candidate.source].get(candidate.digest)
            if passage is None:
                outdated(candidate.source)
            elif (item := (passage.kind, passage.subject, passage.item)) not in shown:
                shown.add(item)
                time = None if passage.time is None else to_datetime(passage.time)
                yield Hit(passage.kind, passage.subject, passage.text, round(score, 4), time)

    def _current(self, source: str) -> dict[bytes, Passage]:
        return {passage.digest: passage for passage in self._read(source)}


def _ranked(candidates: list[Candidate], min_similarity: float) -> list[tuple[float, Candidate]]:
    """Meaning finds what is worded otherwise, and keywords find the ids and names that a vector blurs."""
    best = max((candidate.keywords for candidate in candidates), default=0.0) or 1.0
    scored = [
        ((1 - _KEYWORD_WEIGHT) * each.similarity + _KEYWORD_WEIGHT * each.keywords / best, each)
        for each in candidates
        if each.exact or each.similarity >= min_similarity
    ]
    return sorted(scored, key=lambda pair: (-pair[0], pair[1].source))
