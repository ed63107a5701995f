"""A real shell, which bubblewrap keeps to a scratch folder with no network."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from bench.agents.tools import OUTPUT_CHARACTERS, TEXT, Result, Tool, parameters

SECONDS = 20

_LIMITS = f"prlimit --fsize={16 * 2**20} --as={2**30} --core=0"
_WALLS = """bwrap --unshare-all --unshare-user --uid 1000 --gid 1000 --cap-drop ALL --hostname workstation
--die-with-parent --new-session --clearenv --setenv PATH /opt/bin:/usr/bin:/bin --setenv HOME /project
--ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64
--ro-bind-try /etc/alternatives /etc/alternatives --proc /proc --dev /dev --tmpfs /tmp --chdir /project"""


class Shell:
    """The agent sees `files` in /project and `programs` on its PATH. Programs keep their state in /srv."""

    def __init__(self, root: Path, files: dict[str, str | bytes], programs: dict[str, str]) -> None:
        if not shutil.which("bwrap"):
            raise RuntimeError("the shell tool needs bwrap to confine it; install the package bubblewrap")
        self._root = root
        for folder in ("project", "bin", "srv"):
            (root / folder).mkdir()
        for name, content in files.items():
            path = root / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        for name, script in programs.items():
            path = root / "bin" / name
            path.write_text(f'#!/bin/bash\ndie() {{ echo "{name}: $*" >&2; exit 1; }}\n{script}\n')
            path.chmod(0o755)

    def tool(self, about: str) -> Tool:
        description = f"Run a command in a new bash, in the project's folder. {about}"
        return Tool("shell", description, parameters({"command": TEXT}), self._run)

    def state(self, name: str) -> set[str]:
        """The lines of a file in /srv. A link is not followed, since it could point out of the sandbox."""
        path = self._root / "srv" / name
        if path.is_symlink() or not path.is_file():
            return set()
        return set(path.read_text(errors="replace").splitlines())

    def _run(self, command: str) -> Result:
        if "\0" in command:
            return Result(False, "a command cannot hold a NUL character")
        root = self._root
        mounts = ["--bind", root / "project", "/project", "--bind", root / "srv", "/srv"]
        mounts += ["--ro-bind", root / "bin", "/opt/bin"]
        line = [*_LIMITS.split(), *_WALLS.split(), *mounts, "bash", "-c", command]
        # The output goes to a file, so that the limit on a file's size holds for it too.
        with tempfile.TemporaryFile() as file:
            try:
                done = subprocess.run(
                    line, stdin=subprocess.DEVNULL, stdout=file, stderr=file, timeout=SECONDS
                )
            except subprocess.TimeoutExpired:
                return Result(False, f"timed out after {SECONDS} s")
            file.seek(0)
            output = file.read(4 * OUTPUT_CHARACTERS + 4).decode(errors="replace").rstrip()
        if done.returncode:
            return Result(False, output or f"exit status {done.returncode}", str(done.returncode))
        return Result(True, output)
