"""The logs under a folder, in the order in which they are read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# Claude Code keeps long results of tools beside its logs, and a result may look like any format.
_NO_LOGS = (".git", "node_modules", "tool-results")
# OpenHands saves each event of a conversation as a file, in a folder named `events`.
_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,9})(?:-[\w-]+)?\.json")


def logs_under(folder: str) -> Iterator[list[str]]:
    """The files of each log: most often one. A session's log comes before the folder of its sub-agents.

    A folder that cannot be listed is given as a file, whose reader then says why. Links to folders are not
    followed, as they may form a ring.
    """
    unlisted: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unlisted.append):
        folders[:] = sorted(name for name in folders if name not in _NO_LOGS)
        paths = [path for name in sorted(names) if (path := Path(parent, name)).is_file()]
        numbers = {
            path: int(found[1])
            for path in (paths if Path(parent).resolve().name == "events" else ())
            if (found := _EVENT_FILE.fullmatch(path.name))
        }
        if numbers:
            yield [str(path) for path in sorted(numbers, key=numbers.__getitem__)]
        yield from ([str(path)] for path in paths if path not in numbers)
    yield from ([error.filename] for error in unlisted)
