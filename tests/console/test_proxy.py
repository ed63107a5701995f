"""As it is deployed: behind a real TLS proxy, on two replicas, with alerts from a real Alertmanager."""

from types import SimpleNamespace

import pytest

from tests.console.browser import ROW, STATUS, card
from tests.console.events import UNAVAILABLE, calls, event, forced_push
from tests.gateway.samples import ADMIN, SECRETS, WRITE, emit
from tests.support.alertmanager import alertmanager
from tests.support.gateway import Gateway
from tests.support.proxy import tls_proxy


@pytest.fixture(scope="module")
def site(gateway, tmp_path_factory):
    loops, directory = gateway.settings, tmp_path_factory.mktemp("site")
    with (
        Gateway(loops, directory / "one", "--no-recall", env=SECRETS) as one,
        Gateway(loops, directory / "other", "--no-recall", env=SECRETS) as other,
        tls_proxy([one.wait_fresh(), other.wait_fresh()], directory / "proxy") as proxy,
        alertmanager(proxy.url, directory / "alerts", WRITE, proxy.ca_file) as alerts,
        proxy.http(ADMIN) as http,
    ):
        yield SimpleNamespace(url=proxy.url, token=ADMIN, replicas=[one, other], alerts=alerts, http=http)


def test_a_deploy_an_alert_a_rollback_and_the_resolution(tab, site, name):
    service, labels = f"service/{name}", {"alertname": "HighErrorRate", "service": name}
    tab.open(site, f"incidents?q={name}")
    emit(
        site.http, event("change", service, {"kind": "deploy", "version": "v8", "previous": "v7"}), wait=True
    )
    site.alerts.fire(labels, "5xx above 5%")
    tab.click(f"{card('Incidents')} a", "HighErrorRate")
    tab.sees(card("Changes before it"), "deploy", "v8")
    tab.is_titled(f"HighErrorRate on {service}: open")
    emit(site.http, event("change", service, {"kind": "deploy", "version": "v7", "previous": "v8"}))
    tab.sees(card("What was tried"), "rollback", "v7")
    site.alerts.resolve(labels)
    tab.sees(card("What resolved it"), "rollback", "v7")
    tab.sees(card("Changes before it"), "deploy", "v8")
    tab.sees(card("Summary"), "5xx above 5%")
    tab.is_titled(f"HighErrorRate on {service}: resolved")


def test_the_console_outlives_the_replica_that_it_listens_to(tab, site, name):
    def streams(replica):
        return replica.metric("gateway_requests_total", route="/private/live", status="200")

    before = [streams(each) for each in site.replicas]
    tab.open(site, f"tools?q={name}", token=None)
    tab.sign_in(ADMIN)
    tab.sees(STATUS, "Live")
    assert tab.run("return location.protocol") == "https:"
    emit(site.http, *calls(name, 8), *forced_push(name))
    tab.sees(ROW, name, "healthy")

    victim, survivor = sorted(
        site.replicas, key=lambda each: before[site.replicas.index(each)] - streams(each)
    )
    opened = streams(survivor)
    victim.kill()
    try:
        tab.until(lambda: streams(survivor) > opened, "the stream to move to the other replica")
        emit(site.http, *calls(name, 8, UNAVAILABLE))
        tab.sees(ROW, name, "down")
        tab.sees(STATUS, "Live")
        tab.go(f"advice?scope={name}")
        tab.decide(ROW, "Retire", "It forces")
        tab.sees(ROW, "retired", "It forces")
    finally:
        victim.start().wait_fresh()
    with victim.http() as http:
        assert [each["state"] for each in http.get(f"/v1/advice?scope={name}").json()["advice"]] == [
            "retired"
        ]
