"""GitHub's deployment, push and release webhooks as changes."""

import contextlib
import hashlib
import hmac
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.text import to_json
from contextloop._events.types import Change, Event, Payload, Signal
from contextloop._record import Time
from contextloop._sources.environments import serves_users
from contextloop._sources.foreign import decode, identifier, shaped, stable_id, time_at

_SHORT_SHA = 12
_UNDER_WAY = ("in_progress", "success")
_FAILED = ("failure", "error")


class _Repository(msgspec.Struct):
    name: str
    full_name: str
    pushed_at: int | str | None = None


class _Deployment(msgspec.Struct):
    id: int
    sha: str
    ref: str = ""
    task: str = "deploy"
    environment: str = "production"
    transient_environment: bool = False
    payload: Any = None
    created_at: str | None = None


class _Status(msgspec.Struct):
    id: int
    state: str
    description: str | None = None
    created_at: str | None = None


class _Deployed(msgspec.Struct):
    repository: _Repository
    deployment: _Deployment
    deployment_status: _Status | None = None
    workflow_run: Any = None


class _Commit(msgspec.Struct):
    message: str = ""


class _Pushed(msgspec.Struct):
    repository: _Repository
    ref: str
    before: str
    after: str
    deleted: bool = False
    head_commit: _Commit | None = None


class _Release(msgspec.Struct):
    id: int
    tag_name: str
    name: str | None = None
    published_at: str | None = None


class _Released(msgspec.Struct):
    repository: _Repository
    action: str
    release: _Release


def signature_matches(secret: str, body: bytes, signature: str | None) -> bool:
    """Whether `signature`, the `X-Hub-Signature-256` header, signs `body`. No secret matches nothing."""
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return bool(secret) and hmac.compare_digest(expected.encode(), (signature or "").encode(errors="replace"))


def from_github(headers: Mapping[str, str], body: bytes) -> list[Event]:
    """The events in a delivery whose signature has been checked. Other kinds of webhook give none."""
    kind = headers.get("x-github-event")
    if not kind:
        raise InvalidEvent("is required", "X-GitHub-Event")
    if kind not in _READERS:
        return []
    if body.startswith(b"payload="):
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    return _READERS[kind](decode(body))


def _deployment(value: object) -> list[Event]:
    """A deployment and its statuses give one change under one id, so the first that shows it begun counts."""
    hook = shaped(value, _Deployed)
    deployment, status = hook.deployment, hook.deployment_status
    if status and status.state not in (*_UNDER_WAY, *_FAILED):
        return []
    version = _short(deployment.sha)
    said = {"version": version, "environment": deployment.environment}
    created = time_at(deployment.created_at, "deployment.created_at")
    time = (status and time_at(status.created_at, "deployment_status.created_at")) or created
    is_under_way = status is not None and status.state in _UNDER_WAY
    events = []
    # A workflow's deployment may wait for an approval, or be denied one, and always reports when it begins.
    if is_under_way or not hook.workflow_run:
        kind = "rollback" if "rollback" in deployment.task.lower() else "deploy"
        change = Change(kind, version, summary=f"{deployment.ref or version} to {deployment.environment}")
        began = time if is_under_way else created
        events.append(_event(hook.repository, "change", change, ("deployment", deployment.id), began))
    elif status is None:
        signal = Signal(to_json(said))
        events.append(_event(hook.repository, "deploy_requested", signal, ("request", deployment.id), time))
    if status and status.state in _FAILED:
        signal = Signal(to_json(said | {"description": status.description}))
        events.append(_event(hook.repository, "deploy_failed", signal, ("status", status.id), time))
    if not deployment.transient_environment and serves_users(deployment.environment):
        for event in events:
            event.about = [identifier(f"service/{_service(deployment.payload) or hook.repository.name}")]
    return events


def _service(payload: object) -> object:
    """GitHub takes a deployment's payload as an object or as text, and passes it on as it came."""
    if isinstance(payload, str):
        with contextlib.suppress(InvalidEvent):
            payload = decode(payload.encode(errors="replace"))
    return payload.get("service") if isinstance(payload, dict) else None


def _push(value: object) -> list[Event]:
    hook = shaped(value, _Pushed)
    if hook.deleted:
        return []
    title = hook.head_commit.message.partition("\n")[0] if hook.head_commit else ""
    summary = f"{hook.ref.split('/', 2)[-1]}: {title}".removesuffix(": ")
    change = Change("push", _short(hook.after), _short(hook.before), summary)
    time = time_at(hook.repository.pushed_at, "repository.pushed_at")
    return [_event(hook.repository, "change", change, ("push", hook.ref, hook.before, hook.after), time)]


def _release(value: object) -> list[Event]:
    hook = shaped(value, _Released)
    if hook.action != "published":
        return []
    change = Change("release", hook.release.tag_name, summary=hook.release.name or None)
    time = time_at(hook.release.published_at, "release.published_at")
    return [_event(hook.repository, "change", change, ("release", hook.release.id), time)]


def _event(
    repository: _Repository, kind: str, payload: Payload, identity: object, time: Time | None
) -> Event:
    subject = identifier(f"repo/{repository.full_name}")
    return Event(kind, subject, payload, id=stable_id(subject, identity), source="github", timestamp=time)


def _short(sha: str) -> str | None:
    """A new branch comes from a commit of all zeros."""
    return sha[:_SHORT_SHA] if sha.strip("0") else None


_READERS: dict[str, Callable[[object], list[Event]]] = {
    "deployment": _deployment,
    "deployment_status": _deployment,
    "push": _push,
    "release": _release,
}
