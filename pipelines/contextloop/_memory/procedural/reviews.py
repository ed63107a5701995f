"""What people have decided about a scope's learned advice. One row holds it all, and never expires."""

from contextloop._memory.keys import key
from contextloop._memory.procedural.caps import REVIEWS, REVIEWS_BYTES
from contextloop._memory.procedural.records import Playbook, Reviewed


def reviews_key(scope: str | None) -> str:
    return key("signal/(reviews)", "0", scope)


def merge(playbook: Playbook, news: list[Reviewed]) -> None:
    """The newest review of an id stands. A full row refuses new ids, since no decision may be lost."""
    playbook.kind, playbook.expires = "written", None
    known = playbook.reviews = dict(playbook.reviews)
    for new in news:
        old = known.get(new.review.id)
        if old is None:
            for cleared in [name for name, each in known.items() if each.review.state == "cleared"]:
                if not _has_room(known, new):
                    del known[cleared]
        if old.time <= new.time if old else _has_room(known, new):
            known[new.review.id] = new
    playbook.summary = f"{len(known)} reviews of learned advice."


def _has_room(known: dict[str, Reviewed], new: Reviewed) -> bool:
    return len(known) < REVIEWS and sum(map(_weight, [*known.values(), new])) <= REVIEWS_BYTES


def _weight(reviewed: Reviewed) -> int:
    review = reviewed.review
    texts = [review.who, review.why, review.problem, *(each.operation + each.marks for each in review.moves)]
    return 48 + len("".join(texts).encode())
