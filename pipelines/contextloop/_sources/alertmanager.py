"""Alertmanager's webhook as incidents."""

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event, Incident
from contextloop._memory.episodic.records import IncidentState, Snapshot
from contextloop._record import Time
from contextloop._sources.alert_subjects import subjects_of
from contextloop._sources.foreign import decode, identifier, shaped, stable_id, time_at

_Status = Literal["firing", "resolved"]
_Snapshots = Callable[[str], Snapshot | None]


class _Alert(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    status: _Status | None = None
    annotations: dict[str, str] | None = None
    starts_at: str | None = None
    ends_at: str | None = None


class _Notification(msgspec.Struct):
    alerts: list[_Alert]
    status: _Status = "firing"


def from_alertmanager(
    body: bytes, chosen: Sequence[str] = (), snapshots: _Snapshots = lambda _: None
) -> list[Event]:
    """An incident event for each alert, by the alert's own status: a firing group holds resolved alerts.

    The `chosen` labels name the subjects. `snapshots` shows what became of the alert's earlier notifications.
    """
    return from_notification(decode(body), chosen, snapshots)


def from_notification(
    notification: object, chosen: Sequence[str] = (), snapshots: _Snapshots = lambda _: None
) -> list[Event]:
    """As `from_alertmanager`, for decoded JSON."""
    group = shaped(notification, _Notification)
    return [
        _event(alert, alert.status or group.status, f"alerts[{index}]", chosen, snapshots)
        for index, alert in enumerate(group.alerts)
    ]


def _event(alert: _Alert, status: _Status, field: str, chosen: Sequence[str], snapshots: _Snapshots) -> Event:
    labels, notes = alert.labels, alert.annotations or {}
    if not labels:
        raise InvalidEvent("is required of an alert with no other label", f"{field}.labels.alertname")
    kind = labels.get("alertname", "").strip() or "alert"
    subject, *about = subjects_of(labels, chosen) or [identifier(f"alert/{kind}")]
    began = time_at(alert.starts_at, f"{field}.startsAt")
    # The labels are what the fingerprint is made of, and old versions send no fingerprint.
    own, snapshot = stable_id(labels, began), snapshots(subject)
    earlier = [
        each
        for each in (snapshot.incidents if snapshot else ())
        if each.opened is not None and each.id in (own, stable_id(labels, each.opened))
    ]
    if status == "resolved":
        identity, time = _ended(earlier, own, time_at(alert.ends_at, f"{field}.endsAt"))
    else:
        identity, time = _firing(earlier, labels, began)
    incident = Incident(
        id=identity,
        kind=kind,
        status="resolved" if status == "resolved" else "open",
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
        timestamp=time,
        labels={"class": labels["class"]} if labels.get("class") else {},
    )


def _firing(
    earlier: list[IncidentState], labels: dict[str, str], began: Time | None
) -> tuple[str, Time | None]:
    """The incident that a firing alert belongs to, and when that opened."""
    # A restart gives an alert a new `startsAt`, with no resolution of the old one.
    if still_open := [each for each in earlier if each.resolved is None]:
        return still_open[-1].id, still_open[-1].opened
    # Alertmanager resolves an alert that Prometheus was late to renew, which then fires on as it began.
    last_end = max((each.resolved or 0 for each in earlier), default=0)
    if began and began <= last_end:
        began = Time(last_end + 1)
    return stable_id(labels, began), began


def _ended(earlier: list[IncidentState], own: str, ended: Time | None) -> tuple[str, Time | None]:
    """The incident that a resolved alert belongs to, and when that ended."""
    for each in reversed(earlier):
        # If old notifications are sent again, the end that came just before an incident must close it too.
        if each.resolved is None and (ended is None or ended + 1 >= (each.opened or 0)):
            return each.id, ended and max(ended, each.opened or ended)
    return next((each.id for each in earlier if each.resolved == ended), own), ended
