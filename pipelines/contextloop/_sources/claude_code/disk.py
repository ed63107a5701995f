"""What the disk adds, on the machine where the session ran.

The gateway never looks, because its paths come from outside.
"""

import os
from pathlib import Path, PureWindowsPath

from contextloop._sources.claude_code.background import Notice
from contextloop._sources.claude_code.scopes import scope_named

_END_BYTES = 32_000


def repository_scope(project: PureWindowsPath) -> str | None:
    """The name of the Git repository that holds the folder, or else the folder's own."""
    folder = Path(project.as_posix())
    try:
        # A path with two leading slashes names another machine.
        is_here = folder.is_absolute() and not project.drive.startswith("\\\\") and folder.is_dir()
        return scope_named((is_here and _repository(folder)) or project.name)
    except (OSError, ValueError, RuntimeError):
        return scope_named(project.name)


def with_output(notice: Notice) -> Notice:
    """A failed command's notice, with the start and the end of what the command printed."""
    if notice.status != "failed" or notice.exit_code is None or not notice.output_file:
        return notice
    path = Path(notice.output_file)
    try:
        if path.parts[-2:] != ("tasks", f"{notice.task}.output") or not path.is_file():
            return notice
        with path.open("rb") as file:
            start = file.read(_END_BYTES)
            file.seek(max(len(start), path.stat().st_size - _END_BYTES))
            return notice._replace(output=(start + file.read(_END_BYTES)).decode(errors="replace"))
    except (OSError, ValueError):
        return notice


def _repository(folder: Path) -> str | None:
    for root in (folder, *folder.parents):
        # A repository of dotfiles in the home folder does not make one project of everything below it.
        if root == Path.home():
            break
        if (git := root / ".git").is_dir():
            return root.name
        if git.is_file():
            return _main_worktree(git) or root.name
    return None


def _main_worktree(link: Path) -> str | None:
    """A worktree's `.git` names a folder whose `commondir` leads to the repository. A submodule has none."""
    own = link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    if not (pointer := own / "commondir").is_file():
        return None
    common = (own / os.fsdecode(pointer.read_bytes()).strip()).resolve()
    return common.parent.name if common.name.startswith(".") else common.name.removesuffix(".git")
