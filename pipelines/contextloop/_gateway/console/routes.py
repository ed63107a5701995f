"""The console's other routes: who is reading, the beat, the totals, and one thing at a time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from contextloop._errors import Unavailable
from contextloop._events.times import format_time
from contextloop._gateway import subject_reports
from contextloop._gateway.backend import Backend
from contextloop._gateway.console import advice, incidents, subjects, tools
from contextloop._gateway.console.incidents import INCIDENTS
from contextloop._gateway.console.paging import Wanted
from contextloop._gateway.console.parameters import Given, Moment, given, private_router, tool_records
from contextloop._gateway.fleet_reports import WindowName
from contextloop._gateway.gate import right_of
from contextloop._gateway.refusals import Refusal
from contextloop._gateway.services import Services, Subject, json_response, services
from contextloop._memory import keys
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.receipts import Receipt
from contextloop._wire.topics import Topic

BEAT_SECONDS = 1.0
_RECEIPT_SECONDS = {"fresh": 15.0, "stale": 3.0, "loading": 3.0}
"""An old run's receipts are slow to read. Once the context is stale, it is likelier that Kafka is away."""
_EARLIER = 10
_PLAYBOOKS = 8
_VERSION = version("contextloop")
_PARTS = {
    Topic.EPISODIC: "subjects",
    Topic.SEMANTIC: "tools",
    Topic.PROCEDURAL: "playbooks",
    Topic.STATS: "stats",
}
_NO_RECEIPTS = "What it was told is missing here, because Kafka did not hand it over in time."

router = private_router()


@router.get("/me")
async def me(request: Request, backend: Given) -> Response:
    """There is no session. Each request has its token, so to sign out is to stop sending it."""
    who = {"right": right_of(request).name.lower(), "tokens": services(request).access.has_tokens}
    return json_response(who | {"namespace": backend.settings.namespace, "version": _VERSION})


