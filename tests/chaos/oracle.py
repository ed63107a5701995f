"""Holds the committed context against the ledger. It imports nothing of the product."""

from collections import Counter
from dataclasses import dataclass, field

RECENT = 100


@dataclass
class Findings:
    """How each promise was broken. Every list should be empty."""

    lost: list = field(default_factory=list)
    repeated: list = field(default_factory=list)
    reordered: list = field(default_factory=list)
    setbacks: list = field(default_factory=list)
    diverged: list = field(default_factory=list)

    def __bool__(self):
        return any(vars(self).values())

    def compare(self, what, found, expected):
        if found != expected:
            (self.lost if found < expected else self.repeated).append(f"{what}: {found}, not {expected}")


def check_snapshots(findings, ledger, snapshots):
    unseen = set(ledger.serials)
    for snapshot in snapshots:
        unseen.discard(snapshot["subject"])
        _check_snapshot(findings, snapshot, ledger.serials.get(snapshot["subject"], {}))
    findings.lost += [f"{subject} has no snapshot" for subject in sorted(unseen)]


def _check_snapshot(findings, snapshot, streams):
    """The count is exact, and `recent` must end with each stream's last events, in their order."""
    subject, total = snapshot["subject"], sum(map(len, streams.values()))
    held = [int(entry["text"].removeprefix("n=")) for entry in snapshot["recent"]]
    findings.compare(f"events of {subject}", snapshot["events"], total)
    findings.compare(f"entries of {subject}", len(held), min(RECENT, total))
    strays = Counter(held)
    for stream, serials in streams.items():
        members = set(serials)
        strays -= Counter(members.intersection(held))
        part = list(dict.fromkeys(serial for serial in held if serial in members))
        tail = serials[len(serials) - len(part) :] if total > RECENT else serials
        if missing := set(tail) - set(part):
            findings.lost.append(f"{subject} lacks events {sorted(missing)}")
        elif part != tail:
            findings.reordered.append(f"{subject} has the events of stream {stream} as {part}")
    if strays:
        findings.repeated.append(f"{subject} has surplus events {sorted(strays)}")


def check_tools(findings, ledger, semantics, playbooks):
    calls, failures, learned = Counter(), Counter(), Counter()
    for stats in (record["stats"] for record in semantics):
        for bucket in stats.get("hours", ()):
            calls[stats["name"]] += bucket["calls"]
            failures[stats["name"]] += bucket["failures"]
    for playbook in playbooks:
        learned[playbook["name"]] += playbook["occurrences"]
    for tool in sorted({*ledger.calls, *calls, *learned}):
        findings.compare(f"calls of {tool}", calls[tool], ledger.calls[tool])
        findings.compare(f"failures of {tool}", failures[tool], ledger.failures[tool])
        findings.compare(f"failures in the playbook of {tool}", learned[tool], ledger.failures[tool])


def check_app(findings, ledger, stats):
    """The statistic of `app.py`, and the line that shows its table."""
    counts, sums, shown = Counter(), Counter(), Counter()
    for stat in stats:
        tool = stat["subject"].removeprefix("tool/")
        shown[tool] += int(stat["text"] or 0)
        for bucket in stat["buckets"]:
            counts[tool] += bucket["count"]
            sums[tool] += bucket["total"]
    for tool in sorted({*ledger.calls, *shown}):
        findings.compare(f"events in the statistic of {tool}", counts[tool], ledger.calls[tool])
        findings.compare(f"the sum in the statistic of {tool}", sums[tool], ledger.serial_sums[tool])
        findings.compare(f"calls in the app's table of {tool}", shown[tool], ledger.calls[tool])


def check_dead_letters(findings, ledger, letters):
    found = Counter((letter["partition"], letter["offset"]) for letter in letters)
    expected = Counter(ledger.malformed)
    for origin in sorted(found | expected):
        findings.compare(f"dead letters of {origin}", found[origin], expected[origin])


def check_view(findings, name, view, committed):
    """Both hold encoded records by topic and key."""
    for topic, rows in committed.items():
        differing = [key for key in {*rows, *view[topic]} if rows.get(key) != view[topic].get(key)]
        findings.diverged += [f"{name} differs on {key} of {topic}" for key in sorted(differing)]
