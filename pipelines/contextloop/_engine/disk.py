"""A loop's data directory."""

import fcntl
import hashlib
import os
import secrets
import socket
from pathlib import Path

from contextloop._errors import InvalidSetting


def claim(directory: Path) -> str:
    """Lock the directory for the life of the process, and return a name that only its holder can have.

    A worker that joins the group under that name takes the place of its crashed self at once, with no wait
    for a session to time out. The host and the path are part of it because disks get copied.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = os.open(directory / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        token = os.read(lock, 16)
        if not token:
            token = secrets.token_bytes(16)
            os.write(lock, token)
    except BlockingIOError:
        raise InvalidSetting(f"another worker is using {directory}; give each its own --data") from None
    except OSError as error:
        raise InvalidSetting(f"could not use {directory}: {error.strerror}; choose another --data") from None
    host = socket.gethostname()
    return f"{host[:64]}-{hashlib.sha256(token + os.fsencode(directory.resolve())).hexdigest()[:16]}"
