"""`contextloop worker`, with bugs that an event can reach by its type or its tool."""

import sys

from contextloop._cli.main import main
from contextloop._memory.fast import FastMemory
from contextloop._memory.slow import SlowMemory


def plant():
    """Each bug strikes once its record has changed the state."""
    fast, slow = FastMemory.apply, SlowMemory.apply

    def apply_event(memory, event, *arguments):
        snapshot = fast(memory, event, *arguments)
        if event.type == "bug_in_fold":
            raise KeyError("planted")
        if event.type == "bug_in_encoding":
            snapshot.created = "planted"
        if event.type == "bug_in_size":
            snapshot.labels["planted"] = "x" * (3 << 20)
        return snapshot

    def apply_observation(memory, observation, *arguments):
        slow(memory, observation, *arguments)
        if observation.key == "tool/bug_in_slow":
            raise KeyError("planted")

    FastMemory.apply, SlowMemory.apply = apply_event, apply_observation


if __name__ == "__main__":
    plant()
    main(["worker", *sys.argv[1:]], prog_name="contextloop")
