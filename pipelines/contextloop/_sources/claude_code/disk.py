"""What the disk adds, on the machine where the session ran.

The gateway never looks, because its paths come from outside.
"""

from pathlib import Path, PureWindowsPath

from contextloop._sources.claude_code.background import Notice
from contextloop._sources.claude_code.steps import scope_named
from contextloop._sources.projects import repository_name

_END_BYTES = 32_000


def repository_scope(project: PureWindowsPath) -> str | None:
    return scope_named(repository_name(project))


def with_output(notice: Notice) -> Notice:
    """A failed command's notice, with the start and the end of what the command printed."""
    if not notice.error_file:
        return notice
    path = Path(notice.error_file)
    try:
        if path.parts[-2:] != ("tasks", f"{notice.task}.output") or not path.is_file():
            return notice
        with path.open("rb") as file:
            start = file.read(_END_BYTES)
            file.seek(max(len(start), path.stat().st_size - _END_BYTES))
            return notice._replace(output=(start + file.read(_END_BYTES)).decode(errors="replace"))
    except (OSError, ValueError):
        return notice
