"""Reports on subjects, from their snapshots."""

import heapq
import math
from collections.abc import Iterable, Iterator

from contextloop._advice.timeline import timeline
from contextloop._client.reading import Context
from contextloop._events.times import format_time
from contextloop._gateway import reports
from contextloop._memory.context.related import HOPS
from contextloop._memory.episodic.records import IncidentState, Snapshot
from contextloop._memory.receipts import Receipt
from contextloop._memory.view import View

GRAPH_NODES = 40


def instant(time: int | None) -> str | None:
    return None if time is None else format_time(time)


def age_report(age: float) -> float | None:
    return None if math.isinf(age) else round(age, 3)


def context_report(context: Context) -> reports.Context:
    version = context.snapshot.version if context.snapshot else None
    age = age_report(context.age)
    return reports.Context(context.subject, context.text, context.tokens, context.status, age, version)


def timeline_report(snapshot: Snapshot) -> reports.Timeline:
    moments = [
        reports.Moment(format_time(m.time), m.kind, m.name, m.text, m.outcome, m.detail, m.receipt, m.origin)
        for m in timeline(snapshot, ())
    ]
    report = reports.Timeline(snapshot.subject, snapshot.labels, instant(snapshot.updated), None, moments)
    if run := snapshot.run:
        started, ended = format_time(run.started), instant(run.ended)
        report.run = reports.Run(run.intent, started, ended, run.ok, run.calls, run.failures)
    return report


def receipt_report(receipt: Receipt) -> reports.Receipt:
    return reports.Receipt(
        receipt.id, format_time(receipt.time), receipt.text, receipt.tokens, receipt.status
    )


def graph_report(view: View, subject: str) -> reports.Graph:
    graph = reports.Graph([reports.Node(subject, 0, 0)], [])
    known = {subject}
    for node in graph.nodes:  # The list grows as it is walked, which makes this breadth first.
        snapshot = view.snapshot(node.subject) or Snapshot(node.subject)
        node.open_incidents = sum(incident.resolved is None for incident in snapshot.incidents)
        for relation, target in _edges(snapshot) if node.hops < HOPS else ():
            if target not in known and len(known) < GRAPH_NODES:
                known.add(target)
                graph.nodes.append(reports.Node(target, node.hops + 1, 0))
            if target in known:
                graph.edges.append(reports.Edge(node.subject, relation, target))
            else:
                graph.is_cut = True
    return graph


def _edges(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    if snapshot.run:
        yield from (("about", target) for target in snapshot.run.about)
        yield from (("reads", target) for target in snapshot.run.reads)
    yield from ((link.relation, link.target) for link in snapshot.links if not link.removed)


def incidents_report(
    held: Iterable[tuple[str, list[IncidentState]]], kinds: list[reports.IncidentKind], limit: int
) -> reports.Incidents:
    """Each incident once, under its own subject. Only `limit` of them are in memory at a time."""
    total = 0

    def own() -> Iterator[tuple[bool, int, str, IncidentState]]:
        nonlocal total
        for subject, incidents in held:
            for incident in incidents:
                if incident.origin is None and incident.opened is not None:
                    total += 1
                    yield incident.resolved is None, incident.opened, subject, incident

    chosen = [
        reports.Incident(
            i.id, subject, i.kind or "", format_time(opened), instant(i.resolved), i.summary, i.cause
        )
        for _, opened, subject, i in heapq.nlargest(limit, own(), key=lambda row: row[:3])
    ]
    return reports.Incidents(chosen, total, kinds)
