"""Push: server-sent events, and a WebSocket that also takes events in."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import StreamingResponse

from contextloop._client.http.protocol import KEEP_ALIVE_SECONDS, MAX_PATTERNS
from contextloop._client.reading import BUDGET
from contextloop._client.subjects import Subjects
from contextloop._errors import ContextLoopError
from contextloop._events.json_form import parse_event
from contextloop._gateway.access import Right
from contextloop._gateway.backend import stored_report
from contextloop._gateway.bodies import numbered
from contextloop._gateway.gate import right_of
from contextloop._gateway.refusals import Refusal, documented, refusal_of
from contextloop._gateway.services import Budget, Subject, off_loop, services
from contextloop._gateway.subscriptions import Subscriber, Subscriptions

router = APIRouter(prefix="/v1", tags=["push"], responses=documented(401, 403, 422, 503))

Patterns = Annotated[
    list[Subject],
    Query(alias="subject", max_length=MAX_PATTERNS, description="A subject, or a prefix and `*`. Repeat it."),
]
_SUBPROTOCOL = "contextloop"
_TRY_AGAIN_LATER = 1013


class EventStream(StreamingResponse):
    """A frame for each change that `frame` has something to say of, and a comment in every silence."""

    media_type = "text/event-stream"

    def __init__(
        self,
        subscriptions: Subscriptions,
        subjects: Subjects,
        frame: Callable[[Subscriber, str], bytes | None],
        *,
        follows_context: bool,
    ) -> None:
        subscriptions.check_room()
        self._subscriptions, self._subjects, self._frame = subscriptions, subjects, frame
        self._subscriber = Subscriber(follows_context=follows_context)
        super().__init__(self._frames(), headers={"X-Accel-Buffering": "no"})

    async def __call__(self, *call: Any) -> None:
        with self._subscriptions.holding(self._subscriber, self._subjects):
            await super().__call__(*call)

    async def _frames(self) -> AsyncIterator[bytes]:
        subscriber = self._subscriber
        yield b"retry: 1000\n\n"
        while subscriber.farewell is None:
            subject = await subscriber.next(KEEP_ALIVE_SECONDS)
            if frame := b":\n\n" if subject is None else self._frame(subscriber, subject):
                yield frame
        yield b"event: end\ndata: %b\n\n" % msgspec.json.encode({"error": subscriber.farewell})


@router.get(
    "/watch", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def watch(request: Request, patterns: Patterns = ["*"], budget: Budget = BUDGET) -> EventStream:  # noqa: B006
    """Server-sent events, each a `Context`. A subject named in full is sent at once, then on each change."""
    subscriptions = services(request).subscriptions

    def frame(subscriber: Subscriber, subject: str) -> bytes | None:
        context = subscriptions.news(subscriber, subject, budget)
        return b"data: %b\n\n" % msgspec.json.encode(context) if context else None

    return EventStream(subscriptions, Subjects(patterns), frame, follows_context=True)


class _Message(msgspec.Struct, tag_field="op", tag=lambda name: name[1:].lower(), kw_only=True):
    id: str | int | None = None


class _Subscribe(_Message):
    subjects: list[str]


class _Unsubscribe(_Message):
    subjects: list[str]


class _Emit(_Message):
    events: list[Any]


class _AnyMessage(msgspec.Struct):
    id: str | int | None = None


_decode = msgspec.json.Decoder(_Subscribe | _Unsubscribe | _Emit).decode


@router.websocket("/ws")
async def websocket(socket: WebSocket, patterns: Patterns = [], budget: Budget = BUDGET) -> None:  # noqa: B006
    subscriptions, subscriber = services(socket).subscriptions, Subscriber(follows_context=True)
    subscriptions.check_room()
    with subscriptions.holding(subscriber, Subjects(patterns)):
        await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
        pushing = asyncio.create_task(_push(socket, subscriber, budget))
        try:
            while (message := await socket.receive())["type"] == "websocket.receive":
                await _send(
                    socket, await _answer(socket, subscriber, message.get("text") or message.get("bytes"))
                )
        finally:
            pushing.cancel()


async def _push(socket: WebSocket, subscriber: Subscriber, budget: int) -> None:
    subscriptions = services(socket).subscriptions
    while subscriber.farewell is None:
        if (subject := await subscriber.next(None)) and (
            context := subscriptions.news(subscriber, subject, budget)
        ):
            await _send(socket, {"op": "context", **vars(context)})
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(_TRY_AGAIN_LATER, subscriber.farewell)


async def _send(socket: WebSocket, message: dict[str, Any]) -> None:
    # Sending on a socket that has closed raises either of these; the next receive then ends the route.
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_text(msgspec.json.encode(message).decode())


async def _answer(socket: WebSocket, subscriber: Subscriber, text: str | bytes | None) -> dict[str, Any]:
    identity = None
    try:
        try:
            identity = msgspec.json.decode(text or "", type=_AnyMessage).id
            message = _decode(text or "")
        except (ValueError, RecursionError) as error:
            raise Refusal(
                400, f"expected JSON whose `op` is subscribe, unsubscribe or emit: {error}"
            ) from None
        return {"op": "ok", "id": identity, **await _perform(socket, subscriber, message)}
    except ContextLoopError as error:
        refusal = refusal_of(error)
        return {"op": "refused", "id": identity, "status": refusal.status, **vars(refusal.problem)}


async def _perform(
    socket: WebSocket, subscriber: Subscriber, message: _Subscribe | _Unsubscribe | _Emit
) -> dict[str, Any]:
    backend, subscriptions, right = services(socket).backend, services(socket).subscriptions, right_of(socket)
    if isinstance(message, _Emit):
        right.require(Right.WRITE)
        events = await off_loop(
            lambda: backend.validate(numbered(parse_event, message.events), right), len(message.events)
        )
        return vars(stored_report(events, await backend.store(events, "/v1/ws")))
    if isinstance(message, _Subscribe):
        subscriptions.subscribe(subscriber, Subjects(message.subjects))
    else:
        subscriptions.unsubscribe(subscriber, message.subjects)
    return {}
