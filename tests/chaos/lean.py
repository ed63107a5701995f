"""An agent with `subjects=[]`. It holds one new subject after another, so it keeps changing partitions."""

import itertools
import threading

from tests.chaos.load import CLIENT
from tests.support.kafka import PATIENCE

_OWN_EVENTS = 3
_TICK_SECONDS = 0.02
_PAUSE_SECONDS = 1.0


class LeanAgent:
    """Another client writes to each subject too. `miscounts` has the reads that lost or repeated events."""

    def __init__(self, client, other):
        self.client, self._other = client, other
        self.miscounts = []
        self._subjects = []
        self._released = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()

    def finish(self, ledger):
        self.close()
        self.client.flush(PATIENCE)
        self._other.flush(PATIENCE)
        for subject in self._subjects:
            ledger.note([subject], CLIENT, 0)
            for serial in range(1, _OWN_EVENTS + 1):
                ledger.note([subject], "lean", serial)

    def snapshots(self):
        """Of each of its subjects, as it last held them."""
        rows = self.client._transport.mirror.snapshots.rows
        return {subject: self._released.get(subject) or rows.get(subject) for subject in self._subjects}

    def _run(self):
        transport = self.client._transport
        for subject in map("lean/{}".format, itertools.count()):
            release = transport.hold([subject])
            self._subjects.append(subject)
            self._other.emit("step", subject, {"n": 0})
            for serial in range(1, _OWN_EVENTS + 1):
                self.client.emit("step", subject, {"n": serial})
            while not self._is_complete(subject):
                if self._stopping.wait(_TICK_SECONDS):
                    return
            self._released[subject] = transport.mirror.snapshots.rows[subject]
            release()
            if self._stopping.wait(_PAUSE_SECONDS):
                return

    def _is_complete(self, subject):
        shown = self.client._transport.snapshot(subject)
        if not (shown and _OWN_EVENTS <= shown.events <= _OWN_EVENTS + 1):
            self.miscounts.append(f"the lean client read {shown and shown.events} events of {subject}")
        committed = self.client._transport.mirror.snapshot(subject)
        return committed is not None and committed.events > _OWN_EVENTS
