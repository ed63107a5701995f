"""Alerts as Prometheus and Alertmanager really send them."""

import pytest

from contextloop._events.times import parse_time
from contextloop._memory.episodic.fold import fold
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.observations import Observations
from contextloop._sources.alert_subjects import subjects_of
from contextloop._sources.alertmanager import from_notification

# What kube-prometheus puts on each metric of kube-state-metrics that has no such label of its own.
SCRAPED = {
    "job": "kube-state-metrics",
    "instance": "10.0.0.5:8080",
    "service": "stack-kube-state-metrics",
    "pod": "stack-kube-state-metrics-5f6d8c7b9d-x2x4z",
    "namespace": "shop",
}


@pytest.mark.parametrize(
    ("labels", "subjects"),
    [
        (SCRAPED | {"pod": "my-cart-7d9f8b6c5d-q2x4z"}, "pod/shop/my-cart-7d9f8b6c5d-q2x4z service/my-cart"),
        (SCRAPED | {"pod": "db-0"}, "pod/shop/db-0 service/db"),
        (SCRAPED | {"pod": "log-agent-q2x4z"}, "pod/shop/log-agent-q2x4z service/log-agent"),
        (SCRAPED | {"deployment": "cart"}, "deployment/shop/cart service/cart"),
        (SCRAPED | {"job_name": "backup-29012345"}, "job/shop/backup-29012345 service/backup"),
        (SCRAPED | {"node": "n1"}, "node/n1"),
        (SCRAPED, "instance/10.0.0.5:8080 service/stack-kube-state-metrics"),
        ({"job": "kubelet", "instance": "n:1", "node": "n", "pod": "db-0"}, "pod/db-0 service/db"),
        ({"namespace": "shop", "pod": "db-0"}, "pod/shop/db-0 service/db"),
        (
            {"instance": "n1:9100", "service": "node-exporter", "pod": "node-exporter-q2x4z"},
            "instance/n1:9100",
        ),
        ({"instance": "a:80", "service": "cart", "pod": "cart-0"}, "instance/a:80 service/cart"),
    ],
)
def test_the_subject_is_what_is_ill_and_not_what_reports_it(labels, subjects):
    assert subjects_of(labels) == subjects.split()


def test_chosen_labels_come_first_where_the_alert_has_them():
    labels = {"instance": "a", "host": "h", "app": "cart"}
    assert subjects_of(labels, ["zone", "host", "app"]) == ["host/h", "app/cart"]
    assert subjects_of(labels, ["zone"]) == ["instance/a"]


def test_an_alert_needs_no_name():
    (event,) = from_notification({"alerts": [{"labels": {"instance": "a"}}]})
    assert (event.subject, event.payload.kind) == ("instance/a", "alert")


def at(hour):
    return f"2026-07-01T{hour:02}:00:00Z"


def alert(began, ended=None, disk="/"):
    state = {"status": "resolved", "endsAt": at(ended)} if ended else {}
    return {"labels": {"alertname": "Full", "instance": "a", "disk": disk}, "startsAt": at(began), **state}


@pytest.mark.parametrize(
    ("alerts", "hours"),
    [
        ([alert(1), alert(2)], [(1, None)]),
        ([alert(1), alert(2), alert(2, 3)], [(1, 3)]),
        ([alert(1), alert(1), alert(2), alert(2), alert(2, 3), alert(2, 3)], [(1, 3)]),
        ([alert(1), alert(2, 3)], [(1, 3)]),
        ([alert(1), alert(1, 2), alert(1)], [(1, 2), (2, None)]),
        ([alert(1), alert(1, 2), alert(1), alert(1, 2)], [(1, 2), (2, 2)]),
        ([alert(1), alert(1, 2), alert(5), alert(1, 2)], [(1, 2), (5, None)]),
        ([alert(1), alert(1, 2), alert(1), alert(1, 3), alert(1), alert(1, 4)], [(1, 2), (2, 3), (3, 4)]),
        ([alert(1), alert(1, 2), alert(5), alert(5, 6)], [(1, 2), (5, 6)]),
        ([alert(1, 2), alert(1)], [(1, 2)]),
        ([alert(1), alert(2, disk="/data"), alert(2, 3, disk="/data")], [(1, None), (2, 3)]),
    ],
)
def test_incidents_follow_an_alert_through_restarts_and_gaps(alerts, hours):
    snapshot, midnight = Snapshot("instance/a"), parse_time(at(0))
    for each in alerts:
        (event,) = from_notification({"alerts": [each]}, snapshots=lambda _: snapshot)
        fold(snapshot, event, parse_time(at(23)), Observations())

    def hour(time):
        return time and (time - midnight) // 3_600_000_000

    assert sorted((hour(each.opened), hour(each.resolved)) for each in snapshot.incidents) == hours
