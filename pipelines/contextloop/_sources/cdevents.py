"""CDEvents: a service's deploys as changes, incidents as incidents, and the rest as signals."""

from typing import Any
from urllib.parse import unquote

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.text import to_json
from contextloop._events.types import Change, Event, Incident, Payload, Signal
from contextloop._sources.environments import serves_users
from contextloop._sources.foreign import identifier, shaped, stable_id, time_at

PREFIX = "dev.cdevents."
_CHANGES = {"deployed": "deploy", "upgraded": "deploy", "rolledback": "rollback", "removed": "removal"}


class _Context(msgspec.Struct):
    id: str
    source: str
    type: str
    timestamp: str | None = None


class _Subject(msgspec.Struct):
    id: str
    source: str | None = None
    content: dict[str, Any] = {}


class _CDEvent(msgspec.Struct, rename="camel"):
    context: _Context
    subject: _Subject
    custom_data: Any = None


class _Reference(msgspec.Struct):
    id: str


class _Content(msgspec.Struct, rename="camel"):
    environment: _Reference | None = None
    service: _Reference | None = None
    artifact_id: str | None = None
    description: str | None = None


def is_cdevent(value: dict[str, Any]) -> bool:
    return isinstance(value.get("context"), dict) and str(value["context"].get("type")).startswith(PREFIX)


def from_cdevent(value: object, field: str = "") -> Event:
    """Raises `InvalidEvent`, naming a path below `field`."""
    event = shaped(value, _CDEvent, field)
    below = f"{field}." if field else ""
    context, content = event.context, shaped(event.subject.content, _Content, f"{below}subject.content")
    noun, verb, *_ = [*context.type.removeprefix(PREFIX).split("."), ""]
    if not (context.type.startswith(PREFIX) and verb):
        raise InvalidEvent(f"expected {PREFIX}<subject>.<predicate>.<version>", f"{below}context.type")
    subject = f"{noun}/{event.subject.id}"
    payload: Payload
    if noun == "service" and verb in _CHANGES:
        summary = f"in {content.environment.id}" if content.environment else None
        kind, payload = "change", Change(_CHANGES[verb], _version(content.artifact_id), summary=summary)
    elif noun == "incident" and verb in ("detected", "reported", "resolved"):
        kind, payload = "incident", _incident(event, content, verb)
        if content.service:
            subject = f"service/{content.service.id}"
        elif content.environment:
            subject = f"environment/{content.environment.id}"
    else:
        kind = identifier(f"{noun}_{verb}", limits.NAME_CHARS)
        payload = Signal(to_json(event.subject.content))
    if subject.startswith("service/") and content.environment and not serves_users(content.environment.id):
        subject = f"{subject}@{content.environment.id}"
    return Event(
        kind,
        identifier(subject),
        payload,
        id=stable_id(context.source, context.id, context.type),
        source=context.source,
        timestamp=time_at(context.timestamp, f"{below}context.timestamp"),
    )


def _incident(event: _CDEvent, content: _Content, verb: str) -> Incident:
    """CDEvents has no kind of incident, so a producer may give one in its custom data."""
    kind = event.custom_data.get("kind") if isinstance(event.custom_data, dict) else None
    resolved = verb == "resolved"
    return Incident(
        id=stable_id(event.subject.source or event.context.source, event.subject.id),
        kind=kind if isinstance(kind, str) and kind.strip() else None if resolved else "incident",
        status="resolved" if resolved else "open",
        summary=content.description,
    )


def _version(artifact: str | None) -> str | None:
    """The version in a package URL, such as `pkg:oci/app@sha256%3A0b31?tag=v2`."""
    return artifact and unquote(artifact.partition("?")[0].rpartition("@")[2])
