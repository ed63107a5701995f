"""The scope of a session, from its paths. A Windows path splits at both slashes, so it suits any machine."""

import itertools
import re
from pathlib import PureWindowsPath

from contextloop._sources.foreign import identifier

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


def scope_named(name: str) -> str | None:
    return identifier(name) if name else None


def _log_folder(project: PureWindowsPath) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(project)).strip("-")
