"""Alertmanager's webhook as incidents."""

from typing import Literal

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event, Incident
from contextloop._sources.foreign import decode, identifier, shaped, stable_id, time_at

_Status = Literal["firing", "resolved"]


class _Alert(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    status: _Status | None = None
    annotations: dict[str, str] | None = None
    starts_at: str | None = None
    ends_at: str | None = None


class _Notification(msgspec.Struct):
    alerts: list[_Alert]
    status: _Status = "firing"


def from_alertmanager(body: bytes) -> list[Event]:
    """An incident event for each alert, by the alert's own status: a firing group holds resolved alerts."""
    return from_notification(decode(body))


def from_notification(notification: object) -> list[Event]:
    """As `from_alertmanager`, for decoded JSON."""
    group = shaped(notification, _Notification)
    return [_incident(alert, group.status, f"alerts[{index}]") for index, alert in enumerate(group.alerts)]


def _incident(alert: _Alert, group_status: _Status, field: str) -> Event:
    labels, notes = alert.labels, alert.annotations or {}
    kind = labels.get("alertname", "").strip()
    if not kind:
        raise InvalidEvent("is required", f"{field}.labels.alertname")
    began = time_at(alert.starts_at, f"{field}.startsAt")
    resolved = (alert.status or group_status) == "resolved"
    subjects = [identifier(f"{name}/{labels[name]}") for name in ("instance", "service") if labels.get(name)]
    subject, *about = subjects or [identifier(f"alert/{kind}")]
    # The labels are what the fingerprint is made of, and old versions send no fingerprint.
    incident = Incident(
        id=stable_id(labels, began),
        kind=kind,
        status="resolved" if resolved else "open",
        cause=notes.get("cause"),
        summary=notes.get("summary") or notes.get("description") or notes.get("message"),
    )
    return Event(
        "incident",
        subject,
        incident,
        id=stable_id(incident.id, incident.status),
        about=about,
        source="alertmanager",
        timestamp=time_at(alert.ends_at, f"{field}.endsAt") if resolved else began,
        labels={"class": labels["class"]} if labels.get("class") else {},
    )
