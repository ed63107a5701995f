"""A real Alertmanager whose webhook is a gateway's."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx

from contextloop._local.process import free_ports
from tests.support.kafka import PATIENCE
from tests.support.programs import server


class Alerts:
    """Tells it of alerts, as Prometheus does. It passes each on within a second."""

    def __init__(self, http):
        self._http = http

    def fire(self, labels, summary=None):
        self._post({"labels": labels, "annotations": {"summary": summary} if summary else {}})

    def resolve(self, labels):
        self._post({"labels": labels, "endsAt": datetime.now(UTC).isoformat()})

    def _post(self, alert):
        self._http.post("/api/v2/alerts", json=[alert]).raise_for_status()


@contextmanager
def alertmanager(url, directory, token=None, ca_file=None):
    """`url` is that of a gateway, or of a proxy whose certificate `ca_file` has signed."""
    (port,) = free_ports(1)
    client = {"authorization": {"credentials": token}} if token else {}
    client |= {"tls_config": {"ca_file": str(ca_file)}} if ca_file else {}
    webhook = {"url": f"{url}/v1/alertmanager", "send_resolved": True, "http_config": client}
    config = {
        "route": {"receiver": "loop", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "loop", "webhook_configs": [webhook]}],
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "alertmanager.yaml").write_text(json.dumps(config))
    arguments = [
        f"--config.file={directory / 'alertmanager.yaml'}",
        f"--storage.path={directory / 'alerts'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with (
        server("prometheus-alertmanager", arguments, port, directory),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False) as http,
    ):
        yield Alerts(http)
