"""The routes of the Python client. They are no part of the public API, and `http.protocol` defines them."""

from typing import Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Request, Response

from contextloop._advice.render import render
from contextloop._client.http import protocol
from contextloop._client.http.protocol import ReadRequest, ReadResponse, SendRequest
from contextloop._client.kafka.mirror import Mirror
from contextloop._client.lookups import Key, Lookups
from contextloop._client.subjects import Subjects
from contextloop._errors import InvalidEvent
from contextloop._events.json_form import parse_event
from contextloop._events.times import LATEST
from contextloop._events.validation import check_subject
from contextloop._gateway.access import Right
from contextloop._gateway.bodies import numbered
from contextloop._gateway.gate import needs, right_of
from contextloop._gateway.refusals import Refusal
from contextloop._gateway.services import body_of, json_response, off_loop, services
from contextloop._gateway.streams import EventStream, Patterns
from contextloop._gateway.subject_reports import age_report
from contextloop._memory.keys import LESSON
from contextloop._memory.receipts import Receipt
from contextloop._wire.partitioner import partition_of
from contextloop._wire.topics import Topic

Body = TypeVar("Body")

router = APIRouter(prefix=protocol.PREFIX, include_in_schema=False)

_MAX_KEYS = 10_000


async def decoded(request: Request, kind: type[Body], *, strict: bool = True) -> Body:
    try:
        return msgspec.json.decode(await body_of(request), type=kind, strict=strict)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"this route is for the Python client: {error}") from None


@router.post("/send", dependencies=[Depends(needs(Right.WRITE))])
async def send(request: Request) -> Response:
    backend, parcel = services(request).backend, await decoded(request, SendRequest)
    for receipt in parcel.receipts:
        _check_receipt(receipt)
    events = await off_loop(
        lambda: backend.validate(numbered(parse_event, parcel.events), right_of(request)), len(parcel.events)
    )
    positions = await backend.store(events, f"{protocol.PREFIX}/send")
    await backend.store_receipts(parcel.receipts)
    return json_response(positions)


def _check_receipt(receipt: Receipt) -> None:
    check_subject(receipt.subject, "receipts.subject")
    if not all(
        -1 <= number <= LATEST for number in (receipt.time, receipt.tokens, *receipt.versions.values())
    ):
        raise InvalidEvent("holds a number that is out of range", "receipts")


@router.post("/read")
async def read(request: Request) -> Response:
    backend, question = services(request).backend, await decoded(request, ReadRequest)
    keys = len(question.held) + len(question.stats)
    if keys > _MAX_KEYS:
        raise Refusal(413, f"the request asks for over {_MAX_KEYS:,} records")
    size = _MAX_KEYS if question.all_of else keys // 4
    return json_response(
        await off_loop(lambda: _answer(backend.mirror, question, backend.transport.now()), size)
    )


def _answer(mirror: Mirror, question: ReadRequest, now: int) -> ReadResponse:
    """Positions and freshness are read before the records, which are then at least as new as they claim."""
    answer = ReadResponse(mirror.loaded, age_report(mirror.age()))
    if not answer.loaded:
        return answer
    tables: dict[Topic, Any] = {
        Topic.EPISODIC: mirror.snapshots,
        Topic.SEMANTIC: mirror.semantics,
        Topic.PROCEDURAL: mirror.playbooks,
    }
    wanted = {(topic, key): version for topic, key, version in question.held if topic in tables}
    if question.failing_since is not None:
        answer.failing = mirror.failing_keys(question.failing_since, question.failing_in)
        wanted = {(Topic.SEMANTIC, key): None for key in answer.failing} | wanted
    if question.all_of in (Topic.SEMANTIC, Topic.PROCEDURAL):
        wanted = {
            (question.all_of, key): None
            for key in list(tables[question.all_of].rows)
            if (key.startswith(question.under) if question.under else not key.startswith(LESSON))
        }
    stats = dict(question.stats)
    for topic, key in _drawn_on(mirror, question.context_of, now) if question.context_of else ():
        if topic is Topic.STATS and key not in stats:
            stats[key] = None
        elif topic is not Topic.STATS and (topic, key) not in wanted:
            wanted[topic, key] = None
        else:
            continue
        answer.also.append((topic, key))
    for (topic, key), held in wanted.items():
        passed = (
            mirror.position(topic, partition_of(key, mirror.partitions)) if topic is Topic.EPISODIC else None
        )
        record = tables[topic].get(key)
        if passed is not None:
            answer.folded[key] = max(passed - 1, record.version if record else -1)
        if (record.version if record else None) != held:
            answer.changes.append(protocol.change(topic, key, record))
    for subject, held in stats.items():
        found = protocol.Stats.of(mirror.stats(subject))
        if (found.version if found else None) != held:
            answer.changes.append(protocol.change(Topic.STATS, subject, found))
    return answer


def _drawn_on(mirror: Mirror, subject: str, now: int) -> set[Key]:
    view = Lookups(mirror)
    render(view, subject, now, budget=0)
    return view.keys


@router.post("/settle")
async def settle(request: Request) -> Response:
    await services(request).backend.wait_until_processed()
    return json_response({})


@router.post("/receipts")
async def receipts(request: Request) -> Response:
    check_subject(subject := await decoded(request, str))
    return json_response(await services(request).backend.receipts(subject))


@router.get("/changes")
async def changes(request: Request, patterns: Patterns) -> EventStream:
    def frame(_: object, subject: str) -> bytes:
        return b"data: %b\n\n" % msgspec.json.encode(subject)

    return EventStream(services(request).subscriptions, Subjects(patterns), frame, follows_context=False)
