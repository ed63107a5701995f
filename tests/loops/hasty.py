"""`contextloop`, with a sweep and a tick each second, and a clock that is ahead by the days in a file."""

import functools
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from contextloop._cli import worker
from contextloop._cli.main import main
from contextloop._engine import beats
from contextloop._engine.options import Options
from contextloop._loops import binder

if __name__ == "__main__":
    days = Path(sys.argv.pop(1))
    clock = SimpleNamespace(time_ns=lambda: time.time_ns() + int(days.read_text() or 0) * 86_400 * 10**9)
    binder.time = clock
    worker.Options = functools.partial(Options, sweep_period=1)
    beats.TICK_SECONDS = 1
    main()
