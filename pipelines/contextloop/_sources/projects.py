"""The project of a session, from its paths. A Windows path splits at both slashes, so it suits any machine.

`contextloop hook` loads this at each tool call, so it imports nothing else of ours.
"""

import itertools
import os
import re
from pathlib import Path, PureWindowsPath

_LONGEST_PATH = 4096
_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\]")


def project_of(cwd: str, transcript: str | None = None) -> PureWindowsPath:
    """The folder that the session began in, or that holds the worktree which Claude Code made for it.

    `cwd` follows the agent into subfolders, and the name of the transcript's folder does not.
    """
    folder = PureWindowsPath(_WORKTREE.split(cwd[:_LONGEST_PATH])[0])
    parts = itertools.pairwise(PureWindowsPath(transcript or "").parts)
    logs = {name.strip("-") for parent, name in parts if parent == "projects"}
    projects = (path for path in (folder, *folder.parents) if path.name and _log_folder(path) in logs)
    return next(projects, folder)


def repository_name(project: PureWindowsPath) -> str:
    """The name of the Git repository on this machine that holds the folder, or else the folder's own."""
    folder = Path(project.as_posix())
    try:
        # A path with two leading slashes names another machine.
        is_here = folder.is_absolute() and not project.drive.startswith("\\\\") and folder.is_dir()
        return (is_here and _repository(folder)) or project.name
    except (OSError, ValueError, RuntimeError):
        return project.name


def _log_folder(project: PureWindowsPath) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(project)).strip("-")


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
