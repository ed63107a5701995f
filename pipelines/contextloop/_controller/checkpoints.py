"""A run's checkpoints, and the claim that lets only one process write them.

They have a subject of their own, so that the state is not published again with every call. The run owns
that subject, so forgetting the run, or the run's owner, erases it.

The fast loop orders the claims and the checkpoints. A claim keeps the state that it finds, and from then on
the former holder's checkpoints are ignored. A holder acts only once the loop has accepted a checkpoint that
names the call. So the next holder knows of every call that was, or still may be, made.
"""

import uuid

import msgspec

from contextloop._client.client import FLUSH_SECONDS, Client
from contextloop._controller.progress import Progress, decode, encode
from contextloop._errors import ContextLoopError
from contextloop._events.types import Event, RunCheckpoint

_CLAIMS = 5


class RunLost(ContextLoopError):
    """This process no longer holds the run: another has resumed it, or it was forgotten."""


class Checkpoints:
    """Each method waits for the fast loop, and raises `Unavailable` if it does not answer."""

    def __init__(self, client: Client, run_id: str) -> None:
        self._client = client
        self._run = f"run/{run_id}"
        self._subject = f"checkpoint/{run_id}"
        self._holder = uuid.uuid4().hex
        self._attempt = 0
        self.release = client._transport.hold([self._subject])

    def claim(self) -> Progress | None:
        """Take the run from whoever held it, and return how far it had come; None if it is new."""
        found = self._read()
        # A mirror that is behind yields an attempt that has been taken; the answer names the right one.
        for _ in range(_CLAIMS):
            self._attempt = (found.attempt if found else 0) + 1
            found = self._write(0, "null")
            if found is not None and found.holder == self._holder:
                return self._restore(found)
        raise RunLost(f"could not claim {self._run}: other processes keep claiming it; run it in one place")

    def save(self, progress: Progress) -> None:
        """Returns once the checkpoint is stored and this process is known to hold the run still."""
        # Looking first keeps a forgotten run's state from being written back.
        self._check_held(self._read())
        state = encode(progress, self._client._validator._redactor.value)
        self._check_held(self._write(progress.step, state))

    def _write(self, step: int, state: str) -> RunCheckpoint | None:
        checkpoint = RunCheckpoint(step, state, self._attempt, self._holder)
        self._client._send(Event("run_checkpoint", self._subject, checkpoint, owner=self._run))
        self._client._transport.wait_until_folded(self._subject, FLUSH_SECONDS)
        return self._read()

    def _read(self) -> RunCheckpoint | None:
        snapshot = self._client._transport.snapshot(self._subject)
        return None if snapshot is None else snapshot.checkpoint

    def _check_held(self, found: RunCheckpoint | None) -> None:
        if found is None:
            raise RunLost(f"{self._run} was forgotten, or expired while idle; start it again if it is needed")
        if found.holder != self._holder:
            raise RunLost(f"another process has resumed {self._run}, so this one has stopped")

    def _restore(self, found: RunCheckpoint) -> Progress | None:
        try:
            return None if found.state == "null" else decode(found.state, found.step)
        except msgspec.DecodeError as error:
            raise ContextLoopError(
                f"{self._subject} holds a checkpoint that the controller did not write ({error}); "
                "forget that subject, or use another run id"
            ) from None