@router.get("/live")
async def live(request: Request) -> Response:
    """A beat each second, so that silence means a hung gateway. It names the parts that have changed."""
    services(request).subscriptions.check_room()
    beats = _beats(services(request))
    return StreamingResponse(beats, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _beats(given: Services) -> AsyncIterator[bytes]:
    backend = given.backend
    seen = backend.changes.copy()
    while not given.subscriptions.closed:
        before, seen = seen, backend.changes.copy()
        status, age = backend.transport.freshness()
        beat = {
            "status": status,
            "age": subject_reports.age_report(age),
            "namespace": backend.settings.namespace,
            "now": format_time(backend.transport.now()),
            "changed": [part for topic, part in _PARTS.items() if seen[topic] != before[topic]],
        }
        yield b"data: %b\n\n" % msgspec.json.encode(beat)
        await asyncio.sleep(BEAT_SECONDS)


@router.get("/overview")
def overview(backend: Given, window: WindowName = "5m") -> Response:
    """Each figure is the total of a list."""
    now = backend.transport.now()
    (outcomes, states), behind = backend.console.counts(
        [(subjects.SUBJECTS, "outcome"), (INCIDENTS, "state")]
    )
    runs = {outcome: outcomes.get(outcome, 0) for outcome in ("ok", "failed", "unknown", "open")}
    report = {
        "tools": tools.totals(tool_records(backend.mirror), now, window),
        "incidents": {"open": states.get("open", 0), "total": sum(states.values())},
        "runs": {"total": sum(runs.values()), **runs},
        "subjects": sum(outcomes.values()),
        "playbooks": len(advice.playbook_rows(backend.transport.playbooks())),
        "indexing": behind,
    }
    return json_response(report)


@router.get("/tool")
def tool(
    backend: Given, name: str, scope: str | None = None, dependency: bool = False, window: WindowName = "24h"
) -> Response:
    record = backend.mirror.semantic((keys.dependency_key if dependency else keys.tool_key)(name, scope))
    if record is None:
        raise Refusal(404, f"name: no call of {name[:100]!r} is known in this scope", field="name")
    (row,) = tools.tool_rows([record], backend.transport.now(), window)
    playbooks = [
        each
        for each in advice.playbook_rows(backend.transport.playbooks())
        if _holds_in(each, scope) and any(map(each.is_of, row.users if dependency else [name]))
    ]
    playbooks.sort(key=lambda each: (not (row.error and each.error == row.error.id), not each.is_fixed))
    return json_response(vars(row) | {"playbooks": playbooks[:_PLAYBOOKS], "playbooks_total": len(playbooks)})


def _holds_in(playbook: advice.Playbook, scope: str | None) -> bool:
    """A rule that was written with no scope holds in every scope."""
    return playbook.scope == scope or (playbook.kind == "written" and playbook.scope is None)


@router.get("/incident")
def incident(backend: Given, subject: Subject, id: str, opened: Moment = None) -> Response:
    """An id can come back, so `opened` picks the occurrence nearest to it. By default it is the latest."""
    snapshot = backend.mirror.snapshot(subject) or Snapshot(subject)
    near = backend.transport.now() if opened is None else int(opened)
    occurrences = [each for each in incidents.opened(snapshot) if each.id == id]
    found = min(occurrences, key=lambda each: abs((each.opened or 0) - near), default=None)
    if found is None:
        raise Refusal(404, f"id: {subject} has no incident {id[:100]!r}, or no longer keeps it", field="id")
    row = incidents.incident_row(snapshot, found)
    before = given(("kind = ?", row.kind), ("opened < ?", found.opened))
    earlier = backend.console.page(INCIDENTS, before, Wanted((), "-opened", _EARLIER, None))
    key = keys.incident_key(row.kind, row.subject_class, row.scope)
    related = {key, *(keys.rule_key("incident", row.kind, scope) for scope in (row.scope, None))}
    report: dict[str, Any] = {
        "earlier": earlier.rows,
        "earlier_total": earlier.total,
        "kind_stats": incidents.kind_row(backend.mirror.semantic(key)),
        "playbooks": [
            each for each in advice.playbook_rows(backend.transport.playbooks()) if each.key in related
        ],
    }
    return json_response(vars(row) | incidents.story(backend.mirror, snapshot, found) | report)


@router.get("/subject")
def one_subject(backend: Given, name: Subject) -> Response:
    """All that the mirror has, which it also has while Kafka is away."""
    found = backend.transport.snapshot(name)
    snapshot = found or Snapshot(name)
    run = subjects.run_of(snapshot)
    report = {
        "subject": name,
        "known": found is not None,
        "scope": snapshot.scope,
        "owner": snapshot.owner,
        "labels": snapshot.labels,
        "events": snapshot.events,
        "updated": subject_reports.instant(snapshot.updated),
        "run": run and subjects.run_row(snapshot, run),
        "context": subject_reports.context_report(backend.client.context(name)),
        "moments": subjects.moments(snapshot, ()),
        "cuts": subjects.cuts(snapshot, None),
        "incidents": [incidents.incident_row(snapshot, each) for each in incidents.opened(snapshot)],
        "graph": subject_reports.graph_report(backend.transport.view, name),
    }
    return json_response(report)


@router.get("/why")
async def why(backend: Given, name: Subject) -> Response:
    """The moments with what the run was told, which only Kafka has. Without Kafka, it says so."""
    receipts = await _receipts(backend, name)
    snapshot = backend.transport.snapshot(name) or Snapshot(name)
    cuts = subjects.cuts(snapshot, receipts) + [_NO_RECEIPTS] * (receipts is None)
    moments = subjects.moments(snapshot, receipts or ())
    return json_response({"moments": moments, "cuts": cuts, "receipts": receipts is not None})


async def _receipts(backend: Backend, subject: str) -> list[Receipt] | None:
    began, reading = time.monotonic(), asyncio.create_task(backend.receipts(subject))
    try:
        while time.monotonic() - began < _RECEIPT_SECONDS[backend.transport.freshness().status]:
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(asyncio.shield(reading), BEAT_SECONDS)
    except Unavailable:
        pass
    finally:
        reading.cancel()
    return None
