"""Which subjects a context draws on, and which of their items its reader may see."""

from typing import NamedTuple, TypeVar

from contextloop._memory.episodic.records import Item, Snapshot
from contextloop._memory.view import View

ItemT = TypeVar("ItemT", bound=Item)

HOPS = 2
LINKED = 16
"""The most subjects that links add."""


class Reached(NamedTuple):
    """A subject in a context. `hops` is 0 for the root and for what a run is about or reads."""

    snapshot: Snapshot
    hops: int
    root: str
    reader: str | None

    def visible(self, items: list[ItemT]) -> list[ItemT]:
        """The items that the reader may see, less the root's own copies, which the root shows itself."""
        return [item for item in items if item.origin != self.root and self.allows(item.owner)]

    def is_own(self, item: Item) -> bool:
        """Whether the item comes from an event of the root's."""
        return (item.origin or self.snapshot.subject) == self.root

    def allows(self, owner: str | None) -> bool:
        """A reader with no owner sees everybody's items in the subjects it named, but not through links."""
        return owner in (None, self.reader, self.root) or (self.reader is None and not self.hops)


def reach(view: View, root: Snapshot) -> list[Reached]:
    """The root first, then what its run names, then what they link to. Links are never followed backwards."""
    names = [*root.run.about, *root.run.reads] if root.run else []
    known = {root.subject, *names}
    named = [
        snapshot
        for name in dict.fromkeys(names)
        if name != root.subject and (snapshot := view.snapshot(name))
    ]
    about = [each.owner for each in named if root.run and each.subject in root.run.about]
    reader = root.owner or next(filter(None, about), None)
    reached = [Reached(snapshot, 0, root.subject, reader) for snapshot in (root, *named)]
    limit = len(reached) + LINKED
    for source in reached:  # The list grows as it is walked, which makes this breadth first.
        for name in _targets(source) if source.hops < HOPS else ():
            if name in known or len(reached) == limit:
                continue
            known.add(name)
            if snapshot := view.snapshot(name):
                target = Reached(snapshot, source.hops + 1, root.subject, reader)
                if target.allows(snapshot.owner):
                    reached.append(target)
    return reached


def _targets(source: Reached) -> list[str]:
    """What its open incidents are about, since a change there may be the cause, and then its links."""
    snapshot = source.snapshot
    about = [
        name for each in reversed(snapshot.incidents) if source.allows(each.owner) for name in each.about
    ]
    return about + [
        each.target for each in reversed(snapshot.links) if not each.removed and source.allows(each.owner)
    ]
