"""Which subjects a context draws on, and which of their items its reader may see."""

from typing import NamedTuple, TypeVar

from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.ownership import Audience
from contextloop._memory.episodic.records import Item, Snapshot
from contextloop._memory.view import View

ItemT = TypeVar("ItemT", bound=Item)

HOPS = 2
LINKED = 16
"""The most subjects that links add."""


class Related(NamedTuple):
    """A subject in a context. `hops` is 0 for the root and for what a run is about or reads."""

    snapshot: Snapshot
    hops: int
    root: str
    reader: Audience

    def visible(self, items: list[ItemT]) -> list[ItemT]:
        """The items that the reader may see, less the root's own copies, which the root shows itself."""
        return [item for item in items if item.origin != self.root and self.shows(item)]

    def shows(self, item: Item) -> bool:
        """A run is also shown what anyone has sent to the run itself, as an operator sends it a message."""
        if self.allows(item.owner):
            return True
        snapshot = self.snapshot
        is_addressed = item.origin is None and snapshot.subject == self.root
        return is_addressed and ownership.is_run(snapshot) and not snapshot.contested

    def is_own(self, item: Item) -> bool:
        """Whether the item comes from an event of the root's."""
        return (item.origin or self.snapshot.subject) == self.root

    def allows(self, owner: str | None) -> bool:
        """Whether the reader may see this owner's items here. What the root itself owns is the reader's."""
        return owner is None or owner == self.root or self.reader.sees(owner, named=not self.hops)


def related_subjects(view: View, root: Snapshot) -> list[Related]:
    """The root first, then what its run names, then what they link to. Links are never followed backwards."""
    names = [*root.run.about, *root.run.reads] if root.run else []
    known = {root.subject, *names}
    named = [
        snapshot
        for name in dict.fromkeys(names)
        if name != root.subject and (snapshot := view.snapshot(name))
    ]
    reader = ownership.audience({each.subject: each for each in named}.get, root)
    related = [Related(snapshot, 0, root.subject, reader) for snapshot in (root, *named)]
    limit = len(related) + LINKED
    for source in related:  # The list grows as it is walked, which makes this breadth first.
        for name in _targets(source) if source.hops < HOPS else ():
            if name in known or len(related) == limit:
                continue
            known.add(name)
            if snapshot := view.snapshot(name):
                target = Related(snapshot, source.hops + 1, root.subject, reader)
                if target.allows(snapshot.owner):
                    related.append(target)
    return related


def _targets(source: Related) -> list[str]:
    """What its open incidents are about, since a change there may be the cause, and then its links."""
    snapshot = source.snapshot
    about = [
        name
        for each in reversed(snapshot.incidents)
        if each.resolved is None and source.allows(each.owner)
        for name in each.about
    ]
    return about + [
        each.target for each in reversed(snapshot.links) if not each.removed and source.allows(each.owner)
    ]
