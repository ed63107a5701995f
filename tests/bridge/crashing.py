"""The command line, with a bridge that dies by SIGKILL once it has stored more than a subject remembers."""

import os
import signal

from contextloop._bridge.pump import Pump
from contextloop._cli.main import main

STORED = 400


def move_and_die(pump, items, move=Pump._move):
    # An acknowledgement that is held back stands for one that the crash came too early for.
    pump._feed.acknowledge = lambda: os.kill(os.getpid(), signal.SIGKILL) if len(items) >= STORED else None
    move(pump, items)


if __name__ == "__main__":
    Pump._move = move_and_die
    main()
